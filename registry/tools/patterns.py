"""Many refs' patterns against many names, without trying each pair.

What matches is for `refs` to say. This only finds the few names that it has to be asked about.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable

from registry.tools import refs
from registry.tools.lookalikes import Lookalikes

Matches = dict[str, list[str]]  # the names of each pattern that has any
_WILDCARD = re.compile(r"[*?]")


class Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self.all = dict.fromkeys(patterns)

    def granted(self, names: Collection[str]) -> Matches:
        if all(pattern in names for pattern in self.all):
            return {pattern: [pattern] for pattern in self.all}
        return self._matches(refs.granted, names)

    def excluded(self, names: Collection[str]) -> Matches:
        return self._matches(refs.excluded, names) if self.all else {}

    def mistyped(self, names: Collection[str], matched: Container[str]) -> dict[str, str]:
        """Each name that an exclusion was probably meant for, with the last such one. Those `matched` are no typos."""
        if all(pattern in matched for pattern in self.all):
            return {}
        candidates = defaultdict(list)
        for name in names:
            for pattern in self._lookalikes.of(refs.crewai_spelling(name)):
                if pattern not in matched:
                    candidates[pattern].append(name)
        found: dict[str, str] = {}
        for pattern in sorted(candidates, key=self._places.__getitem__, reverse=True):
            unclaimed = [name for name in candidates[pattern] if name not in found]
            found |= dict.fromkeys(refs.mistyped(pattern, unclaimed), pattern)
        return found

    def near_misses(self, name: str, matched: Container[str]) -> list[str]:
        """Every exclusion that was perhaps meant for this name."""
        alike = self._lookalikes.of(refs.crewai_spelling(name))
        return [pattern for pattern in alike if pattern not in matched and refs.mistyped(pattern, [name])]

    def _matches(self, match: Callable[[str, Collection[str]], list[str]], names: Collection[str]) -> Matches:
        by_form, by_piece = self._index
        candidates: defaultdict[str, dict[str, None]] = defaultdict(dict)
        texts = {}
        for name in names:
            forms = {name.lower().casefold(), refs.crewai_spelling(name)}
            texts[name] = "\n".join(forms)
            for form in forms:
                for pattern in by_form.get(form, ()):
                    candidates[pattern][name] = None
        whole = "\n".join(texts.values())
        for piece in filter(whole.__contains__, by_piece):
            having = {name: None for name, text in texts.items() if piece in text}
            for pattern in by_piece[piece]:
                candidates[pattern] |= having
        return {pattern: found for pattern, some in candidates.items() if (found := match(pattern, some))}

    @functools.cached_property
    def _places(self) -> dict[str, int]:
        return {pattern: place for place, pattern in enumerate(self.all)}

    @functools.cached_property
    def _index(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """By what a name that it matches must be and, for a glob, by what that must hold."""
        by_form = defaultdict(list)
        by_piece = defaultdict(list)
        for pattern in self.all:
            for form in {pattern.lower().casefold(), refs.respelt(pattern).lower().casefold()}:
                by_form[form].append(pattern)
                if refs.is_glob(form):
                    pieces = _WILDCARD.split(form.partition("[")[0])
                    by_piece[max(pieces, key=len)].append(pattern)
        return by_form, by_piece

    @functools.cached_property
    def _lookalikes(self) -> Lookalikes:
        return Lookalikes(self.all)
