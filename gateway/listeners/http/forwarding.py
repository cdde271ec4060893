"""Passes one request to another replica, and its response back. It is never sent twice unless it was turned away."""

from collections.abc import Callable
from urllib.parse import quote

from gateway.listeners.backlog import BEHIND_BYTES
from gateway.listeners.http.head import Head
from gateway.listeners.http.refusal import past_limit
from gateway.listeners.http.request import Request
from transports.http.client.connection import Connection, Response
from transports.http.client.dialing import Unreachable
from transports.http.client.pool import Pool
from transports.protocol.messages import Malformed, decode, encode, request_id_of
from transports.protocol.tasks import spawn

PROOF_HEADER = b"mcpgw-forwarded"
MISDIRECTED = 421  # the replica does not hold what the request names, and has done nothing
_CONNECT_SECONDS = 3
_HOP_BY_HOP = (b"connection", b"keep-alive", b"transfer-encoding", b"content-length", b"te", b"trailer", b"upgrade")
# The first replica has checked Host and Origin, and adds the headers of CORS.
_NOT_SENT_ON = frozenset((*_HOP_BY_HOP, b"host", b"origin", b"expect", PROOF_HEADER))
_NOT_SENT_BACK = frozenset((*_HOP_BY_HOP, b"date"))
_BROKE = (
    "The replica that ran this request has stopped answering, so any state that its servers kept may be lost. "
    "The request may have run."
)


class Holder:
    """Another replica, as requests are forwarded to it."""

    def __init__(self, address: str, proof: str) -> None:
        self.address = address
        self.pool = Pool.direct(address)
        self.head = b"host: localhost\r\n%b: %b\r\n" % (PROOF_HEADER, proof.encode())
        self.open: set[Forward] = set()

    def abandon(self) -> None:
        for forward in list(self.open):
            forward.broke(TimeoutError())


class Forward:
    """The request must be complete. `turned_away` is called if it has not run there, and is still to be answered."""

    __slots__ = ("_connection", "_holder", "_is_between_events", "_request", "_turned_away")

    def __init__(self, holder: Holder, request: Request, turned_away: Callable[[], object]) -> None:
        self._holder = holder
        self._request = request
        self._turned_away = turned_away
        self._connection: Connection | None = None
        self._is_between_events = False

    def start(self) -> None:
        if connection := self._holder.pool.take():
            self._send(connection)
        else:
            spawn(self._dial())

    def received(self, response: Response, data: bytes, is_last: bool) -> None:
        ours = self._request.response
        if is_last:
            self._let_go()
        if response.status == MISDIRECTED:
            if is_last:
                self._turned_away()
        elif is_last and not ours.has_begun:
            ours.whole(response.status, _lines(response.headers, _NOT_SENT_BACK), data)
        else:
            self._stream(response, data, is_last)

    def broke(self, error: Exception) -> None:
        self._hang_up()
        request = self._request
        ours = request.response
        request_id = _id_of(request)
        # With 200 the error reaches the call that waits for it, and no proxy takes it as a reason to try again.
        refusal = past_limit(502 if request_id is None else 200, "outcome_unknown", _BROKE, request_id)
        if not ours.has_begun:
            refusal.send_to(ours)
        elif self._is_between_events:
            if request_id is not None:
                ours.write(b"event: message\ndata: %b\n\n" % encode(refusal.reply))
            ours.end()
        else:
            ours.cut()

    async def _dial(self) -> None:
        try:
            connection = await self._holder.pool.dial(_CONNECT_SECONDS)
        except Unreachable:
            self._turned_away()
        else:
            self._send(connection)

    def _send(self, connection: Connection) -> None:
        request = self._request
        body = b"".join(request.pieces)
        start = request.head.forwarded or _start_of(request.head)
        self._connection = connection
        self._holder.open.add(self)
        # To close the response is how a client cancels.
        request.response.when_done(self._hang_up)
        connection.send(b"%b%bcontent-length: %d\r\n\r\n%b" % (start, self._holder.head, len(body), body), self)

    def _stream(self, response: Response, data: bytes, is_last: bool) -> None:
        ours = self._request.response
        if not ours.has_begun:
            ours.begin(response.status, _lines(response.headers, _NOT_SENT_BACK))
        ours.write(data)
        if data or not self._is_between_events:
            self._is_between_events = response.is_event_stream and data[-2:] in (b"\n\n", b"")
        if is_last:
            ours.end()
        elif ours.unread() > BEHIND_BYTES and self._connection:
            # At once: a turn later the response may have ended, and the connection be another request's.
            self._connection.transport.pause_reading()
            spawn(self._wait_for_client(self._connection))

    async def _wait_for_client(self, connection: Connection) -> None:
        """So the holder sees a slow reader as it would with no replica between them."""
        await self._request.response.wire.drained()
        connection.rest(0)

    def _let_go(self) -> None:
        self._connection = None
        self._holder.open.discard(self)

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.close()
            self._let_go()


def _lines(headers: dict[bytes, bytes], but: frozenset[bytes]) -> bytes:
    return b"".join([b"%b: %b\r\n" % field for field in headers.items() if field[0] not in but])


def _start_of(head: Head) -> bytes:
    target = quote(head.path).encode() + (b"?" + head.query_string if head.query_string else b"")
    head.forwarded = b"%b %b HTTP/1.1\r\n%b" % (head.method, target, _lines(head.headers, _NOT_SENT_ON))
    return head.forwarded


def _id_of(request: Request) -> int | str | None:
    try:
        return request_id_of(decode(b"".join(request.pieces)))
    except Malformed:
        return None
