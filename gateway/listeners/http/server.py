"""The listening socket, and the connections that it has accepted."""

import asyncio
import functools
import socket

from gateway.listeners.http.connection import Connection
from gateway.listeners.http.known_heads import KnownHeads
from gateway.listeners.http.request import Handler
from mcpgw.errors import ConfigError
from transports.protocol.tasks import Soon, spawn

STALL_SECONDS = 60.0  # a client that neither sends its request nor reads its response for this long is cut off
CLOSING_SECONDS = 1.0
_CLOSING_POLL_SECONDS = 0.005
_BACKLOG = 2048


class HttpServer:
    """Serves from now until `close`. Raises ConfigError if the port cannot be opened."""

    def __init__(self, handler: Handler, host: str, port: int, stall_seconds: float = STALL_SECONDS) -> None:
        listener = _listen(host.strip("[]"), port)
        address, self.port = listener.getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        self.url = f"http://[{address}]:{self.port}" if ":" in address else f"http://{address}:{self.port}"
        self.connections: set[Connection] = set()
        accept = functools.partial(Connection, handler, self.connections, Soon(), KnownHeads())
        self._accepting = spawn(asyncio.get_running_loop().create_server(accept, sock=listener, backlog=_BACKLOG))
        self._watching = spawn(self._watch(stall_seconds))

    async def close(self) -> None:
        self._watching.cancel()
        (await self._accepting).close()
        for connection in list(self.connections):
            connection.close_when_idle()
        loop = asyncio.get_running_loop()
        deadline = loop.time() + CLOSING_SECONDS
        while self.connections and loop.time() < deadline:
            await asyncio.sleep(_CLOSING_POLL_SECONDS)
        for connection in list(self.connections):
            connection.abort()

    async def _watch(self, stall_seconds: float) -> None:
        while True:
            await asyncio.sleep(stall_seconds)
            for connection in list(self.connections):
                connection.cut_if_stalled()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise ConfigError(
            f"Cannot listen on {host} port {port}: {reason}. Change `host` or `port` in [http]."
        ) from None
