"""HTTP+SSE, of revision 2024-11-05: GET /sse is the session, and carries the replies to what is posted to /messages."""

from functools import partial

from gateway.listeners.http import body
from gateway.listeners.http.principal import Principal
from gateway.listeners.http.refusal import Refusal, wrong_method
from gateway.listeners.http.request import Request
from gateway.listeners.http.response import JSON
from gateway.listeners.http.stream import Stream
from gateway.relay import batch
from gateway.relay.relay import Relay
from transports.protocol.messages import Malformed, Message, encode

MESSAGES_PATH = "/messages"


def open_stream(relay: Relay, principal: Principal, request: Request) -> None:
    if request.head.method != b"GET":
        raise wrong_method("GET", " A client of streamable HTTP must use /mcp.")
    stream = Stream(request, relay.servers.settings.max_message_bytes)
    session = principal.open_session(request)
    request.response.when_done(partial(principal.close_session, session, "The client closed its stream."))
    principal.hold(stream, session)
    stream.event(b"endpoint", f"{MESSAGES_PATH}?session_id={session.id}".encode())
    session.listen(stream)


async def take_message(relay: Relay, principal: Principal, request: Request) -> None:
    if request.head.method != b"POST":
        raise wrong_method("POST")
    named = request.head.query("session_id")
    if not named:
        raise Refusal(400, "session_id is missing. Post to the URL in the `endpoint` event of /sse.")
    session = principal.session(named)
    if not session.listeners:
        raise Refusal(400, "This session belongs to /mcp. Post there.")
    stream = session.listeners[-1]
    await stream.room()
    body.require_json(request)
    limit = relay.servers.settings.max_message_bytes
    try:
        message = body.message_in(*await body.read(request, limit, to_the_end=True), limit)
    except Malformed as error:
        session.could_not_read(error)
        reply = body.refusal_of(error).reply
        if reply.id is not None:
            # Some clients only log a refused POST, and would wait for ever.
            stream.send(reply)
        raise
    principal.session(session.id)  # it may have ended meanwhile
    if isinstance(message, list):
        if refused := batch.refusal(session.inner, message):
            request.response.whole(400, JSON, encode(refused))
            return
        batch.receive_batch(session.inner, message, partial(_send_batch, stream))
    else:
        session.inner.receive(message, session)
    request.response.whole(202)


def _send_batch(stream: Stream, replies: list[Message]) -> None:
    if replies:
        stream.event(b"message", encode(replies))
