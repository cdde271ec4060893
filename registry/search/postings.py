"""The FTS5 table: which stems stand in which fields of which rows.

It is read through fts5vocab. MATCH and bm25() would rank by the statistics of the whole table, and so let tools outside
a view sway the order inside it. No query text is ever parsed as syntax, either.
"""

import sqlite3
from collections.abc import Iterable, Sequence

from msgspec import json

from registry.search.text import Fields

_COLUMNS = ", ".join(Fields._fields)
_SCHEMA = f"""
CREATE VIRTUAL TABLE tools USING fts5({_COLUMNS}, content='', columnsize=0, tokenize='porter ascii');
CREATE VIRTUAL TABLE occurrences USING fts5vocab(tools, instance);
CREATE VIRTUAL TABLE query USING fts5(words, content='', columnsize=0, tokenize='porter ascii');
CREATE VIRTUAL TABLE query_stems USING fts5vocab(query, instance);
"""
_ROWS_BY_FIELD = ", ".join(f"json_group_array(doc) FILTER (WHERE col = '{field}')" for field in Fields._fields)

Row = tuple[int, Sequence[Sequence[str]]]  # its number, and the words of each field


class Postings:
    def __init__(self) -> None:
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.executescript(_SCHEMA)

    def add(self, rows: Iterable[Row]) -> None:
        self._write(f"INSERT INTO tools(rowid, {_COLUMNS}) VALUES (?, ?, ?, ?, ?)", rows)

    def remove(self, rows: Iterable[Row]) -> None:
        """The table keeps no text, so it needs the words that the rows were added with."""
        self._write(f"INSERT INTO tools(tools, rowid, {_COLUMNS}) VALUES ('delete', ?, ?, ?, ?, ?)", rows)

    def stems(self, words: Sequence[str]) -> list[str]:
        """One stem for each word. SQLite lends its stemmer only to rows, so the words pass through one."""
        try:
            self._database.execute("INSERT INTO query(rowid, words) VALUES (1, ?)", [" ".join(words)])
            return [stem for (stem,) in self._database.execute("SELECT term FROM query_stems ORDER BY offset")]
        finally:
            self._database.rollback()

    def occurrences(self, stem: str) -> list[list[int]]:
        """For each field, a row's number for each time that the stem stands there."""
        found = self._database.execute(f"SELECT {_ROWS_BY_FIELD} FROM occurrences WHERE term = ?", [stem])
        return [json.decode(rows) for rows in found.fetchone()]

    def _write(self, statement: str, rows: Iterable[Row]) -> None:
        with self._database:
            self._database.executemany(statement, ((row, *map(" ".join, fields)) for row, fields in rows))
