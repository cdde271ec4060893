"""A server's requests to its client (elicitation, sampling, roots), in either era's form and between the two."""

import asyncio
import functools
import hmac
import itertools
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Raw

from gateway import limits
from gateway.pool.instance import Instance
from gateway.relay import envelopes
from gateway.relay.channel import Channel
from gateway.relay.persona import Persona
from gateway.relay.request import Request
from gateway.server import Server
from mcpgw.errors import RpcError
from transports import revisions
from transports.failure import Failure
from transports.messages import Fields, Id, Message, error_reply, read

if TYPE_CHECKING:
    from gateway.relay.call import Call
    from gateway.relay.session import Session

_FEATURE = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
_COMPLETE = Raw(b'"complete"')
_STATE_ONLY_RETRY_SECONDS = 0.25
_MOST_ELICITATIONS = 1024
_key = secrets.token_bytes(32)
_question_keys = itertools.count(1)


class Question:
    """One request that waits for a client's answer."""

    def __init__(self, method: str, params: Fields | None, on_answer: Callable[[Message], None]) -> None:
        self.key = f"q{next(_question_keys)}"
        self.method = method
        self.params = params
        self.call: Call | None = None
        self.on_end: Callable[[], object] | None = None
        self._on_answer = on_answer
        self._asked: tuple[Session, int] | None = None

    def join(self, call: "Call") -> None:
        self.call, call.questions = call, call.questions or {}
        call.questions[self.key] = self
        call.touch()

    def put(self, session: "Session", channel: Channel) -> None:
        """To a legacy client."""
        self._asked = session, session.ask(self.method, self.params, channel, self.answer)

    @property
    def was_put(self) -> bool:
        return self._asked is not None

    def answer(self, reply: Message) -> None:
        self.withdraw()
        self._on_answer(reply)

    def withdraw(self) -> None:
        call = self.call
        if self._asked:
            session, question_id = self._asked
            session.unask(question_id, call.request.channel if call and call.request else session.channel)
        if call and call.questions and call.questions.pop(self.key, None):
            call.touch()
        if self.on_end:
            self.on_end()


def lacking(session: "Session", persona: Persona, server: Server, method: str, params: Fields | None) -> str | None:
    """The feature that this request needs, if the client has not declared it or may not use it here."""
    feature = _FEATURE.get(method, method)
    if feature == "elicitation":
        feature = f"elicitation.{read(params, 'mode', str) or 'form'}"
    if feature == "roots" and not server.relays_roots(session.scope.gives_roots):
        return feature
    return None if feature in persona.features else feature


def signed(server: Server, method: str, params: Fields | None, *, modern: bool) -> Fields | None:
    """The user must see which server is asking."""
    if method != "elicitation/create" or params is None:
        return params
    params = params | {"message": f"[{server.name}] {read(params, 'message', str) or ''}"}
    if modern:
        params.pop("elicitationId", None)
    elif read(params, "mode", str) == "url":
        params.setdefault("elicitationId", secrets.token_urlsafe(12))
    return params


def is_complete(result: Fields) -> bool:
    kind = result.get("resultType", _COMPLETE)
    return bool(kind == _COMPLETE) or read(result, "resultType", str) in ("complete", None)


def drop_questions(call: "Call", *, was_answered: bool) -> None:
    for question in list((call.questions or {}).values()):
        if was_answered and question.was_put:
            question.call = None  # the server may have asked for its own sake, and still waits
        elif question.on_end:
            question.answer(error_reply(None, revisions.INTERNAL_ERROR, "The call has ended."))
        else:
            question.withdraw()
    call.questions = None


# A legacy server asks.


