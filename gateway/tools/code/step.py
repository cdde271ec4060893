"""One call of a script. It takes the path of any call, as a request that only its script hears the end of."""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum

from msgspec import Raw, structs

from gateway.relay import dispatch, methods
from gateway.relay.call import Call
from gateway.relay.questions import from_modern
from gateway.relay.request import Request
from gateway.relay.scope import Scope
from gateway.servers.server import Server
from gateway.tools.worker import wire
from transports.protocol.messages import Fields, Message, is_error, read

SHOWN_BYTES = 100  # of its arguments, in a report
_NOT_SENT = ("denied", "needs_approval", "rate_limited", "tool_changed", "unavailable", "busy", "needs_login")


class State(Enum):
    WAITING = "was not sent"
    UNDER_WAY = "was cancelled, but may have run"
    NEEDS_APPROVAL = "waits for approval, and was not sent"
    NEEDS_INPUT = "waits for the user's input"
    RAN = "ran"
    FAILED = "gave an error"
    REFUSED = "was refused, and not sent"
    UNKNOWN = "failed, but may have run"


class _StepRequest(Request):
    is_for_a_model = False

    def __init__(self, outer: Request, params: Fields, step: "Step") -> None:
        super().__init__(outer.session, outer.id, Message("2.0", outer.id, "tools/call", params), step)
        info = outer.client_info
        # The gateway follows a server's task to its end.
        self.client_info = replace(info, has_tasks=False) if info.has_tasks else info
        self.log_level = outer.log_level
        self.meta = outer.meta | {"progressToken": 0}
        self.failure: Fields = {}
        self._step = step

    def failure_reply(self, code: str, text: str, **details: object) -> Message:
        self.failure = {"code": code, **details}
        return super().failure_reply(code, text, **details)

    def end(self, reply: Message | None) -> None:
        self._step.ended(self, reply)


class Step:
    """It is also the channel of its call."""

    def __init__(
        self, asked: wire.Call, on_message: Callable[[Message], None], on_end: Callable[["Step"], None]
    ) -> None:
        self.asked = asked
        self.state = State.WAITING
        self.reply = Message("2.0")
        # If the gateway has failed it. Not read from the result, where a server that has run it can put the same mark.
        self.failure: Fields = {}
        self.call: Call | None = None
        self.source: tuple[Scope, Server, str] | None = None  # the tool that has answered it
        self.notice: str | None = None  # that its server has lost its state
        self._request: Request | None = None
        self._on_message = on_message
        self._on_end = on_end

    @property
    def is_unfinished(self) -> bool:
        return self.state in (State.WAITING, State.UNDER_WAY, State.NEEDS_APPROVAL, State.NEEDS_INPUT)

    @property
    def was_sent(self) -> bool:
        return self.state not in (State.WAITING, State.NEEDS_APPROVAL, State.REFUSED)

    @property
    def waits_for_a_person(self) -> bool:
        call = self.call
        if call is None or self.state is not State.UNDER_WAY:
            return False
        return bool(call.questions) or (call.ruling.waits_until is not None and call.instance is None)

    def begin(self, outer: Request, answers: object = None) -> None:
        """Also again, after it was stopped for an approval or has asked for input."""
        params: Fields = {"name": self.asked.name, "arguments": Raw(self.asked.arguments)}
        if self.state is State.NEEDS_INPUT:
            asked = self.reply.result or {}
            params |= {"requestState": asked["requestState"]} if "requestState" in asked else {}
            params |= {"inputResponses": answers} if answers else {}
        self.state = State.UNDER_WAY
        self._request = request = _StepRequest(outer, params, self)
        try:
            dispatch.call_tool(request)
        except Exception as error:
            methods.refuse(request, error)
        if self._request is request and isinstance(request.work, Call):
            self.call = request.work

    def release(self) -> None:
        """Once its script has the result. It keeps only what a report needs."""
        call = self.call
        if call and call.route and self.state is State.RAN:
            self.source = call.session.scope, call.server, call.route.name
        notice = read(read(self.reply.result, "_meta", Fields), "mcpgw/notice", Fields)
        self.notice = read(notice, "message", str)
        self.asked = structs.replace(self.asked, arguments=self.asked.arguments[: SHOWN_BYTES + 1])
        self.reply = Message("2.0")
        self.failure = {}
        self.call = None

    def cancel(self) -> None:
        self._request = None
        if self.call:
            self.call.cancel("its script has ended")

    def ended(self, request: _StepRequest, reply: Message | None) -> None:
        if request is not self._request:
            return
        self._request = None
        if isinstance(request.work, Call):
            self.call = request.work
        self.reply = reply or request.failure_reply("outcome_unknown", "The call was cancelled, but may have run.")
        self.failure = request.failure
        self.state = self._judge()
        self._on_end(self)

    def send(self, message: Message) -> None:
        self._on_message(message)

    def dropped(self) -> None:
        pass

    def _judge(self) -> State:
        result = self.reply.result
        if result is None:
            return State.FAILED if self.call and self.call.route else State.REFUSED
        if not from_modern.is_complete(result):
            return State.NEEDS_INPUT
        code = read(self.failure, "code", str)
        if code == "needs_approval":
            return State.NEEDS_APPROVAL
        if code:
            return State.REFUSED if code in _NOT_SENT else State.UNKNOWN
        return State.FAILED if is_error(result) else State.RAN
