"""A call as the log keeps it."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import DecodeError, Struct, json
from msgspec.structs import astuple

from gateway.relay.record import CallRecord, Details, LongRecord

MOST_PAYLOAD_CHARACTERS = 16_384
_MOST_TEXT_CHARACTERS = 1000
_MASK_MARGIN = 8192  # a secret that straddles the cut is masked before the cut is made
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-")
_URI_CREDENTIALS = re.compile(r"(?<=://)[^/@]*@|[?#].*", re.DOTALL)


class Logged(Struct, array_like=True, gc=False):
    """Stored by position, so a new field goes last and has a default. The first are those of a `CallRecord`."""

    time: float
    seconds: float
    client: str
    profile: str | None
    server: str
    method: str
    name: str
    request_bytes: int
    result_bytes: int
    outcome: str
    reason: str | None = None
    trace_id: str | None = None
    arguments: str | None = None  # JSON, unless it was cut
    result: str | None = None
    rule: str | None = None
    approver: str | None = None
    user: str | None = None  # their id

    def report(self, call_id: int) -> dict[str, Any]:
        report = {
            "id": call_id,
            "time": datetime.fromtimestamp(self.time, UTC).isoformat(timespec="milliseconds"),
            "client": self.client,
            "profile": self.profile,
            "ref": ref(self.server, self.name),
            "method": self.method,
            "duration_ms": round(1000 * self.seconds, 3),
            "request_bytes": self.request_bytes,
            "result_bytes": self.result_bytes,
            "outcome": self.outcome,
            "reason": self.reason,
            "trace_id": self.trace_id,
            "rule": self.rule,
            "approver": self.approver,
        }
        payloads = {"arguments": self.arguments, "result": self.result}
        return report | {key: _decoded(text) for key, text in payloads.items() if text is not None}


_SHARED_FIELDS = len(CallRecord.__struct_fields__)
_encode = json.Encoder().encode
_decode = json.Decoder(list[Logged]).decode


def ref(server: str, name: str) -> str:
    return f"{server}#{name}" if name else server


def decode(batch: bytes) -> list[Logged]:
    try:
        return _decode(batch)
    except (DecodeError, UnicodeDecodeError):
        # SQLite does not notice damage inside a value.
        return []


def encode(records: Sequence[CallRecord]) -> bytes:
    return _encode([_row(record) if type(record) is LongRecord else record for record in records])


def _row(record: LongRecord) -> Logged:
    logged = Logged(*astuple(record)[:_SHARED_FIELDS])
    logged.user = record.user
    if record.details:
        _add_details(logged, record.details)
    return logged


def _add_details(logged: Logged, details: Details) -> None:
    mask = details.mask
    logged.rule = details.rule
    logged.approver = details.approver
    if logged.method != "tools/call":
        logged.name = mask(_URI_CREDENTIALS.sub("", logged.name[:_MOST_TEXT_CHARACTERS]))
    if details.reason:
        logged.reason = mask(details.reason)[:_MOST_TEXT_CHARACTERS]
    if found := _TRACEPARENT.match(details.traceparent or ""):
        logged.trace_id = found[1]
    logged.arguments = _payload(details.arguments, mask)
    logged.result = _payload(details.result, mask)


def _payload(value: Any, mask: Callable[[str], str]) -> str | None:
    if value is None:
        return None
    text = mask(_encode(value)[: 4 * MOST_PAYLOAD_CHARACTERS + _MASK_MARGIN].decode(errors="ignore"))
    return text if len(text) <= MOST_PAYLOAD_CHARACTERS else text[:MOST_PAYLOAD_CHARACTERS] + "…"


def _decoded(text: str) -> Any:
    try:
        return json.decode(text)
    except (ValueError, RecursionError):
        return text