def relay_request(
    instance: Instance, message: Message, request_id: Id, session: "Session", call: "Call | None"
) -> None:
    method, persona = message.method or "", call.persona if call else session.persona
    if feature := lacking(session, persona, instance.server, method, message.params):
        raise RpcError(revisions.METHOD_NOT_FOUND, f"The client does not support {feature}.")
    if len(instance.questions) >= limits.QUESTIONS or request_id in instance.questions:
        raise RpcError(revisions.INTERNAL_ERROR, "Too many requests are waiting for the client.")

    def on_answer(reply: Message) -> None:
        instance.peer.send(Message("2.0", request_id, result=reply.result, error=reply.error))

    question = Question(method, signed(instance.server, method, message.params, modern=persona.modern), on_answer)
    instance.questions[request_id] = question
    question.on_end = lambda: instance.questions.pop(request_id, None)
    if call:
        question.join(call)
    if not persona.modern:
        _expect_completion(instance, message.params, session)
        question.put(session, call.request.channel if call and call.request else session.channel)
    elif call and call.request:
        _park(call, call.request)


def _park(call: "Call", request: Request) -> None:
    """A modern client can be asked only in a result. The call goes on, and its retry takes it up again."""
    call.request, call.parked_as = None, f"parked.{secrets.token_urlsafe(24)}"
    call.client.parked[call.parked_as] = call
    call.touch()
    questions = (call.questions or {}).values()
    asked = {each.key: {"method": each.method, "params": each.params or {}} for each in questions}
    request.reply({"resultType": "input_required", "inputRequests": asked, "requestState": call.parked_as})


def take_retry(request: Request, server: Server, name: str) -> bool:
    """Deals with the `requestState` of a modern client's retry. True if the request is not to be sent on."""
    state = read(request.params, "requestState", str) or ""
    client = request.session.client
    kind, _, rest = state.partition(".")
    parked = client.parked.get(state)
    if parked and (parked.server.name, parked.method, parked.name) == (server.name, request.method, name):
        _resume(parked, request)
        return True
    mark, _, inner = rest.partition(".")
    if not hmac.compare_digest(mark.encode(), _mark(kind, client.serial, server, request.method, name, inner).encode()):
        raise RpcError(
            revisions.INVALID_PARAMS, "That `requestState` is invalid, used up, expired or another caller's."
        )
    if kind == "sealed":
        request.params["requestState"] = inner
        return False
    answers = (read(request.params, "inputResponses", dict[str, Fields]) or {}).values()
    if not answers or any(read(answer, "action", str) != "accept" for answer in answers):
        raise Failure("needs_login", f"Server `{server.name}` needs the user to open a link first, and they declined.")
    del request.params["requestState"], request.params["inputResponses"]
    return False


def _resume(call: "Call", request: Request) -> None:
    call.unpark()
    call.request, call.session, request.work = request, request.session, call
    call.progress_token = request.meta.get("progressToken")
    if call.held:
        call.deliver(request, call.held)
        return
    for key, result in (read(request.params, "inputResponses", dict[str, Fields]) or {}).items():
        if question := (call.questions or {}).get(key):
            question.answer(Message("2.0", result=result))
    call.touch()
    if call.questions:
        _park(call, request)


def note_url_errors(call: "Call", instance: Instance, reply: Message) -> None:
    for elicitation in _required_elicitations(reply.error):
        _expect_completion(instance, elicitation, call.session)


def pass_on_error(call: "Call", request: Request, error: Fields) -> None:
    modern, method = call.persona.modern, "elicitation/create"
    required = [signed(call.server, method, each, modern=modern) for each in _required_elicitations(error)]
    if not modern:
        if required:
            error["data"] = {**(read(error, "data", Fields) or {}), "elicitations": required}
    elif required and "elicitation.url" in call.persona.features:
        asked = {f"url{number}": {"method": method, "params": each} for number, each in enumerate(required, 1)}
        request.reply(
            {"resultType": "input_required", "inputRequests": asked, "requestState": _sealed(call, "url", "")}
        )
        return
    elif read(error, "code", int) == revisions.URL_ELICITATION_REQUIRED:
        needed: Fields = {"requiredCapabilities": {"elicitation": {"url": {}}}}
        error |= {"code": revisions.MISSING_CAPABILITY, "data": needed}
    else:
        envelopes.fit_modern_error(error)
    request.end(Message("2.0", request.id, error=error))


