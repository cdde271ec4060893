"""Reads what a client says of itself, in either era."""

import functools

from msgspec import DecodeError, json

from gateway.relay.tasks import terms
from mcpgw.errors import RpcError
from transports.protocol import revisions
from transports.protocol.client_info import GATEWAY, ClientInfo
from transports.protocol.messages import Fields, Json, read

_LONGEST_REMEMBERED = 4096
_MOST_BYTES = 2**20  # it is kept for as long as the client stays

# A client with no handshake, as the commands are. It is shown the full list, but can answer no request.
ANONYMOUS = ClientInfo(revisions.LATEST_LEGACY, {})


def from_initialize(params: Fields) -> ClientInfo:
    asked = read(params, "protocolVersion", str)
    capabilities = read(params, "capabilities", Json)
    if asked is None or capabilities is None:
        raise RpcError(revisions.INVALID_PARAMS, "`initialize` needs `protocolVersion` and `capabilities`.")
    _check_size(len(json.encode(params)))
    revision = asked if asked in revisions.LEGACY else revisions.LATEST_LEGACY
    return _client_info(revision, capabilities, read(params, "clientInfo", Json))


def from_meta(meta: Fields) -> ClientInfo:
    """Takes the envelope's keys out of `meta`."""
    revision = bytes(meta.pop(revisions.META_REVISION, b"null"))
    capabilities = bytes(meta.pop(revisions.META_CAPABILITIES, b"null"))
    implementation = bytes(meta.pop(revisions.META_CLIENT, b"null"))
    size = len(revision) + len(capabilities) + len(implementation)
    if size <= _LONGEST_REMEMBERED:
        return _remembered(revision, capabilities, implementation)
    _check_size(size)
    return _modern(revision, capabilities, implementation)


def _modern(revision: bytes, capabilities: bytes, implementation: bytes) -> ClientInfo:
    try:
        asked = json.decode(revision, type=str)
        declared = json.decode(capabilities, type=Json)
        described = json.decode(implementation, type=Json | None)
    except DecodeError:
        needed = f"{revisions.META_REVISION} and {revisions.META_CAPABILITIES}"
        raise RpcError(revisions.INVALID_PARAMS, f"The request's `_meta` needs {needed}.") from None
    if asked not in revisions.MODERN:
        data = {"supported": list(revisions.MODERN), "requested": asked}
        raise RpcError(revisions.UNSUPPORTED_REVISION, "Unsupported protocol version", data)
    return _client_info(asked, declared, described)


_remembered = functools.lru_cache(256)(_modern)


def _client_info(revision: str, capabilities: Json, implementation: Json | None) -> ClientInfo:
    if not (implementation and isinstance(implementation.get("name"), str) and "version" in implementation):
        implementation = GATEWAY
    has_tasks = terms.has_extension(capabilities) if revision in revisions.MODERN else "tasks" in capabilities
    return ClientInfo(revision, terms.without_tasks(capabilities), implementation, has_tasks)


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise RpcError(revisions.INVALID_PARAMS, "The client's capabilities and description are larger than 1 MiB.")
