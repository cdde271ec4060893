"""uvicorn on the daemon's own loop, with the bounds on a connection that uvicorn leaves to a proxy."""

import asyncio
import contextlib
import logging
import re
import socket
from collections.abc import Callable, Iterator
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from mcpgw.errors import ConfigError
from transports.tasks import spawn

MAX_CONNECTIONS = 8192
MAX_HEAD_BYTES = 256 * 1024
STALL_SECONDS = 60.0  # a client that neither sends its request nor reads its response for this long is cut off
KEEP_ALIVE_SECONDS = 620  # longer than clients and proxies keep a connection, so that it is they who close it
CLOSING_SECONDS = 1.0

_H2C_OFFER = re.compile(rb"\r\nupgrade:[ \t]*h2c[ \t]*(?=\r\n|\Z)", re.IGNORECASE)


class Connection(HttpToolsProtocol):
    """An application finds it in `scope["state"]["connection"]`."""

    def __init__(self, *, app_state: dict[str, Any], **options: Any) -> None:
        super().__init__(app_state={**app_state, "connection": self}, **options)
        self.on_lost: Callable[[], None] | None = None  # cheaper than a task that waits for `http.disconnect`
        self.is_lost = False
        self._mid_request = True  # a new connection owes its first request
        self._received = 0
        self._buffered = 0  # by the parser, which has no limit on headers or trailers
        self._last_seen: tuple[int, int] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > MAX_CONNECTIONS:
            self._refuse("503 Service Unavailable", f"busy: the gateway has {MAX_CONNECTIONS} HTTP connections.")

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.is_lost = True
        if self.on_lost:
            self.on_lost()

    def data_received(self, data: bytes) -> None:
        if not (self._mid_request and self._received) and b"h2c" in data:
            # Java's client offers HTTP/2 on every request, and the parser drops the body of a request that does.
            head, gap, body = data.partition(b"\r\n\r\n")
            data = _H2C_OFFER.sub(b"", head) + gap + body
        self._mid_request = True
        self._received += len(data)
        self._buffered += len(data)
        super().data_received(data)
        if self._buffered > MAX_HEAD_BYTES:
            self._refuse("431 Request Header Fields Too Large", f"too_large: over {MAX_HEAD_BYTES} bytes of headers.")

    def on_body(self, body: bytes) -> None:
        self._buffered = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._mid_request, self._buffered = False, 0
        super().on_message_complete()

    def cut_if_stalled(self) -> None:
        """Cut the connection if it has been the client's move since the last call, and nothing has moved."""
        unsent = self.transport.get_write_buffer_size()
        seen = (self._received, unsent) if unsent or self._mid_request else None
        if seen and seen == self._last_seen:
            self.transport.abort()
        self._last_seen = seen

    def resume_writing(self) -> None:
        self._last_seen = None
        super().resume_writing()

    def _refuse(self, status: str, text: str) -> None:
        if not self.transport.is_closing():
            head = f"HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {len(text)}\r\nconnection: close"
            self.transport.write(f"{head}\r\n\r\n{text}".encode())
            self.transport.close()


class _Embedded(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the daemon's


class HttpServer:
    """Serves `app` from now until `close`. Raises ConfigError if the port cannot be opened."""

    def __init__(self, app: ASGIApp, host: str, port: int, stall_seconds: float = STALL_SECONDS) -> None:
        listener = _listen(host.strip("[]"), port)
        address, self.port = listener.getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        self.url = f"http://[{address}]:{self.port}" if ":" in address else f"http://{address}:{self.port}"
        config = uvicorn.Config(
            app,
            http=Connection,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level=logging.ERROR,  # below that, anyone who reaches the port could fill the log
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )
        self._server = _Embedded(config)
        self._serving = spawn(self._server.serve([listener]))
        self._watching = spawn(self._watch(stall_seconds))

    async def close(self) -> None:
        self._watching.cancel()
        self._server.should_exit = True
        await asyncio.wait([self._serving], timeout=CLOSING_SECONDS)
        self._server.force_exit = True
        for connection in self._connections():
            connection.transport.abort()
        await self._serving

    async def _watch(self, stall_seconds: float) -> None:
        while True:
            await asyncio.sleep(stall_seconds)
            for connection in self._connections():
                connection.cut_if_stalled()

    def _connections(self) -> list[Connection]:
        return [each for each in self._server.server_state.connections if isinstance(each, Connection)]


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise ConfigError(
            f"Cannot listen on {host} port {port}: {reason}. Change `host` or `port` in [http]."
        ) from None
