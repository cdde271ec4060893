"""Cut a stream of bytes into messages, in bounded memory, however it is chunked."""

import re
import time
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import cached_property

from transports.protocol.messages import CR, EDGE, LF, Data

_FLOOD_SECONDS = 0.02
_FLOOD_LINES = 1000
_REST_FACTOR = 4
_PLAIN_EVENT = re.compile(rb"(?:event: message\r?\n)?data: ([^\r\n]++)\r?\n\r?\n")
_SHORT_EVENT_BYTES = 4096  # past this, the pattern is slower than a split


def feed_fairly(feed: Callable[[bytes], None], chunk: bytes) -> float:
    """Feed a chunk, and give the seconds to leave its source unread, so that a flood cannot take over the loop."""
    if len(chunk) <= _FLOOD_LINES:
        feed(chunk)
        return 0
    began = time.perf_counter()
    feed(chunk)
    spent = time.perf_counter() - began
    return _REST_FACTOR * spent if spent > _FLOOD_SECONDS and chunk.count(b"\n") > _FLOOD_LINES else 0


class Bounded:
    """Collects one message. Past the limit it keeps only the two ends, where the message's id stands."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self._kept = bytearray()

    def add(self, data: Data | memoryview) -> None:
        self.size += len(data)
        self._kept += data
        if self.size > self.limit:
            del self._kept[EDGE:-EDGE]

    def take(self) -> tuple[bytearray, bool]:
        """What was collected, and whether it is whole."""
        taken = self._kept, self.size <= self.limit
        self._kept, self.size = bytearray(), 0
        return taken


class Lines:
    def __init__(self, limit: int, on_line: Callable[[Data], None], on_oversized: Callable[[Data], None]) -> None:
        self._partial = Bounded(limit)
        self._on_line = on_line
        self._on_oversized = on_oversized

    def feed(self, data: bytes) -> None:
        partial = self._partial
        if not partial.size and data.find(LF) + 1 == len(data) and 0 < len(data) <= partial.limit:
            # Nearly every chunk is one whole message.
            self._on_line(data[:-1])
            return
        # The search is many times faster than the split, and most chunks of a large message end no line.
        *lines, rest = data.split(b"\n") if LF in data else (data,)
        for line in lines:
            if partial.size or len(line) > partial.limit:
                partial.add(line)
                self.flush()
            else:
                self._on_line(line)
        if rest:
            partial.add(rest)

    def flush(self) -> None:
        if self._partial.size:
            line, whole = self._partial.take()
            (self._on_line if whole else self._on_oversized)(line)


class Events:
    """Server-sent events. `on_event` gets the event's name, its data, and whether that is whole."""

    _FIELD_ROOM = len(BOM_UTF8 + b"data: ")
    _name = "message"
    _id: str | None = None
    _has_data = False
    _after_cr = False
    _at_start = True

    def __init__(self, limit: int, on_event: Callable[[str, Data, bool], None]) -> None:
        self.last_id: str | None = None
        self.retry_seconds: float | None = None
        self._limit = limit
        self._on_event = on_event
        self._is_plain = True  # each chunk so far was one whole event, as is the only one of most responses

    @cached_property
    def _lines(self) -> Lines:
        return Lines(max(self._limit, EDGE) + self._FIELD_ROOM, self._line, self._cut_line)

    @cached_property
    def _data(self) -> Bounded:
        return Bounded(self._limit)

    def feed(self, data: bytes) -> None:
        if not data:
            return
        if self._is_plain and len(data) <= _SHORT_EVENT_BYTES:
            found = _PLAIN_EVENT.fullmatch(data)
            if found and len(data) <= self._limit:
                self._at_start = False
                self._on_event("message", found[1], True)
                return
        self._is_plain = False
        skip, self._after_cr = self._after_cr and data.startswith(b"\n"), data.endswith(b"\r")
        data = data[skip:]
        self._lines.feed(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if CR in data else data)

    def _line(self, line: Data) -> None:
        if not (line := self._without_bom(line)):
            self._dispatch()
            return
        field, _, start = bytes(line[:16]).partition(b":")
        value = memoryview(line)[len(field) + 1 + start.startswith(b" ") :]
        match field:
            case b"data":
                if self._has_data:
                    self._data.add(b"\n")
                self._data.add(value)
                self._has_data = True
            case b"event":
                self._name = str(value, "utf-8", "replace") or "message"
            case b"id" if b"\0" not in line:
                self._id = str(value, "utf-8", "replace")
            case b"retry" if len(value) < 10 and bytes(value).isdigit():
                self.retry_seconds = int(bytes(value)) / 1000

    def _cut_line(self, ends: Data) -> None:
        if (ends := self._without_bom(ends)).startswith(b"data:"):
            self._line(ends)
            self._data.size = self._data.limit + 1

    def _without_bom(self, line: Data) -> Data:
        if not self._at_start:
            return line
        self._at_start = False
        return line.removeprefix(BOM_UTF8)

    def _dispatch(self) -> None:
        # An id counts only once its event is complete: resuming after half an event would lose it.
        if self._id is not None:
            self.last_id = self._id or None
        name, self._name, self._has_data = self._name, "message", False
        if self._data.size:
            self._on_event(name, *self._data.take())
