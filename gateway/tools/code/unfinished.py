"""Scripts that were suspended, and whose end no model was told of. Their code must not run again unawares.

Each has a file too, since approvals outlast a daemon and scripts do not. It holds no code and no arguments.
"""

import contextlib
import logging
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from gateway import limits
from gateway.relay.call import Call
from gateway.relay.clients import Client
from gateway.servers import files
from gateway.servers.servers import Servers
from mcpgw.locations import private_folder

log = logging.getLogger(__name__)


@dataclass
class _Note:
    file: Path
    key: str
    calls: str  # what the script had done, in words


class Unfinished:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._by_account: dict[str | None, dict[str, _Note]] = {}  # by script, the oldest first
        self._clients: WeakValueDictionary[str, Client] = WeakValueDictionary()

    def note(self, call: Call, script_id: str, code: str, calls: str) -> None:
        self.forget(call.client, script_id)
        key = self._key(call, code)
        note = _Note(self._folder(call.client) / f"{key}.{script_id}", key, calls)
        notes = self._notes(call.client)
        notes[script_id] = note
        self._clients[script_id] = call.client
        try:
            private_folder(note.file.parent)
            note.file.write_text(calls, encoding="utf-8")
        except OSError as error:
            log.warning("The next daemon will not know of a suspended script: %s", error)
        for oldest in list(notes)[: -limits.UNFINISHED_SCRIPTS]:
            self.forget(call.client, oldest)

    def forget(self, client: Client, script_id: str) -> None:
        if note := self._notes(client).pop(script_id, None):
            with contextlib.suppress(OSError):
                note.file.unlink()

    def take(self, call: Call, resumed: str | None, code: str | None, living: Container[str]) -> str | None:
        """The calls of the ended script that this id or code means, if there is one. It is told of once."""
        notes = self._notes(call.client)
        key = self._key(call, code) if notes and code and not resumed else None
        for script_id, note in notes.items():
            is_meant = script_id == resumed or note.key == key
            if is_meant and script_id not in living and self._may_be_told(call.client, script_id):
                self.forget(call.client, script_id)
                return note.calls
        return None

    def _may_be_told(self, client: Client, script_id: str) -> bool:
        """A model whose connection has ended goes on as a new client."""
        owner = self._clients.get(script_id)
        return owner is None or owner is client or not owner.sessions

    def _key(self, call: Call, code: str) -> str:
        """A keyed digest, as code may hold a secret."""
        caller = call.session.caller
        user_values = sorted((caller.context.user_values or {}).items())
        whose = ascii((caller.client_key, caller.context.folder, user_values))
        return self._servers.definer.short_digest({"whose": whose, "code": code})

    def _folder(self, client: Client) -> Path:
        return self._servers.location.folder / "scripts" / files.digest(ascii(client.quota))

    def _notes(self, client: Client) -> dict[str, _Note]:
        if client.quota not in self._by_account:
            self._by_account[client.quota] = _read(self._folder(client))
        return self._by_account[client.quota]


def _read(folder: Path) -> dict[str, _Note]:
    notes = {}
    with contextlib.suppress(OSError):
        for file in sorted(folder.iterdir(), key=lambda each: each.stat().st_mtime_ns):
            key, _, script_id = file.name.partition(".")
            notes[script_id] = _Note(file, key, file.read_text(encoding="utf-8", errors="replace"))
    return notes
