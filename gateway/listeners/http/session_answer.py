"""The response to a request in a session. A quick reply is plain JSON, and any other is a resumable stream."""

from gateway.listeners.http.principal import HttpSession
from gateway.listeners.http.request import Request
from gateway.listeners.http.resumption import CallStream, can_prime
from gateway.listeners.http.stream import KEEP_ALIVE_SECONDS, Answer
from transports.protocol.messages import Id, Message, request_id_of

# Counted by the daemon's ticks, so that a quick call sets no timer.
_QUICK_SECONDS = 0.3
# The Python SDK 2.x. By default it refuses an event of more than 1 MiB, though it takes JSON of any size.
_TAKES_ONLY_SMALL_EVENTS = b"python-httpx2/"


class SessionAnswer(Answer):
    _first_tick: float | None = None

    def __init__(self, request: Request, limit: int, session: HttpSession, request_id: Id | None) -> None:
        Answer.__init__(self, request, limit)
        self.stream: CallStream | None = None
        self._session = session
        self._request_id = request_id

    def send(self, message: Message) -> None:
        stream = self.stream
        if stream is None:
            if message.method is None:
                self.finish(message)
            elif self.is_over or not self._head.takes_events:
                self._send_unkept(message)
            else:
                self._open_stream().send(message)
        elif message.method is not None and self._needs_detour(stream, message):
            self._send_unkept(message)
        else:
            stream.send(message)

    def dropped(self) -> None:
        if self.stream:
            self.stream.dropped()
        self.end()

    def tick(self, now: float) -> None:
        if self.stream is None and self._head.takes_events and not self.is_over:
            if self._first_tick is None:
                self._first_tick = now
            if now - self._first_tick >= self._patience() and can_prime(self._session.inner.revision):
                self._open_stream()
        super().tick(now)

    def _send_unkept(self, message: Message) -> None:
        """A server's request that this response cannot carry goes by the session."""
        if self._head.takes_events and not self.is_over:
            super().send(message)
        elif request_id_of(message) is not None:
            self._session.send(message)

    def _needs_detour(self, stream: CallStream, message: Message) -> bool:
        """The client may never resume, so a server's question takes the GET stream if one is open."""
        if stream.has_ended:
            return True
        return request_id_of(message) is not None and not stream.is_connected and self._session.is_listening

    def _patience(self) -> float:
        agent = self._head.headers.get(b"user-agent", b"")
        return KEEP_ALIVE_SECONDS if agent.startswith(_TAKES_ONLY_SMALL_EVENTS) else _QUICK_SECONDS

    def _open_stream(self) -> CallStream:
        self.begin()
        primes = can_prime(self._session.inner.revision)
        self.stream = self._session.calls.open(self._request_id, self, primes=primes)
        self._session.calls.watch_delivery(self.stream.name, self)
        return self.stream


class Greeting(Answer):
    """The response to `initialize`. It names the session, unless the handshake has failed."""

    def __init__(self, request: Request, limit: int, session: HttpSession) -> None:
        super().__init__(request, limit)
        self._session = session

    def _own_headers(self) -> bytes:
        return self._session.header_line if self._session.inner.revision else b""
