"""Vectors on disk, so that a restart does not embed the catalog again. Search works without it, only later."""

import contextlib
import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path

_MOST_VECTORS = 200_000


class VectorCache:
    def __init__(self, path: Path) -> None:
        self._database: sqlite3.Connection | None = None
        with contextlib.suppress(OSError, sqlite3.Error):
            path.touch(0o600)
            self._database = sqlite3.connect(path)
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS vectors (digest BLOB UNIQUE, vector BLOB)"
            )

    def read(self, digests: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        if not self._database:
            return found
        with contextlib.suppress(sqlite3.Error):
            for digest in digests:
                found.update(self._database.execute("SELECT digest, vector FROM vectors WHERE digest = ?", [digest]))
        return found

    def write(self, vectors: Mapping[bytes, bytes]) -> None:
        if not (self._database and vectors):
            return
        with contextlib.suppress(sqlite3.Error), self._database as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())
            database.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [_MOST_VECTORS])
