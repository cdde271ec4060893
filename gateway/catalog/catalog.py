"""Says which list a client is served, and fetches it when what is stored will not do."""

import asyncio
import time
from collections.abc import Iterable
from typing import Protocol

from gateway.catalog import freshness
from gateway.catalog.fetcher import Fetcher
from gateway.catalog.freshness import Freshness
from gateway.catalog.intake import Intake
from gateway.catalog.lists import Variant
from gateway.catalog.live import LiveList
from gateway.catalog.storage import Storage
from gateway.pool.pool import Pool
from gateway.pool.protocols import Owner
from gateway.servers.resolved import Resolved
from gateway.servers.server import Server
from gateway.servers.servers import Servers
from registry.tools.offer import Entry
from transports.protocol.failure import Failure


class ListListener(Protocol):
    def list_changed(self, server: Server, before: Entry | None, after: Entry, owner: Owner | None) -> None:
        """With an `owner`, the change is that one's alone."""

    def is_watching(self, resolved: Resolved) -> bool:
        """Whether any client would be told of a change to this server's list."""


class Catalog:
    def __init__(self, servers: Servers, pool: Pool, storage: Storage) -> None:
        self.storage = storage
        self.pool = pool
        self._intake = Intake(servers, pool, storage, self)
        self.live = self._intake.live
        self.fetcher = Fetcher(pool, self.live)
        self._servers = servers
        self._listeners: list[ListListener] = []
        pool.add_listener(self._intake)

    @property
    def ttl(self) -> float:
        return self._servers.settings.catalog_ttl

    def add_listener(self, listener: ListListener) -> None:
        self._listeners.append(listener)

    def stored(self, resolved: Resolved, features: str) -> Entry | None:
        if resolved.disabled:
            return None
        return self.storage.lists(resolved).best(_variant(resolved, features), resolved.on_disk.stamp)

    def exact(self, resolved: Resolved, features: str) -> Entry | None:
        return self.storage.lists(resolved).exact(_variant(resolved, features), resolved.on_disk.stamp)

    def live_for(self, resolved: Resolved, owner: Owner | None) -> LiveList | None:
        """What the owner's instance lists comes before the stored list."""
        slot = self.pool.find(resolved, owner)
        return self.live.get(slot.instance) if slot and slot.instance else None

    def live_entries(self, server: Server) -> list[Entry]:
        lives = (self.live.get(instance) for instance in self.pool.instances_of(server))
        return [live.entry for live in lives if live and live.entry]

    def all_entries(self, server: Server) -> list[Entry]:
        stored = [entry for lists in self.storage.all_lists(server) for entry in lists.entries.values()]
        return [*stored, *self.live_entries(server)]

    def failure(self, resolved: Resolved) -> Failure | None:
        """Why the last fetch failed. A failed start says more than the refusals that follow it."""
        failure = self.fetcher.attempts(resolved).asked.failure
        if failure is None:
            return None
        return self.pool.health(resolved.server).starts(resolved).failure or failure

    def missed(self, resolved: Resolved, features: str) -> None:
        """A client's list was answered without this server, so it must hear when that has one."""
        self.fetcher.attempts(resolved).missed()
        self.fetcher.retry_later(resolved, features)

    async def preload(self, servers: Iterable[Server]) -> None:
        """Before a reload offers these servers to anyone."""
        await self.storage.load(self.storage.lists_under(server, server.definition.key) for server in servers)

    async def load(self, servers: Iterable[Resolved]) -> None:
        await self.storage.load(map(self.storage.lists, servers))

    def judge(self, resolved: Resolved, entry: Entry | None) -> Freshness:
        return freshness.judge(entry, resolved.on_disk.stamp, self.ttl, time.time())

    def look_at_disk(self, resolved: Resolved, owner: Owner | None) -> None:
        stamp = resolved.look_at_disk().stamp
        self.pool.retire_if_edited(resolved, owner)
        if self.fetcher.attempts(resolved).has_new_files(stamp):
            self.reset_backoff(resolved.server)

    def seems_unable(self, resolved: Resolved) -> bool:
        if resolved.server.settings.command and not resolved.on_disk.program:
            return True
        return bool(self.failure(resolved) or self.pool.health(resolved.server).starts(resolved).failure)

    def may_fetch(self, resolved: Resolved) -> bool:
        return not resolved.disabled and not self.fetcher.attempts(resolved).asked.refusal(time.monotonic())

    def freshen(self, resolved: Resolved, features: str) -> None:
        if self.is_due(resolved, features, self.exact(resolved, features)):
            self.fetcher.fetch(resolved, features)

    def is_due(self, resolved: Resolved, features: str, entry: Entry | None) -> bool:
        """Whether to fetch this list now: `entry` is not fresh, and it is not too soon to try again."""
        if entry is None or freshness.is_empty(entry.listing):
            self.fetcher.retry_later(resolved, features)
        return self.judge(resolved, entry) is not Freshness.FRESH and self.may_fetch(resolved)

    async def refresh(self, resolved: Resolved, features: str) -> Failure | None:
        """Fetch now, whatever is stored. The other variants are fetched when they are next asked for."""
        await self.load([resolved])
        under_way = self.fetcher.under_way(resolved, features)
        if under_way and (failure := await asyncio.shield(under_way.task)):
            return failure
        self.look_at_disk(resolved, None)
        self.storage.doubt_verdict(resolved)
        old = self.exact(resolved, features)
        self.reset_backoff(resolved.server)
        if failure := await asyncio.shield(self.fetcher.fetch(resolved, features).task):
            return failure
        if old is None:
            self._intake.relist_private(resolved.server, resolved.key)
        if new := self.exact(resolved, features):
            self._outdate_others(resolved, _variant(resolved, features), new, has_changed=new is not old)
        return None

    def reset_backoff(self, server: Server) -> None:
        self.pool.reset_backoff(server)
        for attempts in self.fetcher.all_attempts(server):
            attempts.asked.reset()

    def sweep(self, now: float) -> None:
        self.storage.sweep(now)
        self.fetcher.retry(now, self._try_again)

    def announce(self, resolved: Resolved, before: Entry | None, after: Entry, owner: Owner | None) -> None:
        # A first list is no change to a client that has been waiting for it.
        if before or self.fetcher.attempts(resolved).was_missed:
            for listener in self._listeners:
                listener.list_changed(resolved.server, before, after, owner)

    def announce_stored(self, server: Server, key: str, before: Entry, after: Entry) -> None:
        """Another replica has found the change."""
        self._intake.relist_private(server, key)
        for listener in self._listeners:
            listener.list_changed(server, before, after, None)

    def list_stored(self, resolved: Resolved) -> None:
        self.fetcher.succeeded(resolved)

    def _try_again(self, resolved: Resolved, features: str) -> bool:
        """So that a host which stays connected gets a server's tools once it has any."""
        if resolved.server.is_retired or resolved.is_outdated:
            return False
        entry = self.stored(resolved, features)
        if entry and not freshness.is_empty(entry.listing):
            return False
        if entry and self.judge(resolved, entry) is Freshness.FRESH:
            return self._is_watched(resolved)
        if self.fetcher.under_way(resolved, features):
            return True
        if self._is_watched(resolved):
            self.fetcher.fetch(resolved, features)
            return True
        return False

    def _is_watched(self, resolved: Resolved) -> bool:
        return any(listener.is_watching(resolved) for listener in self._listeners)

    def _outdate_others(self, resolved: Resolved, variant: Variant, new: Entry, *, has_changed: bool) -> None:
        lists = self.storage.lists(resolved)
        for other, entry in list(lists.entries.items()):
            if entry is new:
                continue
            entry.make_old()
            if has_changed and other.is_beside(variant):
                # The new list is nearer the truth than that one.
                lists.remove(other)
                self.announce(resolved, entry, new, None)
        self.storage.save_soon(resolved)


def _variant(resolved: Resolved, features: str) -> Variant:
    return Variant(features, resolved.place, resolved.on_disk.program)
