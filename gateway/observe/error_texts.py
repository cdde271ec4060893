"""How the latest failed calls began their errors. A server's words may repeat the arguments, so they stay in memory."""

from collections import OrderedDict
from collections.abc import Sequence

from msgspec import json

from gateway.relay.record import CallRecord, details_of
from transports.protocol.messages import Fields, read

_MOST_CALLS = 1000
_MOST_CHARACTERS = 1000
_MASK_MARGIN = 8192  # a secret that straddles the cut is masked before the cut is made


class ErrorTexts:
    def __init__(self) -> None:
        self._by_id: OrderedDict[int, str] = OrderedDict()

    def add(self, first_id: int, records: Sequence[CallRecord]) -> None:
        """The ids are the call log's."""
        for call_id, record in enumerate(records, first_id):
            details = details_of(record)
            if details is None or details.error is None:
                continue
            text = details.mask(_text(details.error)[: _MOST_CHARACTERS + _MASK_MARGIN])
            self._by_id[call_id] = text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…"
            if len(self._by_id) > _MOST_CALLS:
                self._by_id.popitem(last=False)

    def get(self, call_id: int) -> str | None:
        return self._by_id.get(call_id)


def _text(error: Fields) -> str:
    """Of a failed result or of a JSON-RPC error."""
    blocks = read(error, "content", list[Fields]) or []
    texts = [read(error, "message", str), *(read(block, "text", str) for block in blocks)]
    details = error.get("data") if any(texts) else error.get("structuredContent")
    if details is not None and (encoded := json.encode(details)) != b"null":
        texts.append(encoded.decode())
    return "\n".join(filter(None, texts))
