"""Finds the operation that a path would really reach. Arguments must not turn one tool's call into another's."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct, json

from transports.openapi.model import VARIABLE, Operation, Parameter

_OPEN_SEGMENT = re.compile(r"(?<=/)\{[^/]*\}(?=/|$)")  # with a variable at each end, as `{id}` and `{a}...{b}`


class _Parameters(Struct):
    """Of a plan."""

    parameters: dict[str, Parameter]


class Routes:
    def __init__(self, operations: list[Operation]) -> None:
        self._alike: defaultdict[tuple[str, int], list[Operation]] = defaultdict(list)
        self._by_method: defaultdict[str, list[Operation]] = defaultdict(list)
        self._spanning: dict[str, frozenset[str]] = {}
        for operation in operations:
            self._alike[operation.method, _template(operation).count("/")].append(operation)
            self._by_method[operation.method].append(operation)

    def rival(self, operation: Operation, path: str) -> Operation | None:
        """`path` is decoded, as many frameworks have it when they choose a route. The most literal one wins."""
        if path.count("/") != _template(operation).count("/"):
            return self._rival_across_slashes(operation, path)
        segments = path.split("/")
        least = _literal_length(_template(operation))
        is_unfilled = path.endswith("/") and not _template(operation).endswith("/")
        for other in self._alike.get((operation.method, path.count("/")), ()):
            template = _template(other)
            is_candidate = path.startswith(template.partition("{")[0]) and _literal_length(template) > least
            fits = is_candidate and all(map(_matches, template.split("/"), segments))
            if fits and not self._is_same_read(operation, other):
                return other
        return self._rival_across_slashes(operation, path) if is_unfilled else None

    def _rival_across_slashes(self, operation: Operation, path: str) -> Operation | None:
        """Arguments have changed the path's shape, so this allows for the most lenient of routers."""
        own = _template(operation).lower()
        segments = [segment for each in path.lower().split("/") if (segment := each.partition(";")[0])]
        tidied = "/" + "/".join(segments) + "/"
        for other in self._by_method[operation.method]:
            template = _template(other).lower()
            if other is operation or not tidied.startswith(template.partition("{")[0]):
                continue
            patterns = [each for each in template.split("/") if each]
            fits = _fits(patterns, segments, self._spanning_variables(other))
            if fits and _could_win(template, own) and not self._is_same_read(operation, other):
                return other
        return None

    def _is_same_read(self, operation: Operation, other: Operation) -> bool:
        """GitHub describes one route twice: as `compare/{basehead}`, and as `compare/{base}...{head}`."""
        if operation.method != "GET" or not self._spanning_variables(operation):
            return False
        return _OPEN_SEGMENT.sub("{}", _template(operation)) == _OPEN_SEGMENT.sub("{}", _template(other))

    def _spanning_variables(self, operation: Operation) -> frozenset[str]:
        """Those that take several segments, in lower case."""
        if operation.name not in self._spanning:
            parameters = json.decode(operation.plan, type=_Parameters).parameters.values()
            in_path = (each for each in parameters if each.location == "path")
            names = (each.name.lower() for each in in_path if each.allows_reserved or each.takes_slashes)
            self._spanning[operation.name] = frozenset(names)
        return self._spanning[operation.name]


def _template(operation: Operation) -> str:
    return operation.path.partition("?")[0]


@functools.lru_cache(maxsize=4096)
def _literal_length(template: str) -> int:
    return len(VARIABLE.sub("", template).replace("/", ""))


def _could_win(template: str, own: str) -> bool:
    """It is as literal, or has a word that only an argument can have given."""
    words = {each for each in template.split("/") if "{" not in each}
    return _literal_length(template) >= _literal_length(own) or not words <= set(own.split("/"))


def _fits(patterns: Sequence[str], segments: Sequence[str], spanning: frozenset[str]) -> bool:
    """Without a regular expression, which could take for ever over a long path."""
    count = len(segments)
    reached = [0]  # each number of segments that the patterns so far can take
    for pattern in patterns:
        starts = [start for start in reached if start < count]
        if spanning.isdisjoint(VARIABLE.findall(pattern)):
            reached = [start + 1 for start in starts if _matches(pattern, segments[start])]
        else:
            literals = VARIABLE.split(pattern)[::2]
            first = next((start for start in starts if segments[start].startswith(literals[0])), count)
            reached = [last + 1 for last in range(first, count) if segments[last].endswith(literals[-1])]
        if not reached:
            return False
    return count in reached


def _matches(pattern: str, segment: str) -> bool:
    if "{" not in pattern:
        return pattern == segment
    literals = VARIABLE.split(pattern)[::2]
    has_ends = segment.startswith(literals[0]) and segment.endswith(literals[-1])
    return has_ends and all(literal in segment for literal in literals)
