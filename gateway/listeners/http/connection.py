"""One client's HTTP/1.1 connection: its requests are parsed, kept in bounds, and handed on one at a time."""

import asyncio
import logging
import re
import time
from collections import deque
from typing import cast

import httptools

from gateway.listeners.http.head import Head
from gateway.listeners.http.known_heads import KnownHeads
from gateway.listeners.http.request import Handler, Request
from gateway.listeners.http.response import TEXT, HeadResponse, Response
from transports.http.head_limits import MAX_HEAD_BYTES, MAX_REPEATED_HEADERS
from transports.protocol.tasks import Soon

MAX_CONNECTIONS = 8192
MAX_PIPELINED = 64
KEEP_ALIVE_SECONDS = 620  # longer than clients and proxies keep a connection, so that it is they who close it
_SMALL_BODY_BYTES = 2**16  # no more is read before someone asks for it
_GATHERED_BYTES = 2**14
_LINGER_SECONDS = 2
_LEARNED_HEADS = 32  # in a row, and then one in as many
_HEAD_TOO_LARGE = 431, f"too_large: over {MAX_HEAD_BYTES} bytes of headers, or {MAX_REPEATED_HEADERS} repeated ones."
_NOT_HTTP = 400, "This is no HTTP/1.1 request. The port has no TLS, so the URL must start with http://."
_H2C_OFFER = re.compile(rb"\r\nupgrade:[ \t]*h2c[ \t]*(?=\r\n|\Z)", re.IGNORECASE)

log = logging.getLogger("mcpgw")


