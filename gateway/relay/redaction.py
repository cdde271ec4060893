"""Masks credentials in what a server says about its own trouble: errors, failed results and log messages."""

from typing import TYPE_CHECKING, Any

from msgspec import Raw, json

from mcpgw.errors import RpcError
from registry.secrets.masking import MASK, Masker
from transports.protocol.messages import Fields, read
from transports.protocol.revisions import INVALID_PARAMS
from transports.protocol.tasks import Breaks

if TYPE_CHECKING:
    from gateway.relay.request import Request


def redact(fields: Fields, mask: Masker, mark: str = MASK) -> None:
    """A field with nothing to hide stays the bytes that it came as."""
    if mask.is_empty:
        return
    for key, value in fields.items():
        if type(value) is Raw and _may_hold_one(bytes(value).decode(), mask):
            decoded = json.decode(value)
            masked = _masked(decoded, mask, mark)
            if masked != decoded:
                fields[key] = Raw(json.encode(masked))


async def mask_params(request: "Request") -> Fields:
    """`mcpgw/mask`, for a client that writes what it was told to a file."""
    scope, breaks = request.session.scope, Breaks()
    mark = read(request.params, "wildcard", str) or MASK
    if len(mark) > len(MASK):
        raise RpcError(INVALID_PARAMS, f"`wildcard` may have {len(MASK)} characters at most.")
    for server in {*scope.servers(), *scope.inline.values()}:
        redact(request.params, scope.resolved[server].file_mask, mark)
        await breaks.take()
    return request.params


def _may_hold_one(text: str, mask: Masker) -> bool:
    # Each JSON writer escapes in its own way.
    return "\\" in text or mask(text) != text


def _masked(value: Any, mask: Masker, mark: str) -> Any:
    if isinstance(value, str):
        return mask(value, mark)
    if isinstance(value, list):
        return [_masked(item, mask, mark) for item in value]
    if isinstance(value, dict):
        return {mask(key, mark): _masked(item, mask, mark) for key, item in value.items()}
    return value
