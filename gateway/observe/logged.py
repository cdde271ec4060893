"""A call as the log keeps it."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import DecodeError, json
from msgspec.structs import astuple

from gateway.relay.record import CallRecord, DetailedRecord, FullRecord

MOST_PAYLOAD_CHARACTERS = 16_384
_MOST_TEXT_CHARACTERS = 1000
_MASK_MARGIN = 8192  # a secret that straddles the cut is masked before the cut is made
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-")
_URI_CREDENTIALS = re.compile(r"(?<=://)[^/@]*@|[?#].*", re.DOTALL)


class Logged(FullRecord):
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
    return _encode([_masked(record) if type(record) is DetailedRecord else record for record in records])


def _masked(record: DetailedRecord) -> Logged:
    *fields, details = astuple(record)
    logged = Logged(*fields)
    mask = details.mask
    if logged.method != "tools/call":
        logged.name = mask(_URI_CREDENTIALS.sub("", logged.name[:_MOST_TEXT_CHARACTERS]))
    if details.reason:
        logged.reason = mask(details.reason)[:_MOST_TEXT_CHARACTERS]
    if found := _TRACEPARENT.match(details.traceparent or ""):
        logged.trace_id = found[1]
    logged.arguments = _payload(details.arguments, mask)
    logged.result = _payload(details.result, mask)
    return logged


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