class Connection(asyncio.Protocol):
    transport: asyncio.Transport
    address: tuple[str, int]

    def __init__(self, handler: Handler, siblings: set["Connection"], soon: Soon, known_heads: KnownHeads) -> None:
        self._handler = handler
        self._siblings = siblings
        self._soon = soon
        self._parser = httptools.HttpRequestParser(self)
        self._known_heads = known_heads
        self._parsed_in_a_row = 0
        self._is_between_requests = True  # as far as the parser has read
        self._requests: deque[Request] = deque()  # only the first is answered
        self._is_answering = False
        self._incoming: Request | None = None  # its head has come, and its body has not ended
        self._target = b""
        self._headers: dict[bytes, bytes] = {}
        self._repeated: tuple[bytes, ...] = ()
        self._unparsed = 0  # since the last progress, as the parser has no limit on headers or trailers
        self._may_be_too_large = False
        self._awaits_continue: Request | None = None
        self._is_reading = True
        self._is_deaf = False
        self._is_mute = False
        self._gathered = b""
        self._is_settling = False
        self._room: asyncio.Event | None = None  # while the client is behind
        self._received = 0
        self._last_seen: tuple[int, int] | None = None
        self._quiet_since = 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.address = (transport.get_extra_info("sockname") or ("", 0))[:2]
        self._siblings.add(self)
        if len(self._siblings) > MAX_CONNECTIONS:
            self._refuse(503, f"busy: the gateway has {MAX_CONNECTIONS} HTTP connections.")
            self.transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._siblings.discard(self)
        self._is_mute = True
        self._drop_requests()
        self.resume_writing()

    def data_received(self, data: bytes) -> None:
        if self._is_deaf:
            return
        size = len(data)
        self._received += size
        may_be_known = self._is_between_requests and not self._requests and size <= _SMALL_BODY_BYTES
        if may_be_known:
            head, body = self._known_heads.find(data)
            if head is not None:
                self._unparsed = 0  # line breaks between two requests
                self._parsed_in_a_row = 0
                request = Request(self, head, Response(self), len(body))
                request.pieces.append(body)
                request.is_complete = True
                self._requests.append(request)
                self._hand_on(request)
                return
        self._parse(data)
        self._parsed_in_a_row += 1
        # A client whose heads all differ pays for only a few of them.
        if may_be_known and (self._parsed_in_a_row < _LEARNED_HEADS or self._parsed_in_a_row % _LEARNED_HEADS == 0):
            self._remember(data)
        if len(self._requests) > MAX_PIPELINED:
            self.abort()
        elif self._requests:
            self._serve()

    def on_message_begin(self) -> None:
        self._is_between_requests = False

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name in self._headers:
            # Each repeat copies what came before it.
            if len(self._repeated) >= MAX_REPEATED_HEADERS:
                raise OverflowError
            value = self._headers[name] + (b"; " if name == b"cookie" else b", ") + value
            self._repeated += (name,)
        self._headers[name] = value

    def on_headers_complete(self) -> None:
        parser, headers = self._parser, self._headers
        # A head that ends in the read that takes it past the limit is seen only here.
        if self._may_be_too_large and _size_of(self._target, headers) > MAX_HEAD_BYTES:
            raise OverflowError
        method = parser.get_method()
        is_current = parser.get_http_version() == "1.1"
        is_last = not (is_current and parser.should_keep_alive())
        if method == b"HEAD":
            response: Response = HeadResponse(self, is_last, is_chunked=False)
        else:
            response = Response(self, is_last, is_current)
        length = _number_in(headers.pop(b"content-length", None))
        self._incoming = request = Request(self, Head(method, self._target, headers, self._repeated), response, length)
        self._requests.append(request)
        if b"expect" in headers and is_current:
            self._awaits_continue = request
        self._headers = {}  # for trailers
        self._unparsed = 0

    def on_body(self, piece: bytes) -> None:
        request = self._incoming
        self._unparsed = 0
        if request and not request.response.has_ended:
            request.pieces.append(piece)
            request.buffered += len(piece)

    def on_message_complete(self) -> None:
        if self._incoming:
            self._incoming.is_complete = True
        self._incoming = self._awaits_continue = None
        self._target = b""
        self._headers.clear()
        self._repeated = ()
        self._unparsed = 0
        self._is_between_requests = True

    def read_on(self, request: Request) -> None:
        if self._awaits_continue is request:
            self._awaits_continue = None
            self.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        self._set_reading(True)

    def write(self, data: bytes) -> None:
        """Writes go out together after this turn of the loop, since to wake a client costs more than to write.

        It is also then that a response which has ended makes way for the next.
        """
        if self._is_mute:
            return
        if len(data) > _GATHERED_BYTES:
            self._flush()  # to add to it would copy
        self._gathered += data
        if len(self._gathered) > _GATHERED_BYTES:
            self._flush()
        if not self._is_settling:
            self._is_settling = True
            self._soon.call(self._settle)

    async def drained(self) -> None:
        if self._room:
            await self._room.wait()

    def pause_writing(self) -> None:
        self._room = asyncio.Event()

    def resume_writing(self) -> None:
        room, self._room = self._room, None
        self._last_seen = None
        if room:
            room.set()
            self.write(b"")  # a response that has ended may now make way

    def unread(self) -> int:
        return self.transport.get_write_buffer_size()

    def abort(self) -> None:
        self.transport.abort()

    def close_when_idle(self) -> None:
        if self._requests:
            self._requests[0].response.is_last = True
        else:
            self.transport.close()

    def cut_if_stalled(self) -> None:
        """Cut the connection if it has been the client's move since the last call, and nothing has moved."""
        seen = self._received, self.unread()
        # A new connection owes its first request.
        is_their_move = self.unread() or self._unparsed or self._incoming or not self._received
        now = time.monotonic()
        if seen != self._last_seen or (self._requests and not is_their_move):
            self._quiet_since = now
        elif is_their_move or now - self._quiet_since > KEEP_ALIVE_SECONDS:
            self.abort()
        self._last_seen = seen

    def _parse(self, data: bytes) -> None:
        if self._is_between_requests and data.find(b"h2c") >= 0:
            # Java's client offers HTTP/2 on every request, and the parser drops the body of a request that does.
            head, gap, body = data.partition(b"\r\n\r\n")
            data = _H2C_OFFER.sub(b"", head) + gap + body
        self._unparsed += len(data)
        self._may_be_too_large = self._unparsed > MAX_HEAD_BYTES
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            self._close_after_responses()
        except httptools.HttpParserError as error:
            self._refuse(*(_HEAD_TOO_LARGE if isinstance(error.__context__, OverflowError) else _NOT_HTTP))
        if self._unparsed > MAX_HEAD_BYTES:
            self._refuse(*_HEAD_TOO_LARGE)

    def _remember(self, data: bytes) -> None:
        if not self._is_between_requests or len(self._requests) != 1:
            return
        request = self._requests[0]
        if request.head.method == b"POST" and request.length and not request.response.is_last:
            self._known_heads.add(data, request.head, b"".join(request.pieces))

    def _serve(self) -> None:
        request = self._requests[0]
        if self._is_answering:
            request.wake()
        elif request.is_complete or not _is_small(request):
            self._hand_on(request)
        # Once the body is whole, only reading tells that the client has closed, which cancels its call.
        if len(self._requests) > 1 or (request.buffered > _SMALL_BODY_BYTES and not request.is_complete):
            self._set_reading(False)

    def _hand_on(self, request: Request) -> None:
        self._is_answering = True
        try:
            self._handler(request)
        except Exception:
            log.exception("An HTTP request failed")
            self.abort()

    def _flush(self) -> None:
        # uvloop would raise, in the moment before we hear that the client has gone.
        if self._gathered and not self.transport.is_closing():
            self.transport.write(self._gathered)
        self._gathered = b""

    def _settle(self) -> None:
        """Send what was written, and go on to the next request if that ended a response."""
        self._is_settling = False
        self._flush()
        requests = self._requests
        if not requests or not requests[0].response.has_ended or self._room:
            return
        request = requests.popleft()
        self._is_answering = False
        request.response.set_done(self._is_mute or self.transport.is_closing())
        if not request.is_complete:
            request.wake()
        if not self._is_reading:
            self._set_reading(True)
        # A client that was never told to go on may or may not send its body.
        if request.response.is_last or self._awaits_continue is request:
            self._close(is_still_sending=not request.is_complete)
        elif requests:
            self._serve()

    def _set_reading(self, is_reading: bool) -> None:
        if is_reading != self._is_reading and not self.transport.is_closing():
            self._is_reading = is_reading
            (self.transport.resume_reading if is_reading else self.transport.pause_reading)()

    def _close_after_responses(self) -> None:
        self._is_deaf = True
        if self._requests:
            self._requests[-1].response.is_last = True

    def _refuse(self, status: int, text: str) -> None:
        if not (self._requests and self._requests[0].response.has_begun):
            Response(self, is_last=True, is_chunked=False).whole(status, TEXT, text.encode())
        self._close(is_still_sending=True)

    def _close(self, *, is_still_sending: bool) -> None:
        self._flush()
        was_closed = self._is_mute or self.transport.is_closing()
        self._is_deaf = self._is_mute = True
        self._drop_requests()
        if was_closed:
            return
        if is_still_sending:
            # A close would now reset the connection, and lose the response.
            self._set_reading(True)
            self.transport.write_eof()
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, self.transport.close)
        else:
            self.transport.close()

    def _drop_requests(self) -> None:
        while self._requests:
            request = self._requests.popleft()
            request.response.set_done(was_cut=True)
            request.wake()


def _is_small(request: Request) -> bool:
    """Many clients write a head and its body apart. To wait for the body here is cheaper than in a task."""
    length = request.length
    return length is not None and length <= _SMALL_BODY_BYTES and b"expect" not in request.head.headers


def _number_in(header: bytes | None) -> int | None:
    """The parser takes more leading zeros than `int` does."""
    return None if header is None else int(header.lstrip(b"0").strip() or 0)


def _size_of(target: bytes, headers: dict[bytes, bytes]) -> int:
    return len(target) + sum(len(name) + len(value) + len(b": \r\n") for name, value in headers.items())
