"""Keeps a copy in memory in step with the database."""

import asyncio
from collections.abc import Awaitable, Callable

from registry.store.database import StoreError
from transports.protocol.tasks import spawn

_RETRY_SECONDS = 0.5
_POLL_SECONDS = 0.02


class Follower:
    """A subscriber. Changes that come during one reading lead to one more, and a reading that fails is tried again."""

    def __init__(self, read: Callable[[], Awaitable[object]]) -> None:
        self._read = read
        self._changes = 0
        self._followed = 0  # how many of them the copy has
        self._reading: asyncio.Task[None] | None = None

    def __call__(self, _: str | None = None) -> None:
        self._changes += 1
        if self._reading is None or self._reading.done():
            self._reading = spawn(self._catch_up())

    async def wait(self) -> None:
        """Until the copy has the changes that it was told of so far."""
        changes = self._changes
        while self._followed < changes:
            await asyncio.sleep(_POLL_SECONDS)

    async def _catch_up(self) -> None:
        while self._followed < self._changes:
            changes = self._changes
            try:
                await self._read()
            except StoreError:
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                self._followed = changes
