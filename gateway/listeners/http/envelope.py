"""The checks on a modern POST: its `_meta` is complete, and its routing headers say what its body says."""

from typing import Any

from msgspec import UNSET, Raw, Struct, field, json

from gateway.listeners.http.refusal import Refusal
from gateway.listeners.http.request import Request
from transports.http.routing_headers import PLAIN_VALUE, TARGET_KEY, mirrors_arguments, require_header_rules
from transports.protocol import revisions
from transports.protocol.messages import Json, Message, read, request_id_of


class _Meta(Struct):
    revision: Any = field(name=revisions.META_REVISION, default=UNSET)
    capabilities: Any = field(name=revisions.META_CAPABILITIES, default=UNSET)


def claims_modern(message: Message) -> bool:
    meta = read(message.params, "_meta", _Meta)
    return meta is not None and meta.revision is not UNSET


def check_envelope(request: Request, message: Message) -> None:
    meta = read(message.params, "_meta", _Meta)
    revision = request.head.revision
    if meta is None or meta.revision is UNSET:
        check_revision(revision, message)  # a legacy client with a bad header, perhaps
    if meta is None or meta.revision is UNSET or not isinstance(meta.capabilities, dict):
        text = f"params._meta must hold {revisions.META_REVISION}, and {revisions.META_CAPABILITIES} as an object."
        raise Refusal(400, text, code=revisions.INVALID_PARAMS, request_id=request_id_of(message))
    if revision is None or revision != meta.revision:
        raise _mismatch(message, "MCP-Protocol-Version is missing, or is not the version in params._meta.")
    if request.head.header(b"mcp-method") != message.method:
        raise _mismatch(message, "Mcp-Method is missing, or is not the request's method.")
    check_revision(revision, message)


def check_revision(revision: str | None, message: Message | None) -> None:
    if revision not in revisions.MODERN:
        raise Refusal(
            400,
            "Unsupported protocol version",
            code=revisions.UNSUPPORTED_REVISION,
            request_id=request_id_of(message) if message else None,
            data={"supported": revisions.MODERN, "requested": revision},
        )


def target_of(message: Message) -> str | None:
    """What Mcp-Name must repeat."""
    key = TARGET_KEY.get(message.method or "")
    return read(message.params, key, str) if key else None


def check_target(request: Request, message: Message, target: str, tool: Raw | None) -> None:
    """Raises RulesNotLoaded."""
    named = request.head.header(b"mcp-name")
    if named == target and PLAIN_VALUE.fullmatch(target) and not mirrors_arguments(tool):
        return
    require_header_rules()
    from mcp.shared import inbound

    if not (named or "").isascii() or inbound.decode_header_value(named) != target:
        raise _mismatch(message, "Mcp-Name is missing, or is not the name or the URI in the request.")
    if tool is not None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in request.head.headers.items()}
        if not all(value.isascii() for name, value in headers.items() if name.startswith("mcp-param-")):
            raise _mismatch(message, "An Mcp-Param header is not ASCII. Send its value in the base64 form.")
        arguments = read(message.params, "arguments", Json) or {}
        if rejection := inbound.validate_mcp_param_headers(json.decode(tool).get("inputSchema"), arguments, headers):
            raise _mismatch(message, rejection.message)


def _mismatch(message: Message, text: str) -> Refusal:
    return Refusal(400, f"Header mismatch: {text}", code=revisions.HEADER_MISMATCH, request_id=request_id_of(message))
