"""A cassette's file: a JSON list of its format, and then its entries in the order in which they were answered."""

from __future__ import annotations

import itertools
import json
import os
import threading
from pathlib import Path

from mcpgw._cassette import entries
from mcpgw._cassette.entries import Entry
from mcpgw.errors import CassetteError

HOW_TO_RECORD = "Record it with MCPGW_RECORD=1."
_FORMAT = {"mcpgw_cassette": 1}
_END = b"\n]\n"


class Writer:
    """The first entry replaces the file. Each costs only its own size, and leaves the file whole."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not _is_ours(path):
            raise CassetteError(f"{path} is not a cassette, so it is not overwritten. Name another file.")
        self._path = path
        self._has_begun = False
        self._lock = threading.Lock()

    def add(self, entry: Entry) -> None:
        text = "  " + json.dumps(entry, indent=2, ensure_ascii=False).replace("\n", "\n  ")
        try:
            with self._lock:
                self._append(f",\n{text}".encode())
        except OSError as error:
            raise CassetteError(f"{self._path} cannot be written: {error.strerror}.") from None

    def _append(self, data: bytes) -> None:
        if not (self._has_begun and self._path.exists()):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_bytes(f"[\n  {json.dumps(_FORMAT)}".encode() + _END)
            self._has_begun = True
        with self._path.open("r+b") as file:
            file.seek(-len(_END), os.SEEK_END)
            file.write(data + _END)


class Reader:
    """A request that was made several times gets its answers in turn, and after the last one the first again."""

    def __init__(self, path: Path) -> None:
        self.questions: dict[str, Entry] = {}
        answers: dict[tuple[str, str | None], list[str]] = {}
        for entry in _read(path):
            question, text = entries.question_of(entry), json.dumps(entry)
            key = entries.key_of(question)
            self.questions.setdefault(key, question)
            answers.setdefault((key, None), []).append(text)
            if "checksum" in entry:
                answers.setdefault((key, str(entry["checksum"])), []).append(text)
        masked = [key for key, question in self.questions.items() if "wildcard" in question]
        # Of two that fit, the one that spells out more is meant.
        self._masked = sorted(masked, key=len, reverse=True)
        self._turns = {key: itertools.cycle(texts) for key, texts in answers.items()}

    def answer(self, asked: Entry, checksum: str | None) -> Entry | None:
        """A copy, which its caller may change. A checksum may differ on another machine, so it only breaks ties."""
        key: str | None = entries.key_of(asked)
        if key not in self.questions:
            key = next((each for each in self._masked if entries.fits(self.questions[each], asked)), None)
        if key is None:
            return None
        return dict(json.loads(next(self._turns.get((key, checksum)) or self._turns[key, None])))


def _is_ours(path: Path) -> bool:
    """Also one that an edit or a merge has broken."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1024).replace(b"\0", b"")
    return not start.strip() or b'"mcpgw_cassette"' in start


def _read(path: Path) -> list[Entry]:
    try:
        found = json.loads(path.read_bytes())
    except OSError as error:
        raise CassetteError(f"The cassette {path} cannot be read: {error.strerror}. {HOW_TO_RECORD}") from None
    except (ValueError, RecursionError) as error:
        raise CassetteError(f"The cassette {path} is not valid JSON: {error}. {HOW_TO_RECORD}") from None
    if not isinstance(found, list) or found[:1] != [_FORMAT]:
        raise CassetteError(f"{path} is not a cassette that this version of mcpgw reads. {HOW_TO_RECORD}")
    for number, entry in enumerate(found[1:], 1):
        if not _is_entry(entry):
            raise CassetteError(f"Entry {number} of {path} needs `method`, `params`, and `result` or `error`.")
        if not isinstance(wildcard := entry.get("wildcard", entries.MASK), str) or not wildcard:
            raise CassetteError(f'The `wildcard` of entry {number} of {path} must be text, such as "***".')
    return found[1:]


def _is_entry(entry: object) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("method"), str):
        return False
    parts = entry.get("params"), entry.get("view", {}), entry.get("result", entry.get("error"))
    return all(isinstance(part, dict) for part in parts)
