"""Fetches lists: each once at a time, a few servers at once, and not too soon after a failure."""

import asyncio
import functools
import time
from collections.abc import Callable, Hashable, Mapping
from weakref import WeakKeyDictionary

from gateway.catalog.attempts import Attempts
from gateway.catalog.live import LiveList
from gateway.pool.instance import Instance, is_refused_handshake
from gateway.pool.pool import Pool
from gateway.pool.protocols import Owner
from gateway.pool.slot import Role, Slot
from gateway.pool.turns import Turns
from gateway.servers.resolved import Resolved
from gateway.servers.server import Server
from transports.protocol.client_info import ClientInfo
from transports.protocol.failure import Failure
from transports.protocol.tasks import spawn
from transports.stdio.activity import Usage, usage

_SETTLING_ROUNDS = 3
_OPENING_SECONDS = 1


class Fetch:
    task: asyncio.Task[Failure | None]

    def __init__(self, own: Slot | None) -> None:
        self.own = own  # a client's slot, which is tried before the gateway's
        self.own_end: asyncio.Future[Failure | None] = asyncio.get_running_loop().create_future()
        self.began = self.last_active = time.monotonic()
        self.instance: Instance | None = None  # None while it waits for its turn
        self._signs_of_life = 0
        self._usage = Usage()

    def end_for(self, owner: Owner) -> asyncio.Future[Failure | None]:
        """A client whose own instance has listed need not wait until a list is stored."""
        return self.own_end if self.own and self.own.owner is owner else self.task

    def end_own(self, failure: Failure | None) -> None:
        if not self.own_end.done():
            self.own_end.set_result(failure)

    async def look_for_activity(self) -> None:
        """A server that is slow to start is busy. One that has hung is not."""
        instance = self.instance
        if instance and instance.signs_of_life:
            used = await asyncio.to_thread(usage, instance.pids) if instance.pids else Usage()
            if instance.signs_of_life == self._signs_of_life and not used.shows_work_since(self._usage):
                return
            self._signs_of_life = instance.signs_of_life
            self._usage = used
        elif instance and time.monotonic() - instance.started > _OPENING_SECONDS:
            # It still waits for a secret, or for its first connection.
            return
        self.last_active = time.monotonic()


class Fetcher:
    def __init__(self, pool: Pool, live: Mapping[Instance, LiveList]) -> None:
        self._pool = pool
        self._live = live
        self._fetches: dict[Hashable, Fetch] = {}
        self._attempts: WeakKeyDictionary[Server, dict[int, Attempts]] = WeakKeyDictionary()
        self._last_failures: WeakKeyDictionary[Server, Failure] = WeakKeyDictionary()
        self._retries: dict[tuple[Resolved, str], None] = {}
        self._turns = Turns()

    def attempts(self, resolved: Resolved) -> Attempts:
        """A folder in which the server cannot start says nothing about the next one."""
        known = self._attempts.setdefault(resolved.server, {})
        if resolved.identity not in known:
            known[resolved.identity] = Attempts(resolved.server)
            if len(known) > resolved.server.most_remembered:
                del known[next(iter(known))]
        return known[resolved.identity]

    def all_attempts(self, server: Server) -> list[Attempts]:
        return list(self._attempts.get(server, {}).values())

    def last_failure(self, server: Server) -> Failure | None:
        """Why the latest fetch failed, for whichever caller it was."""
        return self._last_failures.get(server)

    def under_way(self, resolved: Resolved, features: str) -> Fetch | None:
        return self._fetches.get((resolved, features))

    def fetch(self, resolved: Resolved, features: str, own: Slot | None = None) -> Fetch:
        """By an instance of the gateway's own. A client's is tried first if it is given, and stays for its calls."""
        new_slot = functools.partial(self._pool.listing_slot, resolved, ClientInfo.with_features(features))
        return self._fetch_once((resolved, features), resolved, new_slot, own)

    def fetch_by(self, slot: Slot) -> Fetch:
        """By a client's own instance, which then stays for its calls."""
        return self._fetch_once(slot, slot.resolved, lambda: slot)

    def succeeded(self, resolved: Resolved) -> None:
        self.attempts(resolved).succeeded(time.monotonic())
        self._last_failures.pop(resolved.server, None)

    def retry_later(self, resolved: Resolved, features: str) -> None:
        if not resolved.server.is_inline and not resolved.disabled:
            self._retries[resolved, features] = None

    def retry(self, now: float, try_again: Callable[[Resolved, str], bool]) -> None:
        """`try_again` fetches if the time has come, and says whether to keep asking."""
        for resolved, features in list(self._retries):
            if now >= self.attempts(resolved).unasked.until and not try_again(resolved, features):
                del self._retries[resolved, features]

    def _fetch_once(
        self, key: Hashable, resolved: Resolved, slot: Callable[[], Slot], own: Slot | None = None
    ) -> Fetch:
        if key not in self._fetches:
            fetch = self._fetches[key] = Fetch(own)
            fetch.task = spawn(self._fetch(key, resolved, slot))
        return self._fetches[key]

    async def _fetch(self, key: Hashable, resolved: Resolved, slot: Callable[[], Slot]) -> Failure | None:
        fetch = self._fetches[key]
        failure = None
        try:
            failure = await self._turns.run(functools.partial(self._attempt, fetch, resolved, slot))
        finally:
            del self._fetches[key]
            fetch.end_own(failure)
        return failure

    async def _attempt(self, fetch: Fetch, resolved: Resolved, slot: Callable[[], Slot]) -> Failure | None:
        began = time.monotonic()
        try:
            if not (fetch.own and await self._store_by(fetch, fetch.own)):
                await self._list(fetch, slot())
        except Failure as failure:
            resolved.server.note_failure()
            self.attempts(resolved).failed(failure, began, time.monotonic())
            self._last_failures[resolved.server] = failure.copy()
            return failure
        self.succeeded(resolved)
        return None

    async def _store_by(self, fetch: Fetch, own: Slot) -> bool:
        """False if that gave no list for others, for a reason that may be this client's alone."""
        try:
            instance = own.start()
        except Failure:
            return False
        instance.list_for_all()
        try:
            live = await self._list(fetch, own)
        except Failure as failure:
            if instance.is_ahead:
                instance.drain()
            if is_refused_handshake(failure) or instance.was_called:
                return False
            raise
        if own.instance is instance and not live.is_stored:
            fetch.end_own(None)
        return live.is_stored

    async def _list(self, fetch: Fetch, slot: Slot) -> LiveList:
        was_running = slot.instance is not None and slot.instance.is_ready
        try:
            fetch.instance = slot.start()
            async with slot.using() as instance:
                return await self._list_on(instance, again=was_running)
        finally:
            if slot.role is Role.LISTING:
                slot.close()

    async def _list_on(self, instance: Instance, *, again: bool) -> LiveList:
        live = self._live.get(instance)
        if live is None:
            raise instance.peer.ended or Failure("unavailable", "it ended before it had listed its tools")
        if again:
            live.relist()
        if failure := await live.settled():
            raise failure
        # Some servers add tools just after their start.
        for _ in range(_SETTLING_ROUNDS):
            if live.fetch:
                await asyncio.wait([live.fetch])
        return live
