"""/mcp. A request's MCP-Protocol-Version tells the era: legacy requests belong to a session, modern ones to none."""

from gateway.listeners.http import body, envelope
from gateway.listeners.http.principal import HttpSession, Principal
from gateway.listeners.http.refusal import Busy, Refusal, wrong_method
from gateway.listeners.http.request import Later, Request
from gateway.listeners.http.response import JSON
from gateway.listeners.http.resumption import Cursor
from gateway.listeners.http.session_answer import Greeting, SessionAnswer
from gateway.listeners.http.stream import Answer, ModernAnswer, Stream
from gateway.relay import batch
from gateway.relay.caller import REMOTE_CLIENT
from gateway.relay.relay import Relay
from gateway.relay.session import Session
from mcpgw.link import CLIENT_HEADER
from transports.http.routing_headers import RulesNotLoaded, import_header_rules
from transports.protocol.failure import Failure
from transports.protocol.messages import Data, Id, Malformed, Message, encode, request_id_of


def serve(relay: Relay, principal: Principal, request: Request) -> Later | None:
    head = request.head
    limit = relay.servers.settings.max_message_bytes
    if head.method != b"POST":
        _listen_or_end(principal, request, limit)
        return None
    if not (head.takes_json or head.takes_events):
        raise Refusal(406, "Send Accept: application/json, text/event-stream.")
    body.require_json(request)
    if request.is_complete:
        return _posted(principal, request, request.take(), True, limit)
    return _read_first(principal, request, limit)


async def _read_first(principal: Principal, request: Request, limit: int) -> None:
    if later := _posted(principal, request, *await body.read(request, limit), limit):
        await later


def _posted(principal: Principal, request: Request, data: Data, is_whole: bool, limit: int) -> Later | None:
    head = request.head
    try:
        message = body.message_in(data, is_whole, limit)
    except Malformed as error:
        if head.is_legacy and head.session_id and error.is_reply:
            principal.session(head.session_id).could_not_read(error)
        raise
    if isinstance(message, list):
        if not head.is_legacy:
            raise Refusal(400, "Send one JSON-RPC message in each POST: this revision has no batches.")
        _batch(principal, _session(principal, request), request, message, limit)
        return None
    try:
        if not head.is_legacy or (head.session_id is None and envelope.claims_modern(message)):
            return _stateless(principal, request, message, limit)
        if head.is_our_client and head.session_id is None:
            _open_for_our_client(principal, request, message)
        elif message.method == "initialize" and request_id_of(message) is not None and not head.is_our_client:
            _initialize(principal, request, message, limit)
        else:
            _in_session(principal, _session(principal, request), request, message, limit)
    except Busy as busy:
        principal.record_refusal(request, message, Failure("busy", str(busy)))
        raise
    return None


def _initialize(principal: Principal, request: Request, message: Message, limit: int) -> None:
    session = principal.open_session(request)

    def done() -> None:
        if not session.inner.revision:
            principal.close_session(session, "The handshake failed.")

    request.response.when_done(done)
    answer = Greeting(request, limit, session)
    principal.hold(answer, session)
    session.inner.receive(message, answer)


def _open_for_our_client(principal: Principal, request: Request, message: Message) -> None:
    """As on the socket, it may attach a view before any server is started for it, and may speak either era."""
    if message.method != "ping" or request_id_of(message) is None or request.server:
        raise Refusal(400, f"With {CLIENT_HEADER}, a session is opened by a `ping` to /mcp.")
    session = principal.open_session(request, REMOTE_CLIENT)
    reply = Message("2.0", message.id, None, None, {})
    request.response.whole(200, JSON + session.header_line, encode(reply))


def _in_session(principal: Principal, session: HttpSession, request: Request, message: Message, limit: int) -> None:
    request_id = _id_to_answer(message)
    if request_id is None:
        session.inner.receive(message, session)
        request.response.whole(202)
        return
    # A closed response is no cancel in this era, so the call goes on without it.
    answer = SessionAnswer(request, limit, session, request_id)
    principal.hold(answer, session)
    session.inner.receive(message, answer)


