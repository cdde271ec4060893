"""BM25F inside one view. Word counts, lengths and spellings all come from the view's own tools."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from registry.search.documents import Shelf
from registry.search.postings import Postings
from registry.search.spelling import Speller
from registry.search.text import FUNCTION_WORDS, words

_SERVER_WEIGHT, _NAME_WEIGHT, _DESCRIPTION_WEIGHT, _PARAMETERS_WEIGHT = 2.0, 4.0, 1.0, 0.3
_SATURATION = 2.0  # BM25's k1
_LENGTH_EFFECT = 0.75  # BM25's b
_WHOLE_NAME_BONUS = 0.3
_GUESS_WEIGHT = 0.5
_MOST_WORDS = 256
_MOST_GUESSED_WORDS = 16
_MOST_CACHED_SCORES = 200_000


class _Term(NamedTuple):
    scores: dict[int, float]  # by place in the view
    in_names: Counter[int]


class Matches(NamedTuple):
    scores: dict[int, float]  # of the best tools, by place in the view
    corrections: list[str]


class View:
    def __init__(self, shelves: Sequence[Shelf], postings: Postings) -> None:
        self.shelves = shelves
        self.tools = [tool for shelf in shelves for tool in shelf.tools.values()]
        self._documents = [document for shelf in shelves for document in shelf.documents]
        self._places = {document.row: place for place, document in enumerate(self._documents)}
        self._postings = postings
        self._weights = (
            [_SERVER_WEIGHT] * len(self.tools),
            [_NAME_WEIGHT] * len(self.tools),
            _by_length(_DESCRIPTION_WEIGHT, [each.description_length for each in self._documents]),
            _by_length(_PARAMETERS_WEIGHT, [each.parameters_length for each in self._documents]),
        )
        self._terms: dict[str, _Term] = {}
        self._cached_scores = 0

    def match(self, query: str, count: int) -> Matches:
        typed = list(dict.fromkeys(words(query)))
        typed = ([word for word in typed if word not in FUNCTION_WORDS] or typed)[:_MOST_WORDS]
        stems = self._postings.stems(typed)
        terms = {stem: self._term(stem) for stem in stems}
        unknown = [word for word, stem in zip(typed, stems, strict=True) if not terms[stem].scores]
        guesses = [guess for word in unknown[:_MOST_GUESSED_WORDS] for guess in self._speller.guesses(word)]
        guesses = [guess for guess in guesses if guess not in FUNCTION_WORDS]
        for stem in self._postings.stems(guesses) if guesses else ():
            if stem not in terms:
                scores, in_names = self._term(stem)
                terms[stem] = _Term({place: _GUESS_WEIGHT * score for place, score in scores.items()}, in_names)
        return Matches(self._best(list(terms.values()), count), guesses)

    def _best(self, terms: list[_Term], count: int) -> dict[int, float]:
        if not terms:
            return {}
        commonest, *others = sorted((term.scores for term in terms), key=len, reverse=True)
        totals = commonest.copy()
        for scores in others:
            for place, score in scores.items():
                totals[place] = totals.get(place, 0.0) + score
        bar = min(heapq.nlargest(count, totals.values()), default=0.0)
        best = {place: score for place, score in totals.items() if score >= bar}
        # Of `get_issue` and `get_issue_comments`, "get issue" means the one whose whole name it gives.
        named = Counter[int]()
        for term in terms:
            named.update({place: term.in_names[place] for place in term.in_names.keys() & best.keys()})
        for place, found in named.items():
            best[place] *= 1 + _WHOLE_NAME_BONUS * found / self._documents[place].name_length
        return best

    def _term(self, stem: str) -> _Term:
        if stem not in self._terms:
            if self._cached_scores > _MOST_CACHED_SCORES + 8 * len(self.tools):
                self._terms, self._cached_scores = {}, 0
            self._terms[stem] = self._score(stem)
            self._cached_scores += len(self._terms[stem].scores) + 10
        return self._terms[stem]

    def _score(self, stem: str) -> _Term:
        by_field = [
            [place for place in map(self._places.get, rows) if place is not None]
            for rows in self._postings.occurrences(stem)
        ]
        weighted: dict[int, float] = {}
        for places, weights in zip(by_field, self._weights, strict=True):
            for place in places:
                weighted[place] = weighted.get(place, 0.0) + weights[place]
        rarity = math.log(1 + (len(self.tools) - len(weighted) + 0.5) / (len(weighted) + 0.5))
        scores = {place: rarity * weight / (weight + _SATURATION) for place, weight in weighted.items()}
        return _Term(scores, Counter(by_field[1]))

    @cached_property
    def _speller(self) -> Speller:
        known: set[str] = set()
        for document in self._documents:
            known.update(document.vocabulary.split())
        return Speller(filter(str.isalpha, known))


def _by_length(weight: float, lengths: list[int]) -> list[float]:
    """A word counts for less in a longer text."""
    mean = sum(lengths) / len(lengths) if any(lengths) else 1
    return [weight / (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * length / mean) for length in lengths]
