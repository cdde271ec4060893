"""When an answer waits for a server's list, and for how long. With a true list stored it waits for no start."""

import asyncio
import math
import time
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gateway.catalog import freshness
from gateway.catalog.catalog import Catalog
from gateway.catalog.fetcher import Fetch
from gateway.catalog.freshness import Freshness
from gateway.catalog.lists import without_apps
from gateway.catalog.live import LiveList
from gateway.pool.protocols import Owner
from gateway.pool.slot import Slot
from gateway.servers.resolved import Resolved
from registry.tools.offer import Entry
from transports.protocol.client_info import APPS, ClientInfo
from transports.protocol.tasks import Breaks

# Hosts give a server 30 s or more to list. What comes later is announced by list_changed.
LIST_SECONDS = 20
_ANNOUNCED_SECONDS = 1  # for a list that a running instance has said is out of date
_IDLE_SECONDS = 1  # with no sign of work, after which a server no longer holds up the others' lists
_POLL_SECONDS = 0.2
Progress = Callable[[int, int, list[str]], None]  # how many are done, of how many, and the names of the others


class Wanted(NamedTuple):
    resolved: Resolved
    features: str  # of the stored list
    client: ClientInfo  # what its own instance would be told

    @property
    def is_its_own(self) -> bool:
        """Not so for the commands, which are shown more than their instances would list."""
        return self.features == self.client.features


@dataclass(frozen=True)
class Patience:
    # Counted from the start of a fetch, so clients that come later do not pay for it anew.
    seconds: float | None = None
    # A server that was slow to fail last time is waited for again only if it is named here.
    named: Container[str] = ()
    # A list that was given to a client with other features will not do.
    exact: bool = False
    # Such a list will do so well that the right one need not be fetched.
    is_rough: bool = False
    # A list from before this time lacks a tool that the client has named.
    doubted_before: float = 0
    # A server that seems unable to start is tried, though its list is stored.
    proves_start: bool = False
    # The client is about to start the servers that it has named, so it may as well list them itself.
    starts_named: bool = False
    progress: Progress | None = None

    @property
    def is_demanding(self) -> bool:
        """Whether it may want more than a fresh list."""
        return self.exact or self.proves_start or bool(self.doubted_before)


class _Awaited(NamedTuple):
    name: str
    has_list: bool  # which is served if the server is slow


async def for_lists(
    catalog: Catalog, wanted: Sequence[Wanted], owner: Owner, patience: Patience, *, has_others: bool
) -> bool:
    """Start the fetches that are due, and wait for the servers that have no true list to serve. True if there were any.

    `has_others`: the answer has other servers' lists, whatever comes of these.
    """
    await catalog.load(each.resolved for each in wanted)
    wait = _Wait(catalog, owner, patience, has_others)
    breaks = Breaks()
    for each in wanted:
        await breaks.take()
        if not each.resolved.disabled:
            wait.add(each)
    return await wait.run()


