"""What the call log and the metrics are told when a call has ended."""

from collections.abc import Callable
from time import monotonic, time
from typing import TYPE_CHECKING, Any

from msgspec import Raw, Struct
from msgspec.structs import astuple

from gateway.relay import routing
from gateway.relay.outcome import Cancelled, Outcome, OwnResult, ServerFailure
from gateway.relay.route import LOCAL, Refusal
from gateway.relay.ruling import Stopped
from gateway.relay.shown import ToolChanged
from gateway.servers.server import Server
from transports.protocol.failure import Failure
from transports.protocol.messages import Fields, Message, is_error, read

if TYPE_CHECKING:
    from gateway.relay.call import Call

UNKNOWN = "(unknown)"  # stands for the server of a call that was refused before its name could be read
_LONGEST_NAME = 200


class CallRecord(Struct, array_like=True, gc=False):
    """All there is to tell of most calls. The log stores it as it is, by position."""

    time: float  # of its start, in seconds since the epoch
    seconds: float
    client: str
    profile: str | None
    server: str
    method: str
    name: str  # the server's own name for the tool or prompt, or a resource's URI
    request_bytes: int
    result_bytes: int
    outcome: str  # ok, tool_error, rpc_error, cancelled, or the code of the gateway's failure


class FullRecord(CallRecord):
    """The rest of what the log stores. A new field goes last, and has a default."""

    reason: str | None = None
    trace_id: str | None = None
    arguments: str | None = None  # JSON, unless it was cut
    result: str | None = None
    rule: str | None = None  # the one that stopped the call, or asked for its approval
    approver: str | None = None  # who approved or rejected it
    user: str | None = None  # their id


class Details(Struct, gc=False):
    """What only some calls have, as it is before it is masked and cut."""

    mask: Callable[[str], str]  # for its texts, before they are stored
    reason: str | None  # in the gateway's words, since a server's may repeat the arguments
    traceparent: str | None = None
    error: Any = None  # the fields of a failed result or a JSON-RPC error, which are never stored
    # Only for a server with `log_payloads`; both may hold msgspec.Raw.
    arguments: Any = None
    result: Any = None


class DetailedRecord(FullRecord, kw_only=True):
    details: Details


def of(call: "Call", outcome: Outcome) -> CallRecord | None:
    """None for a request that was malformed or named nothing, and so was no call.

    This is on the path of every call, so one that simply succeeded calls as little else as it can.
    """
    payload = outcome.result if type(outcome) is Message else None
    if (
        payload is None
        or call.tool is None
        or ("isError" in payload and is_error(payload))
        or call.ruling.rule
        or "traceparent" in call.meta
        or call.server.logs_payloads
    ):
        if call.route is None and not isinstance(outcome, Failure | Refusal | Cancelled):
            return None
        server_name, name, code, payload, details = _examine(call, outcome)
    else:
        server_name = call.server.name
        name = call.tool.name
        code = "ok"
        details = None
    result_bytes = 0
    for value in payload.values():
        if type(value) is Raw:
            result_bytes += len(value)
    arguments = call.params.get("arguments")
    caller = call.session.caller
    seconds = monotonic() - call.began
    record = CallRecord(
        time() - seconds,
        seconds,
        call.client.label,
        caller.profile,
        server_name,
        call.method,
        name,
        len(arguments) if type(arguments) is Raw else 0,
        result_bytes,
        code,
    )
    user = caller.context.user
    if details is None and user is None:
        return record
    full = FullRecord(*astuple(record)) if details is None else DetailedRecord(*astuple(record), details=details)
    full.user = user.id if user else None
    if call.ruling.rule:
        full.rule = call.ruling.rule
        full.approver = call.ruling.approver
    return full


def size_of(value: Any) -> int:
    return len(value) if type(value) is Raw else 0


def details_of(record: CallRecord) -> Details | None:
    return record.details if isinstance(record, DetailedRecord) else None


def _examine(call: "Call", outcome: Outcome) -> tuple[str, str, str, Fields, Details]:
    """Its server's name, its own, its code, its payload and its details."""
    route, scope = call.route, call.session.scope
    if route is None:
        server, name = _intended(call)
        server_name = server.name if server else UNKNOWN
    else:
        server = route.target if isinstance(route.target, Server) else None
        name = route.name
        server_name = server.name if server else LOCAL
    mask = scope.resolved[server].file_mask if server else scope.config.mask
    if route is None or route.tool is None:
        # A URI may hold a credential.
        name = mask(name.partition("?")[0])
    code, reason, payload = _summary(outcome)
    details = Details(mask, reason, read(call.meta, "traceparent", str))
    if code != "ok":
        details.error = payload
    if server and server.logs_payloads:
        details.arguments = call.ruling.shown or call.params.get("arguments")
        details.result = dict(payload) if payload else None
    return server_name, name, code, payload or {}, details


def _summary(outcome: Outcome) -> tuple[str, str | None, Fields | None]:
    """Its code, its reason and its payload."""
    if isinstance(outcome, Message):
        if outcome.result is None:
            return "rpc_error", f"JSON-RPC error {read(outcome.error, 'code', int)}", outcome.error
        return "tool_error" if is_error(outcome.result) else "ok", None, outcome.result
    if isinstance(outcome, OwnResult):
        return "tool_error" if outcome.result.get("isError") else "ok", None, outcome.result
    if isinstance(outcome, Cancelled):
        return "cancelled", None, None
    if isinstance(outcome, ServerFailure):
        outcome = outcome.failure
    if isinstance(outcome, ToolChanged):
        return outcome.code, "its parameters are not those that the client was shown", None
    if isinstance(outcome, Stopped):
        return outcome.code, outcome.summary, None
    if isinstance(outcome, Failure):
        return outcome.code, outcome.message, None
    return "rpc_error", str(outcome), None


def _intended(call: "Call") -> tuple[Server | None, str]:
    """The server and the tool that a call without a route has named."""
    name = read(call.params, "name", str) or ""
    for server, wanted in routing.claimants(call.session.scope, name).items():
        return server, wanted[:_LONGEST_NAME]
    return None, ""
