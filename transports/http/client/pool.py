"""The idle connections to one origin, whichever instance used them last."""

import asyncio
import ssl
import time
from collections import deque

import httpx2

from transports.http.client.connection import Connection
from transports.http.client.dialing import Hop, Path, dial
from transports.protocol.tasks import Soon

# Under the 5 s of uvicorn and Node: a connection that closes just as it is reused makes an outcome unknown.
_KEEPALIVE_SECONDS = 4


class Pool:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: deque[tuple[Connection, float]] = deque()  # with the time at which each expires
        self._is_sweeping = False
        self._soon = Soon()

    @classmethod
    def direct(cls, url: str) -> "Pool":
        """To an http:// origin, through no proxy."""
        unused = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return cls(Path(Hop.to(httpx2.URL(url)), unused, None, unused))

    def take(self) -> Connection | None:
        """The one used last, so that those which a burst has left over expire."""
        while self._idle:
            connection, expiry = self._idle.pop()
            if time.monotonic() < expiry and connection.is_usable():
                return connection
            connection.close()
        return None

    async def dial(self, seconds: float) -> Connection:
        return await dial(self.path, Connection(self._keep, self._soon), seconds)

    def _keep(self, connection: Connection) -> None:
        self._idle.append((connection, time.monotonic() + _KEEPALIVE_SECONDS))
        if not self._is_sweeping:
            self._sweep()

    def _sweep(self) -> None:
        while self._idle and self._idle[0][1] <= time.monotonic():
            self._idle.popleft()[0].close()
        self._is_sweeping = bool(self._idle)
        if self._is_sweeping:
            asyncio.get_running_loop().call_later(_KEEPALIVE_SECONDS, self._sweep)
