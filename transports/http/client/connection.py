"""One connection to a server or a proxy, which carries one request at a time."""

import asyncio
import select
from collections.abc import Callable
from typing import Protocol, cast

import httptools

from transports.http.head_limits import MAX_HEAD_BYTES, MAX_REPEATED_HEADERS
from transports.protocol.messages import Data
from transports.protocol.tasks import Soon


class Broken(Exception):
    """The request was written, and its response did not come whole."""


class Response:
    """Header names are in lower case. Repeated headers are joined: cookies by a line break, and others by a comma."""

    __slots__ = ("body", "headers", "is_event_stream", "status")

    def __init__(self, status: int, headers: dict[bytes, bytes]) -> None:
        self.status = status
        self.headers = headers
        self.is_event_stream = status < 300 and headers.get(b"content-type", b"")[:17].lower() == b"text/event-stream"
        self.body: Data | None = None  # once it has come, unless it is an event stream or too long

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode(errors="replace")


class Reader(Protocol):
    def received(self, response: Response, data: bytes, is_last: bool) -> None:
        """The head, and the next piece of the body. With the last, the connection is no longer the reader's."""

    def broke(self, error: Exception) -> None: ...


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, on_idle: Callable[["Connection"], None], soon: Soon) -> None:
        self._on_idle = on_idle
        self._soon = soon
        self._parser = httptools.HttpResponseParser(self)
        # Hand-written servers make these slips, and the Python SDK's client takes them.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        self._poll = select.poll()
        self._reader: Reader | None = None
        self._unsent = b""
        self._response: Response | None = None
        self._headers: dict[bytes, bytes] = {}
        self._repeats = 0
        self._pieces: list[bytes] = []
        self._is_complete = False
        self._keeps_alive = False
        self._head_bytes = 0  # since the last of a body, as the parser has no limit on headers or trailers

    def is_usable(self) -> bool:
        """The server may have closed it since the loop last looked."""
        return not self.transport.is_closing() and not self._poll.poll(0)

    def send(self, request: bytes, reader: Reader) -> None:
        self._reader = reader
        self._response = None
        self._is_complete = False
        self._head_bytes = 0
        self._repeats = 0
        # Requests go out together after this turn of the loop, which wakes a local server only once.
        self._unsent = request
        self._soon.call(self._write)

    def rest(self, seconds: float) -> None:
        self.transport.pause_reading()
        asyncio.get_running_loop().call_later(seconds, self._read_on)

    def close(self) -> None:
        """Its reader hears no more."""
        self._reader = None
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if not transport.is_closing():
            self._poll.register(transport.get_extra_info("socket").fileno(), select.POLLIN)

    def data_received(self, data: bytes) -> None:
        reader = self._reader
        if reader is None:
            self.close()
            return
        trouble = self._parse(data)
        response, pieces = self._response, self._pieces
        body = b"".join(pieces)
        pieces.clear()
        if response and self._is_complete:
            self._release(is_sound=trouble is None)
            reader.received(response, body, True)
            return
        if response:
            reader.received(response, body, False)
        if trouble and self._reader is reader:
            self.close()
            reader.broke(Broken(trouble))

    def connection_lost(self, exc: Exception | None) -> None:
        reader, self._reader = self._reader, None
        response = self._response
        if reader is None:
            return
        if exc:
            reader.broke(exc)
        elif response is None:
            reader.broke(Broken("it hung up with no response"))
        elif b"content-length" in response.headers or b"transfer-encoding" in response.headers:
            reader.broke(Broken("it was closed in the middle of a response"))
        else:
            reader.received(response, b"", True)

    def on_message_begin(self) -> None:
        if self._is_complete:
            # It would be taken for the answer to the next request, which may be another caller's.
            raise Broken
        self._headers = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name in self._headers:
            # Each repeat copies what came before it.
            self._repeats += 1
            if self._repeats > MAX_REPEATED_HEADERS:
                raise Broken
            value = self._headers[name] + (b"\n" if name == b"set-cookie" else b", ") + value
        self._headers[name] = value.strip()

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200:
            self._response = Response(status, self._headers)
            self._headers = {}  # for trailers

    def on_body(self, piece: bytes) -> None:
        self._head_bytes = 0
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        self._is_complete = self._response is not None
        self._keeps_alive = self._parser.should_keep_alive()

    def _write(self) -> None:
        request, self._unsent = self._unsent, b""
        if not self.transport.is_closing():
            self.transport.write(request)

    def _parse(self, data: bytes) -> str | None:
        """What is wrong with it, if anything."""
        self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            if self._repeats > MAX_REPEATED_HEADERS:
                return f"it sent over {MAX_REPEATED_HEADERS} repeated headers"
            return f"its answer is not HTTP/1.1 ({error})"
        return f"it sent over {MAX_HEAD_BYTES} bytes of headers" if self._head_bytes > MAX_HEAD_BYTES else None

    def _release(self, *, is_sound: bool) -> None:
        # A server may answer before it has read the whole request.
        if is_sound and self._keeps_alive and not self.transport.get_write_buffer_size():
            self._reader = self._response = None
            self._on_idle(self)
        else:
            self.close()

    def _read_on(self) -> None:
        if not self.transport.is_closing():
            self.transport.resume_reading()
