"""The words of a query or of a tool's definition."""

import itertools
import re
import unicodedata
from typing import Any, NamedTuple

from registry.tools.listing import Tool

# A stranger's definition may be any size; what a tool is for stands at the start.
MOST_FIELD_CHARACTERS = 4000

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not mark off each word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# A word goes on through the vowel signs of Indic scripts, which are no letters to `re`.
_WORD = re.compile(f"(?:[^\\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_ASCII_GAPS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))
_INNER_CAPITAL = re.compile("[A-Z](?<=[^ ].)")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

# English articles, pronouns, auxiliaries, conjunctions and the commonest prepositions.
_FUNCTION_WORDS = """
a an the this that these those some any such i me my we us our you your he him his she her it its they them their
what which who whom whose when where why how am is are was were be been being do does did have has had having
can could may might must shall should will would and or but if so than then as because while also
of to for with at by from in into about there here s t d ll m re ve
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())


class Fields(NamedTuple):
    server: str
    name: str
    description: str
    parameters: str


def words(text: str) -> list[str]:
    """Lower-case words without accents. `getSum` gives `getsum`, `get` and `sum`, so that either spelling finds it."""
    if text.isascii():
        return _with_parts(text.encode().translate(_ASCII_GAPS).decode())
    text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    runs = _UNSPACED_RUN.findall(text)
    pairs = [run[start : start + 2] for run in runs for start in range(len(run) - 1)]
    return [*_with_parts(" ".join(_WORD.findall(text))), *pairs, *"".join(runs)]


def _with_parts(spaced: str) -> list[str]:
    found = spaced.casefold().split()
    if _INNER_CAPITAL.search(spaced):
        for word in itertools.filterfalse(str.islower, spaced.split()):
            if not word[1:].islower() and _HUMP.search(word):
                found += map(str.casefold, _HUMP.split(word))
    return found


def as_prose(name: str) -> str:
    return _HUMP.sub(" ", name).replace("_", " ").replace("-", " ")


def fields(tool: Tool) -> Fields:
    definition = tool.decoded()
    title = definition.get("title") or _table(definition.get("annotations")).get("title")
    parameters = [
        part
        for name, schema in _table(_table(definition.get("inputSchema")).get("properties")).items()
        for part in (name, _table(schema).get("description"), *_choices(schema))
    ]
    return Fields(
        tool.server, _join(tool.offered_name), _join(title, definition.get("description")), _join(*parameters)
    )


def _choices(schema: Any) -> list[Any]:
    choices = _table(schema).get("enum")
    return choices if isinstance(choices, list) else []


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _join(*parts: Any) -> str:
    return " ".join(part for part in parts if isinstance(part, str))[:MOST_FIELD_CHARACTERS]
