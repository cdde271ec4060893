"""The credentials that users have connected. Every replica has their values in memory, so resolving asks nothing."""

import logging
import secrets
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from gateway.team import users
from gateway.team.team import Team
from registry.store import user_credentials as table
from registry.store.user_credentials import LOGIN, OAUTH, VALUE, Held, Key

_TOPIC = "credentials"  # its subject is a user's id
_RESEALED_AT_ONCE = 500
_NOTHING = Held()
log = logging.getLogger("mcpgw")


class UserCredentials:
    """Its coroutines raise StoreError."""

    def __init__(self, team: Team) -> None:
        self.url = team.url
        self._team = team
        self._held: dict[str, Held] = {}
        self._due: set[str | None] = set()  # None stands for everyone
        self._watchers: list[Callable[[set[str]], None]] = []
        self._follow = team.follow_access(self._read_due)

    async def open(self) -> None:
        await self._reseal()
        # Revoking a user deletes their credentials too.
        for topic in (_TOPIC, users.TOPIC):
            self._team.subscribe(topic, self._changed)
        await self._read(None)

    def watch(self, watcher: Callable[[set[str]], None]) -> None:
        """It is given the ids of the users whose credentials have changed. A refreshed token is no change."""
        self._watchers.append(watcher)

    def of(self, user_id: str) -> Held:
        return self._held.get(user_id, _NOTHING)

    def records(self, user_id: str, server: str) -> "Records":
        return Records(self._team, user_id, server)

    async def catch_up(self, user_id: str) -> None:
        await self._read([user_id])

    async def set_values(self, user_id: str, values: Mapping[str, str]) -> None:
        await self._write(user_id, VALUE, values)

    async def logged_in(self, user_id: str, server: str) -> None:
        """It may be another account than before."""
        await self._write(user_id, LOGIN, {server: secrets.token_hex(16)})

    async def remove(self, user_id: str, server: str, values: Collection[str]) -> None:
        await self._change(user_id, partial(table.remove, user_id=user_id, server=server, values=values))

    async def _write(self, user_id: str, kind: str, texts: Mapping[str, str]) -> None:
        def write(connection: Any) -> None:
            for name, text in texts.items():
                table.write(connection, self._team.sealer, Key(user_id, kind, name), text)

        await self._change(user_id, write)

    async def _change(self, user_id: str, work: Callable[[Any], None]) -> None:
        await self._team.change(work, _TOPIC, user_id)
        await self.catch_up(user_id)

    def _changed(self, user_id: str | None) -> None:
        self._due.add(user_id)
        self._follow()

    async def _read_due(self) -> None:
        due, self._due = self._due, set()
        try:
            await self._read(None if None in due else list(filter(None, due)))
        except BaseException:
            self._due |= due
            raise

    async def _read(self, user_ids: Collection[str] | None) -> None:
        found = await self._team.database.run(partial(table.load, sealer=self._team.sealer, user_ids=user_ids))
        asked = found.keys() | self._held.keys() if user_ids is None else user_ids
        changed = {user_id for user_id in asked if found.get(user_id) != self._held.get(user_id)}
        for user_id in changed:
            if user_id in found:
                self._held[user_id] = found[user_id]
            else:
                del self._held[user_id]
        if changed:
            for watcher in self._watchers:
                watcher(changed)

    async def _reseal(self) -> None:
        last: Key | None = Key("", "", "")
        unreadable = 0
        while last:
            step = partial(table.reseal, sealer=self._team.sealer, most=_RESEALED_AT_ONCE, after=last)
            last, count = await self._team.database.run(step)
            unreadable += count
        if unreadable:
            log.warning("No key in team.key unseals %d stored credentials. Put their key back after it.", unreadable)


class Records:
    """What OAuth keeps for one user at one server. It is always read from the database."""

    def __init__(self, team: Team, user_id: str, server: str) -> None:
        self._team = team
        self._user_id = user_id
        self._server = server

    async def read(self, name: str) -> str | None:
        return await self._team.database.run(partial(table.read, **self._place(name)))

    async def write(self, name: str, text: str, seconds: float) -> None:
        await self._team.database.run(partial(table.write, **self._place(name), text=text, seconds=seconds))

    async def swap(self, name: str, expected: str | None, text: str | None, seconds: float | None) -> bool:
        swap = partial(table.swap, **self._place(name), expected=expected, text=text, seconds=seconds)
        return await self._team.database.run(swap)

    def _place(self, name: str) -> dict[str, Any]:
        return {"sealer": self._team.sealer, "key": Key(self._user_id, OAUTH, f"{self._server} {name}")}
