"""HTTP responses as channels of the relay: an event stream, and the answer to one POST."""

from gateway.listeners.backlog import BEHIND_BYTES, can_be_spared, most_unread
from gateway.listeners.http.request import Request
from gateway.listeners.http.response import JSON
from transports.protocol import revisions
from transports.protocol.messages import Message, encode, read

KEEP_ALIVE_SECONDS = 15.0
_STREAM_HEADERS = (
    b"content-type: text/event-stream\r\ncache-control: no-cache, no-transform\r\nx-accel-buffering: no\r\n"
)
_MODERN_STATUSES: dict[int | None, int] = {
    revisions.METHOD_NOT_FOUND: 404,
    revisions.HEADER_MISMATCH: 400,
    revisions.MISSING_CAPABILITY: 400,
    revisions.UNSUPPORTED_REVISION: 400,
}


class Stream:
    """Server-sent events. The relay never waits, so a reader that falls some messages of `limit` behind is cut off."""

    _quiet_since: float | None = None

    def __init__(self, request: Request, limit: int) -> None:
        self.response = request.response
        self.grant = request.grant
        self._head = request.head
        self._limit = limit

    @property
    def is_over(self) -> bool:
        return self.response.has_ended

    @property
    def is_behind(self) -> bool:
        return not self.is_over and self.response.unread() > BEHIND_BYTES

    def send(self, message: Message) -> None:
        if not self.is_behind or not can_be_spared(message):
            self.event(b"message", encode(message))

    def dropped(self) -> None:
        self.end()

    def event(self, name: bytes, data: bytes) -> None:
        self.write(b"event: ", name, b"\ndata: ", data, b"\n\n")

    def begin(self) -> None:
        if not self.response.has_begun:
            self.response.begin(200, _STREAM_HEADERS + self._own_headers())

    def write(self, *parts: bytes) -> None:
        if self.is_over:
            return
        if self.response.unread() > most_unread(self._limit):
            self.response.cut()
            return
        self.begin()
        self.response.write(b"".join(parts))
        self._quiet_since = None

    def end(self) -> None:
        self.begin()
        self.response.end()

    def tick(self, now: float) -> None:
        """A comment now and then keeps proxies from closing a quiet stream, and finds clients that have vanished."""
        if self._quiet_since is None:
            self._quiet_since = now
        elif now - self._quiet_since >= KEEP_ALIVE_SECONDS and not self.response.unread():
            self.write(b":\n\n")
            self._quiet_since = now

    async def room(self) -> None:
        while self.is_behind:
            await self.response.wire.drained()

    def _own_headers(self) -> bytes:
        return b""


class Answer(Stream):
    """The response to a POST: plain JSON if the reply is the first thing to arrive, and an event stream otherwise."""

    def send(self, message: Message) -> None:
        if message.method is None:
            self.finish(message)
        elif self._head.takes_events:
            super().send(message)

    def finish(self, reply: Message | list[Message], status: int = 200) -> None:
        if self._head.takes_json and not self.response.has_begun and reply != []:
            self.response.whole(status, JSON + self._own_headers(), encode(reply))
            return
        for message in reply if isinstance(reply, list) else [reply]:
            super().send(message)
        self.end()

    def tick(self, now: float) -> None:
        if self._head.takes_events:
            super().tick(now)


class ModernAnswer(Answer):
    """In this era some errors have a status of their own."""

    def send(self, message: Message) -> None:
        if message.error is None:
            Answer.send(self, message)
        else:
            self.finish(message, _MODERN_STATUSES.get(read(message.error, "code", int), 200))
