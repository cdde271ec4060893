"""Which of many patterns have enough of a name's letters, in any order, to be a typo of it.

Each pattern has one byte of a large integer, so that one addition counts a letter for all of them.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from registry.tools import refs, similarity

_ENOUGH = 0x80  # each count starts below it by as many letters as its pattern needs
_MOST_COUNTED = _ENOUGH - 1  # of a pattern's letters, so that no count leaves its byte. The others are taken as shared


class _Shape(NamedTuple):
    length: int
    is_prefix: bool  # it is compared with starts of the name that are up to one letter shorter or longer

    def start(self, name_length: int) -> int:
        shortest = min(name_length, self.length - 1) if self.is_prefix else name_length
        needed = math.ceil(refs.TYPO_SIMILARITY * (self.length + shortest) / 2 - similarity.ROUNDING)
        needed -= max(self.length - _MOST_COUNTED, 0)
        return _ENOUGH - min(max(needed, 0), _ENOUGH)


class Lookalikes:
    def __init__(self, patterns: Iterable[str]) -> None:
        groups = defaultdict(list)
        for pattern in patterns:
            stem = pattern.removesuffix("*")
            if not refs.is_glob(stem) and (typed := refs.crewai_spelling(stem)):
                groups[_Shape(len(typed), stem != pattern)].append((typed, pattern))
        members = [member for group in groups.values() for member in group]
        self._patterns = [pattern for _, pattern in members]
        self._sizes = {shape: len(group) for shape, group in groups.items()}
        self._having = _having([typed for typed, _ in members])
        self._enough = int.from_bytes(bytes([_ENOUGH]) * len(members))
        self._longest_prefix = max((shape.length for shape in groups if shape.is_prefix), default=-1)
        self._starts: dict[int, int] = {}  # by the length of a name
        self._reaching: dict[int, int] = {}  # by a place in a name

    def of(self, spelling: str) -> Iterator[str]:
        """It may give some more, and never gives fewer."""
        if not self._patterns:
            return
        counts = self._start(len(spelling))
        repeats: dict[str, int] = {}
        for place, letter in enumerate(spelling):
            repeat = repeats[letter] = repeats.get(letter, 0) + 1
            if having := self._having.get((letter, repeat)):
                counts += having & self._reach(place) if self._longest_prefix >= 0 else having
        if enough := counts & self._enough:
            flags = enough.to_bytes(len(self._patterns))
            place = -1
            while (place := flags.find(_ENOUGH, place + 1)) >= 0:
                yield self._patterns[place]

    def _start(self, length: int) -> int:
        if length not in self._starts:
            self._starts[length] = self._spread(shape.start(length) for shape in self._sizes)
        return self._starts[length]

    def _reach(self, place: int) -> int:
        """The patterns that are compared with the letter at this place."""
        place = min(place, self._longest_prefix + 1)
        if place not in self._reaching:
            self._reaching[place] = self._spread(not each.is_prefix or place <= each.length for each in self._sizes)
        return self._reaching[place]

    def _spread(self, by_shape: Iterable[int]) -> int:
        runs = (bytes([value]) * size for value, size in zip(by_shape, self._sizes.values(), strict=True))
        return int.from_bytes(b"".join(runs))


def _having(texts: list[str]) -> dict[tuple[str, int], int]:
    """For a letter and a number, the texts that have it so many times or more."""
    rows: defaultdict[tuple[str, int], bytearray] = defaultdict(lambda: bytearray(len(texts)))
    for place, text in enumerate(texts):
        for letter, count in Counter(text[:_MOST_COUNTED]).items():
            for repeat in range(1, count + 1):
                rows[letter, repeat][place] = 1
    return {key: int.from_bytes(row) for key, row in rows.items()}
