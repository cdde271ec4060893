"""What observers are told when a relayed request has ended."""

from typing import Any

from msgspec import Struct


class CallRecord(Struct, gc=False):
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
    reason: str | None = None  # in the gateway's words, since a server's may repeat the arguments
    traceparent: str | None = None
    # Only for a server with `log_payloads`; both may hold msgspec.Raw.
    arguments: Any = None
    result: Any = None