def _batch(principal: Principal, session: HttpSession, request: Request, parts: list[bytes], limit: int) -> None:
    if refused := batch.refusal(session.inner, parts):
        request.response.whole(400, JSON, encode(refused))
        return
    answer = Answer(request, limit)
    is_waiting = False

    def finish(replies: list[Message]) -> None:
        if replies or is_waiting:
            answer.finish(replies)
        else:
            request.response.whole(202)

    principal.hold(answer, session)
    batch.receive_batch(session.inner, parts, finish)
    is_waiting = True


def _stateless(principal: Principal, request: Request, message: Message, limit: int) -> Later | None:
    if message.method is None:
        raise Refusal(400, "A client sends no responses in this revision. Retry the request with inputResponses.")
    if _id_to_answer(message) is None:
        envelope.check_revision(request.head.revision, None)
        request.response.whole(202)  # a cancel is a closed response, so no notification has a meaning
        return None
    envelope.check_envelope(request, message)
    if message.method == "subscriptions/listen" and not request.head.takes_events:
        raise Refusal(406, "This request needs Accept: text/event-stream.", request_id=request_id_of(message))
    answer = ModernAnswer(request, limit)
    session = principal.hold_stateless(answer, request, is_tool_call=message.method == "tools/call")
    try:
        _check_and_receive(session, request, message, answer)
    except RulesNotLoaded:
        return _load_rules_first(principal, session, request, message, answer)
    return None


async def _load_rules_first(
    principal: Principal, session: Session, request: Request, message: Message, answer: Answer
) -> None:
    await import_header_rules()
    principal.require_alive()
    if not answer.is_over:
        _check_and_receive(session, request, message, answer)


def _check_and_receive(session: Session, request: Request, message: Message, answer: Answer) -> None:
    if (target := envelope.target_of(message)) is not None:
        tool = session.known_tool(target) if message.method == "tools/call" else None
        envelope.check_target(request, message, target, tool.definition if tool else None)
    session.receive(message, answer)


def _listen_or_end(principal: Principal, request: Request, limit: int) -> None:
    if not request.head.is_legacy:
        envelope.check_revision(request.head.revision, None)
        raise wrong_method("POST")
    if request.head.method not in (b"GET", b"DELETE"):
        raise wrong_method("GET, POST, DELETE")
    session = _session(principal, request)
    if request.head.method == b"DELETE":
        principal.close_session(session, "The client ended its session.")
        request.response.whole(200)
        return
    if not request.head.takes_events:
        raise Refusal(406, "Send Accept: text/event-stream.")
    stream = Stream(request, limit)
    principal.hold(stream, session)
    if event_id := request.head.header(b"last-event-id"):
        _resume(session, Cursor.parse(event_id), stream)
    else:
        stream.begin()
        session.listen(stream)


def _resume(session: HttpSession, cursor: Cursor, stream: Stream) -> None:
    if session.calls.resume(cursor, stream):
        session.calls.watch_delivery(cursor.stream, stream)
    else:
        # This tells a client of server-sent events to stop reconnecting.
        stream.response.whole(204)


def _session(principal: Principal, request: Request) -> HttpSession:
    session_id = request.head.session_id
    if session_id is None:
        raise Refusal(400, "Mcp-Session-Id is missing. Send `initialize` first; a client of HTTP+SSE must use /sse.")
    session = principal.session(session_id)
    if session.server != request.server:
        raise Refusal(404, "That session belongs to another path. Send `initialize` here.")
    return session


def _id_to_answer(message: Message) -> Id | None:
    if message.method is not None and message.id is None:
        raise Refusal(400, "A request's id must be a string or a whole number, not null.")
    return request_id_of(message)
