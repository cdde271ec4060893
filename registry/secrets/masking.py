"""Hides credentials in text that the gateway did not write: a server's stderr, or a library's error."""

import json
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from registry.config.schema import ServerSettings
from registry.secrets import credentials

MASK = "***"
SHORTEST_MASKED = 8  # a shorter value would blank out ordinary words
_SERIES_LENGTH = 64
_SHORTEST_KEY_IN_PATH = 16


class Masker:
    def __init__(
        self, parent: "Masker | None" = None, values: Iterable[str] = (), shortest: int = SHORTEST_MASKED
    ) -> None:
        self._shortest = shortest
        self._parent = parent
        self._values = set(values)
        self._series: dict[str, dict[str, None]] = {}
        self._longest_first: list[str] | None = None

    @property
    def is_empty(self) -> bool:
        return not self._all_forms() and (self._parent is None or self._parent.is_empty)

    def add(self, value: str) -> None:
        if value not in self._values:
            self._values.add(value)
            self._longest_first = None

    def add_to_series(self, series: str, value: str) -> None:
        """For tokens that are replaced every hour: only the latest of a series are kept."""
        latest = self._series.setdefault(series, {})
        if value not in latest:
            self._longest_first = None
        latest[value] = latest.pop(value, None)
        if len(latest) > _SERIES_LENGTH:
            del latest[next(iter(latest))]

    def __call__(self, text: str, mark: str = MASK) -> str:
        text = self._hide_own(text, mark)
        return self._parent(text, mark) if self._parent else text

    def _hide_own(self, text: str, mark: str) -> str:
        for value in self._all_forms():
            if value in text:
                text = text.replace(value, mark)
        return text

    def _all_forms(self) -> list[str]:
        if self._longest_first is None:
            values = self._values.union(*self._series.values())
            forms = {form for value in values for form in _forms(value, self._shortest)}
            self._longest_first = sorted(forms, key=len, reverse=True)
        return self._longest_first


class ChosenMasker(Masker):
    """For values that a caller chooses. They go last, or one that overlaps a secret would lay the rest of it bare."""

    def __call__(self, text: str, mark: str = MASK) -> str:
        return self._hide_own(self._parent(text, mark) if self._parent else text, mark)


def _forms(value: str, shortest: int) -> list[str]:
    """Logs are masked a line at a time, and programs print values escaped."""
    quoted = (escape(value, safe="", errors="replace") for escape in (quote, quote_plus))
    literals = (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value))
    forms = (form.strip() for form in (value, *value.splitlines(), *quoted, *(each[1:-1] for each in literals)))
    return [form for form in forms if len(form) >= shortest] if len(value) >= shortest else []


def credentials_in(settings: ServerSettings) -> Iterator[str]:
    """The values in a server's table that may be credentials although no placeholder marks them.

    They are all that `import` and `doctor` take for one and, since masking too much costs little, a few more.
    """
    yield from credentials.found_in(_reached_by(settings))
    for value in settings.headers.values():
        # `Bearer abc` turns up as `abc` too.
        yield from (value, value.rpartition(" ")[2])
    for text in (*settings.env.values(), *settings.args, settings.url or "", settings.openapi or ""):
        yield from credentials_in_url(text)


def without_credentials(settings: ServerSettings) -> ServerSettings:
    """What stays the same when a token is replaced."""
    table = credentials.move_out(_reached_by(settings), lambda label, value: "")
    table.pop("oauth", None)
    table["headers"] = dict.fromkeys(settings.headers, "")
    return settings.model_copy(update=table)


def _reached_by(settings: ServerSettings) -> dict[str, Any]:
    return settings.model_dump(include={"env", "headers", "args", "url", "openapi", "oauth"}, exclude_defaults=True)


def credentials_in_url(text: str) -> Iterator[str]:
    address, _, query = text.partition("://")[2].partition("?")
    user = address.partition("/")[0].rpartition("@")[0]
    for value in (user, user.partition(":")[2], query, *(pair.partition("=")[2] for pair in query.split("&"))):
        yield from (value, unquote(value), unquote_plus(value))
    if text.lower().startswith("http"):  # some services put the key in the path
        yield from (step for step in address.split("/")[1:] if len(step) >= _SHORTEST_KEY_IN_PATH)
