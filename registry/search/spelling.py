"""What a word that no tool has may have been meant as."""

import bisect
import difflib
import string
from collections.abc import Iterable

_SHORTEST_PREFIX = 3
_SHORTEST_TYPO = 4
_SHORTEST_DOUBLE_TYPO = 7
_LONGEST_WORD = 32
_MOST_GUESSES = 4


class Speller:
    def __init__(self, words: Iterable[str]) -> None:
        self._known = set(words)
        self._sorted = sorted(self._known)

    def guesses(self, word: str) -> list[str]:
        if not (word.isalpha() and _SHORTEST_PREFIX <= len(word) <= _LONGEST_WORD):
            return []
        completions = sorted(self._starting(word), key=len)[:_MOST_GUESSES]
        return [*self._one_slip(word), *completions] or self._two_slips(word) or self._two_words(word)

    def _one_slip(self, word: str) -> list[str]:
        if len(word) < _SHORTEST_TYPO:
            return []
        cuts = [(word[:cut], word[cut:]) for cut in range(len(word) + 1)]
        # A swap explains a word best and a wrong letter worst: most short words are one letter from another.
        swapped = [head + tail[1] + tail[0] + tail[2:] for head, tail in cuts[:-2]]
        resized = [head + tail[1:] for head, tail in cuts] + [
            head + letter + tail for head, tail in cuts for letter in string.ascii_lowercase
        ]
        replaced = (head + letter + tail[1:] for head, tail in cuts for letter in string.ascii_lowercase)
        known = self._known.intersection
        return sorted(known(swapped) or known(resized) or known(replaced))[:_MOST_GUESSES]

    def _two_slips(self, word: str) -> list[str]:
        if len(word) < (_SHORTEST_DOUBLE_TYPO if word.isascii() else _SHORTEST_TYPO):
            return []
        letters = set(word)
        near = [
            other
            for other in self._starting(word[:2])
            if abs(len(other) - len(word)) <= 2 and len(letters ^ set(other)) <= 3
        ]
        return difflib.get_close_matches(word, near, 1, 0.8)

    def _two_words(self, word: str) -> list[str]:
        for cut in range(_SHORTEST_PREFIX, len(word) - _SHORTEST_PREFIX + 1):
            if word[:cut] in self._known and word[cut:] in self._known:
                return [word[:cut], word[cut:]]
        return []

    def _starting(self, prefix: str) -> list[str]:
        start, end = (bisect.bisect_left(self._sorted, bound) for bound in (prefix, prefix + "\U0010ffff"))
        return self._sorted[start:end]
