"""One HTTP request. A small one is handed on whole; a large one at its head, and its body is read on demand."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from gateway.listeners.http.head import Head
from gateway.listeners.http.response import Response


class Source(Protocol):
    """The connection, as a request needs it."""

    address: tuple[str, int]  # our own end

    def read_on(self, request: "Request") -> None: ...


class Request:
    __slots__ = (
        "_wake",
        "buffered",
        "grant",
        "head",
        "is_complete",
        "length",
        "pieces",
        "response",
        "server",
        "source",
    )

    def __init__(self, source: Source, head: Head, response: Response, length: int | None) -> None:
        self.source = source
        self.head = head
        self.response = response
        self.length = length  # of the body, if it was announced
        self.server: str | None = None  # the one that its path names
        self.grant: str | None = None  # the id of the sign-in that its token belongs to
        self.pieces: list[bytes] = []  # of the body, as far as it has come and is not yet taken
        self.buffered = 0
        self.is_complete = False
        self._wake: asyncio.Future[None] | None = None

    def take(self) -> bytes:
        """What has come of the body since this was last asked."""
        data = b"".join(self.pieces)
        self.pieces.clear()
        self.buffered = 0
        return data

    def put_back(self, data: bytes) -> None:
        self.pieces.append(data)

    async def next_piece(self) -> bytes | None:
        """None if the client has gone. After the last one, `is_complete` is set."""
        if not (self.pieces or self.is_complete or self.response.has_ended):
            self.source.read_on(self)
            self._wake = asyncio.get_running_loop().create_future()
            await self._wake
        return None if self.response.has_ended else self.take()

    def wake(self) -> None:
        if self._wake and not self._wake.done():
            self._wake.set_result(None)


Handler = Callable[[Request], None]
Later = Coroutine[Any, Any, None]  # the part of an endpoint's work that must wait


class NotLoaded(Exception):
    """A request can be authenticated once `loading` is done."""

    def __init__(self, loading: Later) -> None:
        self.loading = loading
