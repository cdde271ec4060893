"""The team's users and their grants. Those in use on this replica are kept in memory, and follow the database."""

import re
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from gateway.team.passes import Pass, Passes
from gateway.team.team import Team
from mcpgw.errors import McpgwError
from registry.config.team import OidcConfig
from registry.store import user_credentials
from registry.store import users as table
from registry.store.users import Grant, Standing, StoredUser
from registry.users import User

TOPIC = "users"  # its subject is a user's id
# Several processes of one host may share a refresh token, and an answer may be lost.
REUSE_SECONDS = 30
_GRANT_ID_BYTES = 12
_IDLE_SECONDS = 600
_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Revoked(McpgwError):
    pass


class Known(NamedTuple):
    user: User
    grants: Mapping[str, Grant]
    is_revoked: bool

    def grant_for(self, held: Pass) -> Grant | None:
        grant = self.grants.get(held.grant_id)
        return grant if grant and grant.expires > time.time() else None


class Users:
    """Its coroutines raise StoreError."""

    def __init__(self, team: Team, config: OidcConfig) -> None:
        self.url = team.url
        self.config = config
        self.passes = Passes(team.sealer, team.url)
        self._team = team
        self._known: dict[str, Known] = {}
        self._used: dict[str, float] = {}
        self._outdated: set[str] = set()  # nothing is admitted for these until they are read again
        self._due: set[str] = set()
        self._changes = 0
        self._last_change: dict[str | None, int] = {}  # its number, by user. None stands for everyone
        self._may_have_missed = False
        self._revoked: set[str] = set()  # as the watchers were told
        self._watchers: list[Callable[[Known], None]] = []
        self._follow = team.follow_access(self._read_due)
        team.subscribe(TOPIC, self._changed)

    def watch(self, watcher: Callable[[Known], None]) -> None:
        """It is given each user that is read from the database."""
        self._watchers.append(watcher)

    def catch_up(self) -> None:
        """With the revocations from before this replica started."""
        self._changed(None)

    def known(self, user_id: str) -> Known | None:
        return None if user_id in self._outdated else self._known.get(user_id)

    async def holder(self, held: Pass) -> tuple[User, Grant] | None:
        """None if its grant has ended."""
        known = self.known(held.user_id)
        # A new grant may be used before this replica has heard of it.
        if known is None or held.grant_id not in known.grants:
            await self._read([held.user_id])
            known = self._known.get(held.user_id)
        if known is None:
            return None
        self._used[held.user_id] = time.monotonic()
        grant = known.grant_for(held)
        return (known.user, grant) if grant else None

    def forget_idle(self, now: float, in_use: Callable[[str], bool]) -> None:
        for user_id in list(self._known):
            if now - self._used.get(user_id, 0) > _IDLE_SECONDS and not in_use(user_id):
                del self._known[user_id]
                self._used.pop(user_id, None)
                self._outdated.discard(user_id)

    async def sign_in(
        self, user: User, seconds: float, client_id: str | None, client_name: str, server: str | None = None
    ) -> Grant:
        """Raises Revoked."""
        now = time.time()
        grant = Grant(
            id=secrets.token_urlsafe(_GRANT_ID_BYTES),
            user_id=user.id,
            client_id=client_id,
            client_name=client_name,
            server=server,
            created=now,
            expires=now + seconds,
            rotated=now,
        )
        stored = StoredUser(user.id, user.name, list(user.groups), now)
        if not await self._team.change(partial(table.sign_in, user=stored, grant=grant), TOPIC, user.id):
            raise Revoked(f"An admin has revoked the access of {user.name} to this gateway.")
        return grant

    async def redeem(self, held: Pass) -> Grant | None:
        """Spend a code or a refresh token. One that comes again may be stolen, so its whole grant is revoked."""
        now = time.time()
        rotate = partial(table.rotate, grant_id=held.grant_id, generation=held.generation, now=now)
        grant, is_first_use = await self._team.database.run(rotate)
        if grant is None or is_first_use:
            return grant
        was_newest_refresh_token = held.generation > 0 and held.generation == grant.generation - 1
        if was_newest_refresh_token and now - grant.rotated < REUSE_SECONDS:
            return grant
        await self.end_grant(held.user_id, held.grant_id)
        return None

    async def end_grant(self, user_id: str, grant_id: str) -> None:
        if _ID.fullmatch(user_id) and _ID.fullmatch(grant_id):
            await self._team.change(partial(table.end_grant, user_id=user_id, grant_id=grant_id), TOPIC, user_id)

    async def set_revoked(self, user_id: str, by: str | None) -> None:
        """None lets them sign in again. Raises McpgwError if there is no such user."""

        def work(connection: Any) -> bool:
            is_known = table.set_revoked(connection, user_id, by)
            if by:
                user_credentials.remove_all(connection, user_id)
            return is_known

        if not _ID.fullmatch(user_id) or not await self._team.change(work, TOPIC, user_id):
            raise McpgwError("There is no such user.")

    async def standings(self, ids: Sequence[str] | None = None) -> list[Standing]:
        return list((await self._team.database.run(partial(table.load, ids=ids))).values())

    def user_of(self, stored: StoredUser) -> User:
        user = User(stored.id, stored.name, tuple(stored.groups))
        return User(user.id, user.name, user.groups, user.is_among(self.config.admins))

    def _changed(self, user_id: str | None) -> None:
        self._changes += 1
        self._last_change[user_id] = self._changes
        if user_id is None:
            self._due.update(self._known)
            self._may_have_missed = True
        else:
            # Also one who was forgotten as idle: a task or an instance of theirs may still run.
            self._outdated.add(user_id)
            self._due.add(user_id)
        self._follow()

    async def _read_due(self) -> None:
        if self._may_have_missed:
            changes = self._changes
            self._due |= await self._team.database.run(table.revoked) - self._revoked
            self._may_have_missed = self._has_changed(None, changes)
        if self._due:
            await self._read(list(self._due))

    async def _read(self, ids: Sequence[str]) -> None:
        left = set(ids)
        while left:
            changes = self._changes
            found = await self.standings(list(left))
            # What was read while a change of theirs came may be from before it.
            current = {user_id for user_id in left if not self._has_changed(user_id, changes)}
            left -= current
            self._due -= current
            self._outdated -= current
            for standing in found:
                if standing.user.id in current:
                    self._adopt(standing)

    def _has_changed(self, user_id: str | None, since: int) -> bool:
        return any(self._last_change.get(each, 0) > since for each in (user_id, None))

    def _adopt(self, standing: Standing) -> None:
        stored, grants = standing
        known = self._known[stored.id] = Known(self.user_of(stored), grants, bool(stored.revoked_by))
        if known.is_revoked:
            self._revoked.add(stored.id)
        else:
            self._revoked.discard(stored.id)
        for watcher in self._watchers:
            watcher(known)
