"""Writes one HTTP response, whole or in chunks. Nothing here waits: the connection buffers what is unread."""

import asyncio
import functools
import time
from collections.abc import Callable
from email.utils import formatdate
from http import HTTPStatus
from typing import Protocol

JSON = b"content-type: application/json\r\n"
TEXT = b"content-type: text/plain; charset=utf-8\r\n"
_STATUS_LINES = {each.value: f"HTTP/1.1 {each.value} {each.phrase}\r\n".encode() for each in HTTPStatus}
_NO_BODY = (204, 304)
_COPIED_BYTES = 2**16  # below this, one write of a copy is quicker than two writes


class Wire(Protocol):
    """The connection, as a response needs it."""

    transport: asyncio.Transport

    def write(self, data: bytes) -> None:
        """Soon after each, even an empty one, it looks at whether the response has ended."""

    async def drained(self) -> None: ...


class Response:
    """Headers are whole lines. Once it has ended, or its client has gone, what is written is dropped."""

    __slots__ = ("_callbacks", "has_begun", "has_ended", "headers", "is_chunked", "is_last", "was_cut", "wire")

    def __init__(self, wire: Wire, is_last: bool = False, is_chunked: bool = True) -> None:
        self.wire = wire
        self.headers = b""  # beside those that its writer gives
        self.is_last = is_last  # on its connection
        self.is_chunked = is_chunked
        self.has_begun = False
        self.has_ended = False
        self.was_cut = False
        self._callbacks: list[Callable[[], None]] | None = []

    def when_done(self, callback: Callable[[], None]) -> None:
        """When nearly all of it has left, or its client has gone. It is never called from within a write."""
        if self._callbacks is None:
            asyncio.get_running_loop().call_soon(callback)
        else:
            self._callbacks.append(callback)

    def whole(self, status: int, headers: bytes = b"", body: bytes = b"") -> None:
        if self.has_begun or self.has_ended:
            return
        length = b"" if status in _NO_BODY else b"content-length: %d\r\n" % len(body)
        self._write_parts(self._head(status, headers + length), body, b"")
        self.has_ended = True

    def begin(self, status: int, headers: bytes) -> None:
        if not (self.has_begun or self.has_ended):
            framing = b"transfer-encoding: chunked\r\n" if self.is_chunked else b""
            self.wire.write(self._head(status, headers + framing))

    def write(self, data: bytes) -> None:
        if self.has_ended or not data:
            return
        if self.is_chunked:
            self._write_parts(b"%x\r\n" % len(data), data, b"\r\n")
        else:
            self._write_parts(b"", data, b"")

    def end(self) -> None:
        if not self.has_ended:
            self.has_ended = True
            self.wire.write(b"0\r\n\r\n" if self.is_chunked else b"")

    def unread(self) -> int:
        return self.wire.transport.get_write_buffer_size()

    def cut(self) -> None:
        self.has_ended = True
        self.wire.transport.abort()

    def set_done(self, was_cut: bool) -> None:
        self.has_ended = True
        self.was_cut = was_cut
        callbacks, self._callbacks = self._callbacks, None
        for callback in callbacks or ():
            callback()

    def _head(self, status: int, headers: bytes) -> bytes:
        self.has_begun = True
        closing = b"connection: close\r\n" if self.is_last else b""
        return b"".join((_STATUS_LINES[status], _date(int(time.time())), headers, self.headers, closing, b"\r\n"))

    def _write_parts(self, before: bytes, body: bytes, after: bytes) -> None:
        if len(body) < _COPIED_BYTES:
            self.wire.write(before + body + after)
        else:
            for part in (before, body, after):
                self.wire.write(part)


class HeadResponse(Response):
    """To HEAD: the same headers, and no body."""

    __slots__ = ()

    def _write_parts(self, before: bytes, body: bytes, after: bytes) -> None:
        self.wire.write(before)


@functools.lru_cache(1)
def _date(second: int) -> bytes:
    return f"date: {formatdate(second, usegmt=True)}\r\n".encode()
