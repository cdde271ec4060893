"""Stands between a client and its daemon, to record what passes, or in the daemon's place, to replay it."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mcpgw import problems
from mcpgw._cassette import entries
from mcpgw._cassette.entries import Entry
from mcpgw._cassette.recording import Recording
from mcpgw._cassette.tape import HOW_TO_RECORD, Reader, Writer
from mcpgw.errors import CassetteError

if TYPE_CHECKING:
    from mcpgw.client import Client

_opening = threading.Lock()


class Cassette(NamedTuple):
    path: str
    records: bool

    @classmethod
    def named(cls, path: str | os.PathLike[str] | None) -> Cassette | None:
        path = path or os.environ.get("MCPGW_CASSETTE")
        if not path:
            return None
        records = os.environ.get("MCPGW_RECORD", "").strip().lower()
        if records not in ("", "0", "false", "1", "true"):
            raise CassetteError("MCPGW_RECORD must be 1, to record, or else 0 or unset.")
        return cls(os.path.realpath(os.path.expanduser(path)), records in ("1", "true"))

    def request(self, client: Client, method: str, params: Entry, send: Callable[[], Entry]) -> Entry:
        if not self.records:
            return self._replay(client, method, params)
        with self._recording(client, method, params) as recording:
            recording.answered(send())
        return recording.save()

    async def arequest(
        self, client: Client, method: str, params: Entry, send: Callable[[], Coroutine[Any, Any, Entry]]
    ) -> Entry:
        import asyncio

        if not self.records:
            return self._replay(client, method, params)
        with self._recording(client, method, params) as recording:
            recording.answered(await send())
        return await asyncio.to_thread(recording.save)

    def _recording(self, client: Client, method: str, params: Entry) -> Recording:
        with _opening:
            writer = _writer(self.path)
        return Recording(writer, client, method, params)

    def _replay(self, client: Client, method: str, params: Entry) -> Entry:
        asked = entries.question(method, params, client.attachment.params)
        with _opening:
            reader = _reader(self.path, _stamp(self.path))
            entry = reader.answer(asked, entries.checksum(client.attachment.params))
        if entry is None:
            text = f"{self.path} has no recording of\n  {entries.describe(asked)}\n"
            if near := entries.nearest(asked, reader.questions.values()):
                text += f"The nearest that it has is\n  {entries.describe(near)}\n"
            if "view" not in asked:
                # Most frameworks hand a tool's exception to the model, and go on.
                problems.warn(text + HOW_TO_RECORD)
            raise CassetteError(text + HOW_TO_RECORD)
        client.searches |= bool(entry.get("searches"))
        return entries.outcome(entry)


# One of each for a process, as a crew's agents share their cassette.
@functools.cache
def _writer(path: str) -> Writer:
    return Writer(Path(path))


@functools.lru_cache(64)
def _reader(path: str, _stamp: object) -> Reader:
    return Reader(Path(path))


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