class _Wait:
    def __init__(self, catalog: Catalog, owner: Owner, patience: Patience, has_any_list: bool) -> None:
        self._catalog = catalog
        self._owner = owner
        self._patience = patience
        self._awaited: dict[Fetch, _Awaited] = {}
        self._announced: list[asyncio.Task[object]] = []
        self._has_any_list = has_any_list
        self._room: int | None = None  # for instances of the owner's own

    def add(self, wanted: Wanted) -> None:
        catalog = self._catalog
        resolved = wanted.resolved
        catalog.look_at_disk(resolved, self._owner)
        live = catalog.live_for(resolved, self._owner)
        if live and live.entry and live.instance.slot.is_private:
            self._has_any_list = True
            self._check_own(live)
        elif resolved.server.is_defined_in_code and not resolved.server.settings.shared:
            self._start_own(wanted)
        else:
            self._check_stored(wanted)
        if live and live.fetch and (live.is_outdated or self._patience.exact):
            self._announced.append(live.fetch)

    async def run(self) -> bool:
        if self._announced:
            await asyncio.wait(self._announced, timeout=_ANNOUNCED_SECONDS)
        if not self._awaited:
            return bool(self._announced)
        seconds = self._patience.seconds or math.inf
        deadline = max(fetch.began for fetch in self._awaited) + seconds
        reported = 0
        while (pending := await self._still_worth_waiting_for()) and time.monotonic() < deadline:
            if self._patience.progress and len(pending) != reported:
                reported = len(pending)
                names = [self._awaited[fetch].name for fetch in pending]
                self._patience.progress(len(self._awaited) - reported, len(self._awaited), names)
            await asyncio.wait([fetch.end_for(self._owner) for fetch in pending], timeout=_POLL_SECONDS)
        return True

    def _check_own(self, live: LiveList) -> None:
        assert live.entry
        has_expired = live.entry.expires is not None and time.time() >= live.entry.expires
        if has_expired or self._is_doubted(live.instance.resolved, live.entry.fetched):
            live.changed()

    def _start_own(self, wanted: Wanted) -> None:
        if self._catalog.may_fetch(wanted.resolved):
            slot = self._catalog.pool.slot_for(wanted.resolved, self._owner, wanted.client)
            self._awaited[self._catalog.fetcher.fetch_by(slot)] = _Awaited(wanted.resolved.server.name, False)

    def _check_stored(self, wanted: Wanted) -> None:
        catalog = self._catalog
        resolved, _, client = wanted
        features = self._sufficient_features(wanted)
        exact = catalog.exact(resolved, features)
        is_of_another_revision = exact is not None and not self._is_of_its_revision(wanted, exact)
        if is_of_another_revision:
            exact = None
        entry = exact if self._patience.exact else catalog.stored(resolved, features)
        verdict = catalog.judge(resolved, entry)
        will_do = self._patience.is_rough and verdict is Freshness.FRESH
        fetch = None
        if not will_do and catalog.is_due(resolved, features, exact):
            # Two revisions would go on replacing each other's list. The gateway's own holds for both.
            own = None if is_of_another_revision else self._own_slot(wanted, verdict)
            fetch = catalog.fetcher.fetch(resolved, features, own)
        if entry and verdict is not Freshness.WRONG:
            self._has_any_list |= not freshness.is_empty(entry.listing)
            if client.supports(APPS) and not exact:
                # A list that was given to another client may name no pages.
                verdict = Freshness.DOUBTFUL
            if catalog.may_fetch(resolved) and self._is_doubted(resolved, entry.fetched):
                fetch = catalog.fetcher.fetch(resolved, features)
                verdict = Freshness.DOUBTFUL
        if self._patience.proves_start and catalog.seems_unable(resolved) and catalog.may_fetch(resolved):
            fetch = catalog.fetcher.fetch(resolved, features)
            verdict = Freshness.WRONG
        name = resolved.server.name
        has_hung = catalog.fetcher.attempts(resolved).fails_slowly and name not in self._patience.named
        if fetch and verdict in (Freshness.WRONG, Freshness.DOUBTFUL) and not has_hung:
            self._awaited[fetch] = _Awaited(name, has_list=verdict is Freshness.DOUBTFUL)

    def _is_of_its_revision(self, wanted: Wanted, entry: Entry) -> bool:
        revision = self._catalog.storage.lists(wanted.resolved).revision_of(entry)
        return not revision or (wanted.is_its_own and revision == wanted.client.revision)

    def _own_slot(self, wanted: Wanted, verdict: Freshness) -> Slot | None:
        """A client that needs the process anyway lists it itself, so that it starts once."""
        resolved, features, client = wanted
        server, pool = resolved.server, self._catalog.pool
        will_start = self._patience.starts_named and server.name in self._patience.named
        if not (verdict is Freshness.WRONG or will_start) or self._catalog.fetcher.under_way(resolved, features):
            return None
        # Only the gateway's own handshake finds out whether a remote server has sessions.
        if server.settings.shared or not server.settings.command or not wanted.is_its_own:
            return None
        if self._room is None:
            self._room = pool.room_ahead(self._owner)
        slot = pool.find(resolved, self._owner)
        if not self._room or (slot and slot.instance):
            return None
        self._room -= 1
        return pool.slot_for(resolved, self._owner, client)

    def _sufficient_features(self, wanted: Wanted) -> str:
        """A shared server's list that was stored without Apps is still true for a client that has none."""
        resolved, features, client = wanted
        if not resolved.server.settings.shared or client.supports(APPS) or self._catalog.exact(resolved, features):
            return features
        fewer = without_apps(features)
        return fewer if self._catalog.exact(resolved, fewer) else features

    def _is_doubted(self, resolved: Resolved, fetched: float) -> bool:
        if fetched >= self._patience.doubted_before:
            return False
        return self._catalog.fetcher.attempts(resolved).may_recheck(time.monotonic())

    async def _still_worth_waiting_for(self) -> list[Fetch]:
        """One that shows no sign of work is left behind, if there is anything to answer with."""
        ends = [fetch.end_for(self._owner) for fetch in self._awaited]
        self._has_any_list |= any(end.done() and not end.result() for end in ends)
        spares_others = self._has_any_list and self._patience.seconds is not None
        pending = []
        for fetch, awaited in self._awaited.items():
            if fetch.end_for(self._owner).done():
                continue
            if awaited.has_list or spares_others:
                await fetch.look_for_activity()
                if time.monotonic() - fetch.last_active > _IDLE_SECONDS:
                    continue
            pending.append(fetch)
        return pending
