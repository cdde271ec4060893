"""The bearer tokens of a team on PostgreSQL: as a replica follows them, and as a command edits them."""

import asyncio
from collections.abc import Callable
from typing import Any

from gateway.team.team import Team
from registry.secrets.tokens import Token, TokenStore
from registry.store import changes, tokens
from registry.store.changes import Change
from registry.store.database import T
from registry.store.postgres import Postgres


class FollowedTokens:
    def __init__(self, team: Team) -> None:
        self._database = team.database
        self._tokens: list[Token] = []
        self._readings = 0
        team.subscribe(tokens.TOPIC, team.follow_access(self.load))

    async def load(self) -> None:
        self._tokens = await self._database.run(tokens.load)
        self._readings += 1

    def stamp(self) -> object:
        return self._readings

    def read(self) -> list[Token]:
        return self._tokens


class StoredTokens(TokenStore):
    """It needs no running replica."""

    def __init__(self, url: str) -> None:
        self._url = url

    def read(self) -> list[Token]:
        return asyncio.run(self._run(tokens.load))

    def edit(self, change: Callable[[list[Token]], list[Token]]) -> None:
        def work(connection: Any) -> None:
            before = tokens.load_for_editing(connection)
            tokens.replace(connection, before, change(before))
            changes.publish(connection, Change("command", tokens.TOPIC, ""))

        asyncio.run(self._run(work))

    async def _run(self, work: Callable[[Any], T]) -> T:
        async with Postgres(self._url) as database:
            return await database.run(work)
