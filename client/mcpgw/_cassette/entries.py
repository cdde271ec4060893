"""A cassette's entries: what was asked, in a form that is the same on every machine, and the answer."""

from __future__ import annotations

import difflib
import itertools
import json
import os
import zlib
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from mcpgw.errors import RpcError

Entry = dict[str, Any]

MASK = "***"
ANSWER_KEYS = ("result", "error", "searches", "checksum")
# These name what they want, so their answer is the same in every view.
_CALLS = ("tools/call", "prompts/get", "resources/read")
_OF_THIS_RUN = ("_meta", "start", "cwd", "path", "session")
_INTERNAL_ERROR = -32603
_LONGEST_SHOWN = 1000
_MOST_COMPARED = 50


def question(method: str, params: Entry, view: Entry) -> Entry:
    asked = {"method": method, "params": _portable(params)}
    if method not in _CALLS:
        asked["view"] = _portable(view)
    # As it would be sent: a tuple is a list.
    return dict(json.loads(json.dumps(asked)))


def checksum(view: Entry) -> str | None:
    """Tells `npx a` from `npx b`. One byte is too little to give away a secret among the arguments."""
    parts: list[str] = []
    for ref in view.get("mcps") or ():
        if isinstance(ref, dict):
            parts += [os.path.basename(str(argument)) for argument in ref.get("args") or ()]
        url = ref.get("url") if isinstance(ref, dict) else ref
        if isinstance(url, str) and "://" in url and "?" in url:
            parts.append(url.partition("?")[2])
    return f"{zlib.crc32(json.dumps(parts).encode()) % 256:02x}" if parts else None


def question_of(entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if key not in ANSWER_KEYS}


def key_of(asked: Entry) -> str:
    return json.dumps(asked, sort_keys=True, ensure_ascii=False)


def outcome(entry: Entry) -> Entry:
    if "result" in entry:
        return dict(entry["result"])
    error = entry["error"]
    raise RpcError(error.get("code", _INTERNAL_ERROR), error.get("message", ""), error.get("data"))


def wildcard_for(asked: Entry) -> str:
    """What to write in place of its secrets, so that none of its own text can be taken for one."""
    used = set(key_of(asked))
    signs = itertools.chain(MASK[0], map(chr, itertools.count(ord("•"))))
    return next(sign for sign in signs if sign not in used) * len(MASK)


def fits(recorded: Entry, asked: Entry) -> bool:
    """A masked secret stands for any text."""
    rest = dict(recorded)
    wildcard = rest.pop("wildcard")
    return _fits(rest, asked, wildcard)


def _fits(recorded: Any, asked: Any, wildcard: str) -> bool:
    if isinstance(recorded, dict) and isinstance(asked, dict):
        return recorded.keys() == asked.keys() and all(_fits(recorded[key], asked[key], wildcard) for key in asked)
    if isinstance(recorded, list) and isinstance(asked, list):
        return len(recorded) == len(asked) and all(map(_fits, recorded, asked, itertools.repeat(wildcard)))
    if isinstance(recorded, str) and isinstance(asked, str) and wildcard in recorded:
        return _has_parts(asked, recorded.split(wildcard))
    return type(recorded) is type(asked) and bool(recorded == asked)


def describe(asked: Entry) -> str:
    params = asked["params"]
    if asked["method"] == "tools/call":
        text = f"{params.get('name')} {key_of(params.get('arguments', {}))}"
    else:
        text = f"{asked['method']} {key_of(asked.get('view', {}) | params)}"
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "…"


def nearest(asked: Entry, recorded: Iterable[Entry]) -> Entry | None:
    """One for the same tool, if there is one."""
    alike = [each for each in recorded if each["method"] == asked["method"]]
    same_tool = [each for each in alike if each["params"].get("name") == asked["params"].get("name")]
    matcher = difflib.SequenceMatcher(b=describe(asked), autojunk=False)

    def roughly(each: Entry) -> float:
        matcher.set_seq1(describe(each))
        return matcher.quick_ratio()

    def closely(each: Entry) -> float:
        matcher.set_seq1(describe(each))
        return matcher.ratio()

    return max(sorted(same_tool or alike, key=roughly)[-_MOST_COMPARED:], key=closely, default=None)


def _has_parts(text: str, parts: list[str]) -> bool:
    first, *middle, last = parts
    if len(text) < len(first) + len(last) or not (text.startswith(first) and text.endswith(last)):
        return False
    rest = text[len(first) : len(text) - len(last)]
    for part in filter(None, middle):
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return True


def _portable(params: Entry) -> Entry:
    kept = {key: value for key, value in params.items() if key not in _OF_THIS_RUN}
    if "mcps" in kept:
        kept["mcps"] = [_portable_ref(ref) for ref in kept["mcps"]]
    return kept


def _portable_ref(ref: Any) -> Any:
    """A URL's login and query, and most of a server object, hold credentials and paths of one machine."""
    if isinstance(ref, dict):
        if "url" in ref:
            return {"url": _portable_ref(ref["url"])}
        return {"command": os.path.basename(str(ref.get("command", "")))}
    if not isinstance(ref, str) or "://" not in ref:
        return ref
    sign = "!" if ref.startswith("!") else ""
    url = urlsplit(ref.removeprefix(sign))
    return sign + url._replace(netloc=url.netloc.rpartition("@")[2], query="").geturl()
