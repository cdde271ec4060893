"""Refs: the strings that name servers and tools, and how their tool part matches names."""

import difflib
import functools
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from mcpgw.errors import McpgwError
from registry.tools import similarity

SERVER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")
MAX_REF_LENGTH = 8192
EVERY_SERVER = "*"
_URL = re.compile(r"https?://", re.IGNORECASE)
_SNAKE_CASE = re.compile(r"[a-z0-9]+(?:_[a-z0-9]+)*")
_MOST_SUGGESTIONS = 3
TYPO_SIMILARITY = 0.85


class InvalidRef(McpgwError):
    pass


@dataclass(frozen=True, slots=True)
class Ref:
    server: str  # a name, a URL, or EVERY_SERVER
    tool: str | None = None  # a name or a glob; None is the whole server
    excludes: bool = False
    inline: bool = False  # `server` is the name generated for a URL or an object, which `*` does not mean

    @property
    def is_url(self) -> bool:
        return _URL.match(self.server) is not None

    def __str__(self) -> str:
        server = url_label(self.server) if self.is_url else self.server
        return f"{'!' * self.excludes}{server}{'' if self.tool is None else f'#{self.tool}'}"


def parse(text: str) -> Ref:
    if len(text) > MAX_REF_LENGTH:
        raise InvalidRef(f"A ref may have at most {MAX_REF_LENGTH} characters.")
    text = text.strip()
    server, separator, tool = text.removeprefix("!").lstrip().removeprefix("crewai-amp:").partition("#")
    ref = Ref(server.rstrip(), tool.lstrip() if separator else None, text.startswith("!"))
    if not (ref.is_url or ref.server == EVERY_SERVER or SERVER_NAME.fullmatch(ref.server)):
        raise InvalidRef(
            "A ref is `server`, `server#tool`, `*` or a URL. A server's name has letters, digits, _ and -."
        )
    if ref.tool == "":
        raise InvalidRef("Name a tool after `#`, or leave the `#` out to take the whole server.")
    return ref


def url_label(url: str) -> str:
    """A URL's scheme and host. Any other part may hold a credential."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{re.split('[/?#]', rest, maxsplit=1)[0].rpartition('@')[2]}"


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


@functools.lru_cache(maxsize=2**16)
def crewai_spelling(name: str, keep: str = "") -> str:
    """The name as CrewAI shows it: `getSum` and `get-sum` are both `get_sum`."""
    if _SNAKE_CASE.fullmatch(name):
        return name
    name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    name = re.sub(r"(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name)
    name = re.sub(r"""['"]""", "", name.lower())
    return re.sub(f"[^a-z0-9{re.escape(keep)}]+", "_", name).strip("_")


def respelt(pattern: str) -> str:
    """A pattern in CrewAI's spelling."""
    return crewai_spelling(pattern, keep="*?[]!") if pattern.isascii() else pattern


def granted(pattern: str, names: Collection[str]) -> list[str]:
    """The names that a ref or `allow` grants. Narrow: CrewAI's spelling counts only where one tool has it."""
    if pattern in names:
        return [pattern]
    if is_glob(pattern):
        return [name for name in names if _fits(name, pattern)]
    alike = [name for name in names if crewai_spelling(name) == pattern]
    return alike if len(alike) == 1 else []


def excluded(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that `!` or `deny` removes. Wide: a match in either spelling is enough."""
    lowered = pattern.lower()
    other = respelt(pattern)
    return [
        name
        for name in names
        if name == pattern
        or _fits(name, pattern)
        or _fits(name.lower(), lowered)
        or _fits(spelling := crewai_spelling(name), pattern)
        or (spelling and _fits(spelling, other))
    ]


def _fits(name: str, pattern: str) -> bool:
    # fnmatch would compile even a plain name, or a plain start.
    stem = pattern.removesuffix("*")
    if is_glob(stem):
        return fnmatchcase(name, pattern)
    return name == pattern if stem == pattern else name.startswith(stem)


def mistyped(pattern: str, names: Collection[str]) -> list[str]:
    """The names that an exclusion was probably meant for, if it removes none."""
    stem = pattern.removesuffix("*")
    if is_glob(stem) or excluded(pattern, names):
        return []
    typed = crewai_spelling(stem)

    def spellings(name: str) -> set[str]:
        whole = crewai_spelling(name)
        return {whole} if stem == pattern else {whole[: len(typed) + extra] for extra in (-1, 0, 1)}

    return [name for name in names if typed and any(_is_near(typed, each) for each in spellings(name))]


def _is_near(typed: str, spelling: str) -> bool:
    shared = (similarity.letters(typed) & similarity.letters(spelling)).bit_count()
    if 2 * shared / (len(typed) + len(spelling)) < TYPO_SIMILARITY:
        return False
    # Two letters in the wrong order weigh too much in a short name.
    return sorted(spelling) == sorted(typed) or difflib.SequenceMatcher(a=spelling, b=typed).ratio() >= TYPO_SIMILARITY


def suggestions(typed: str, names: Iterable[str]) -> list[str]:
    by_folded = {name.casefold(): name for name in names}
    folded = typed.casefold()[:128]
    close = similarity.closest(folded, by_folded, _MOST_SUGGESTIONS)
    close = close or [name for name in by_folded if folded in name][:_MOST_SUGGESTIONS]
    return [by_folded[name] for name in close]


def did_you_mean(names: Iterable[str]) -> str:
    listed = " or ".join(f"`{name}`" for name in names)
    return f" Did you mean {listed}?" if listed else ""
