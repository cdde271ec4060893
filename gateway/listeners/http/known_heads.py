"""The heads that have come before, on any connection. A client repeats its head but for the length, and to parse it
again would be a sixth of a call's work.

Nothing is parsed here. A read is known only if it equals one that the parser took for one whole request, but for
its body and for the number that gives that body's length.
"""

from gateway.listeners.http.head import Head

_MOST_HEADS = 512  # each session has one, and a modern client one for each tool
_MOST_HEAD_BYTES = 4096
# Clients differ in the case of the letter before it.
_LENGTH = b"ength: %d"
_BEFORE_LENGTH = b"\r\ncontent-l"


class KnownHeads:
    def __init__(self) -> None:
        self._by_rest: dict[tuple[bytes, bytes], Head] = {}

    def find(self, data: bytes) -> tuple[Head | None, bytes]:
        """The head, if it is known, and the body."""
        head, _, body = data.partition(b"\r\n\r\n")
        before, length, after = head.partition(_LENGTH % len(body))
        return self._by_rest.get((before, after)) if length and body else None, body

    def add(self, data: bytes, head: Head, parsed_body: bytes) -> None:
        """The parser has read `data` as this request and nothing else."""
        text, _, body = data.partition(b"\r\n\r\n")
        before, _, after = text.partition(_LENGTH % len(body))
        is_the_length = before[-len(_BEFORE_LENGTH) :].lower() == _BEFORE_LENGTH
        if is_the_length and body == parsed_body and len(text) <= _MOST_HEAD_BYTES:
            if len(self._by_rest) >= _MOST_HEADS:
                self._by_rest.clear()
            self._by_rest[before, after] = head