def _required_elicitations(error: Fields | None) -> list[Fields]:
    if read(error, "code", int) != revisions.URL_ELICITATION_REQUIRED:
        return []
    return read(read(error, "data", Fields), "elicitations", list[Fields]) or []


def _expect_completion(instance: Instance, params: Fields | None, session: "Session") -> None:
    if elicitation_id := read(params, "elicitationId", str):
        instance.elicitations[elicitation_id] = session
        if len(instance.elicitations) > _MOST_ELICITATIONS:
            del instance.elicitations[next(iter(instance.elicitations))]


# A modern server asks.


def seal_state(call: "Call", result: Fields) -> None:
    """A shared server sees one principal, so it is the gateway that binds the state to its caller."""
    if (state := read(result, "requestState", str)) is not None:
        result["requestState"] = _sealed(call, "sealed", state)


def sign_questions(server: Server, result: Fields) -> None:
    if asked := read(result, "inputRequests", dict[str, Fields]):
        for each in asked.values():
            if (params := read(each, "params", Fields)) is not None:
                each["params"] = signed(server, read(each, "method", str) or "", params, modern=True)
        result["inputRequests"] = asked


def answer_for_legacy_client(call: "Call", instance: Instance, result: Fields) -> None:
    """Put each of the server's questions to the client, then retry with the answers."""
    request, session, answers = call.request, call.session, dict[str, Fields]()
    assert request is not None  # only a modern client's call is ever parked
    asked = {
        key: (read(each, "method", str) or "", read(each, "params", Fields))
        for key, each in (read(result, "inputRequests", dict[str, Fields]) or {}).items()
    }
    call.rounds += 1
    if objection := _objection(call, result, asked):
        call.end(Failure("outcome_unknown", objection))
        return

    def retry() -> None:
        if not call.is_over:
            state = {"requestState": result["requestState"]} if "requestState" in result else {}
            kept = {key: value for key, value in call.params.items() if key not in ("requestState", "inputResponses")}
            call.params = kept | state | ({"inputResponses": answers} if answers else {})
            call.send(instance)

    def on_answer(key: str, reply: Message) -> None:
        if reply.result is None:
            call.end(reply)
        else:
            answers[key] = reply.result
            if len(answers) == len(asked):
                retry()

    for key, (method, params) in asked.items():
        question = Question(
            method, signed(call.server, method, params, modern=False), functools.partial(on_answer, key)
        )
        if not call.is_over:
            question.join(call)
            question.put(session, request.channel)
    if not asked:
        asyncio.get_running_loop().call_later(_STATE_ONLY_RETRY_SECONDS, retry)


def _objection(call: "Call", result: Fields, asked: dict[str, tuple[str, Fields | None]]) -> str | None:
    if (kind := read(result, "resultType", str)) != "input_required":
        return f"it answered with a result of the type `{str(kind)[:40]}`, which this client cannot read"
    if call.rounds > limits.INPUT_ROUNDS or len(asked) > limits.QUESTIONS:
        return f"it still asks for input after {limits.INPUT_ROUNDS} rounds, or asks too much at once"
    needs = (lacking(call.session, call.persona, call.server, method, params) for method, params in asked.values())
    return next((f"it needs {feature}, which this client does not support" for feature in needs if feature), None)


def _sealed(call: "Call", kind: str, inner: str) -> str:
    return f"{kind}.{_mark(kind, call.client.serial, call.server, call.method, call.name, inner)}.{inner}"


def _mark(kind: str, client: int, server: Server, method: str, name: str, inner: str) -> str:
    return hmac.digest(_key, ascii((kind, client, server.name, method, name, inner)).encode(), "sha256").hex()
