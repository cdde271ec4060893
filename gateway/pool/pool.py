"""Every instance that runs: which slot an owner gets, how many there may be, and when an idle one stops."""

import asyncio
import contextlib
import functools
import itertools
from collections.abc import Collection, Iterable
from typing import TypeVar
from weakref import WeakKeyDictionary

from gateway import limits
from gateway.pool.health import Health
from gateway.pool.instance import Instance
from gateway.pool.protocols import Connect, InstanceListener, Owner
from gateway.pool.slot import Role, Slot
from gateway.pool.spares import Spares
from gateway.pool.turns import Turns
from gateway.servers.resolved import Resolved
from gateway.servers.server import Server
from gateway.servers.servers import Changes, Servers
from transports.protocol.client_info import FULL_HOST, ClientInfo
from transports.protocol.failure import Failure
from transports.protocol.tasks import spawn

Group = TypeVar("Group")
Member = TypeVar("Member")
Value = TypeVar("Value")
# An instance that was started only to be listed waits this long for a first call.
_UNCALLED_SECONDS = 30
# An empty shared slot is kept for longer than the delay after its crash.
_VACANT_SECONDS = 60


def shared_client(server: Server) -> ClientInfo:
    """What a shared instance is told of its client, which stands for all of them."""
    return FULL_HOST if server.relays_roots(False) else FULL_HOST.without_roots


class Pool:
    def __init__(self, servers: Servers, connect: Connect) -> None:
        self.listeners: list[InstanceListener] = []
        self.instances: dict[Instance, None] = {}
        self.spares = Spares(servers, functools.partial(self._new_slot, role=Role.PRIVATE))
        self._servers = servers
        self._connect = connect
        self._slots: dict[Server, dict[Slot, None]] = {}
        self._instances_of: dict[Server, dict[Instance, None]] = {}
        self._shared: dict[Resolved, Slot] = {}
        self._private: dict[Owner, dict[Resolved, Slot]] = {}
        self._health: WeakKeyDictionary[Server, Health] = WeakKeyDictionary()
        self._teardowns: set[asyncio.Task[None]] = set()
        self._turns = Turns()
        self._is_closed = False

    def add_listener(self, listener: InstanceListener) -> None:
        self.listeners.append(listener)

    def health(self, server: Server) -> Health:
        if server not in self._health:
            self._health[server] = Health()
        return self._health[server]

    @property
    def running_servers(self) -> Collection[Server]:
        """It follows later starts and stops."""
        return self._instances_of.keys()

    def instances_of(self, server: Server) -> list[Instance]:
        return list(self._instances_of.get(server, ()))

    def slots_of(self, server: Server) -> list[Slot]:
        return list(self._slots.get(server, ()))

    def private_slots(self, owner: Owner) -> list[Slot]:
        return list(self._private.get(owner, {}).values())

    def shared_slots(self) -> list[Slot]:
        return list(self._shared.values())

    def find(self, resolved: Resolved, owner: Owner | None) -> Slot | None:
        """The slot that serves this owner, if it has one yet."""
        if resolved.server.settings.shared:
            return self._shared.get(resolved)
        owned = self._private.get(owner) if owner else None
        return owned.get(resolved) if owned else None

    def slot_for(self, resolved: Resolved, owner: Owner, client: ClientInfo) -> Slot:
        slot = self.find(resolved, owner)
        if slot and (slot.instance or slot.subscribers) and not _was_started_for_another(slot, client):
            return slot
        if resolved.server.settings.shared:
            return self.listing_slot(resolved, client)
        if slot and slot.client == client:
            return slot
        if slot:
            # Another connection of this owner's made it, with other capabilities.
            slot.close()
        slot = self.spares.take(resolved, client) or self._new_slot(resolved, client, Role.PRIVATE)
        self._private.setdefault(owner, {})[resolved] = slot
        slot.assign(owner)
        return slot

    def listing_slot(self, resolved: Resolved, client: ClientInfo) -> Slot:
        """Where the gateway lists a server: its shared slot, or else a new one, which the caller closes."""
        if not resolved.server.settings.shared:
            return self._new_slot(resolved, client, Role.LISTING)
        if resolved not in self._shared:
            self._shared[resolved] = self._new_slot(resolved, shared_client(resolved.server), Role.SHARED)
        return self._shared[resolved]

    def room_ahead(self, owner: Owner) -> int:
        """How many more instances may run for calls that this owner has yet to make."""
        if owner.is_anyone:
            return 0
        instances = (slot.instance for slot in self.private_slots(owner))
        uncalled = sum(instance is not None and instance.is_ahead for instance in instances)
        most = int(self._servers.settings.max_instances * limits.UNCALLED_SHARE)
        return max(min(limits.UNCALLED_INSTANCES - uncalled, most - len(self.instances)), 0)

    def start_ahead(self, wanted: Iterable[tuple[Resolved, ClientInfo]], owner: Owner) -> None:
        """In the background. A failure is left for the first call to report."""
        for resolved, client in itertools.islice(wanted, limits.UNCALLED_INSTANCES):
            slot = self.slot_for(resolved, owner, client)
            if slot.instance:
                slot.instance.expect_calls()
            else:
                spawn(self._turns.run(functools.partial(self._start_ahead, slot, owner)))

    def retire_if_edited(self, resolved: Resolved, owner: Owner | None) -> None:
        """A client that connects now would start the new files. One that has stayed connected keeps what it has."""
        stamp = resolved.on_disk.stamp
        for instance in self.instances_of(resolved.server):
            slot = instance.slot
            if slot.resolved is not resolved or slot.role is Role.LISTING or stamp in ("", instance.on_disk.stamp):
                continue
            has_come_back = slot.owner is owner and owner is not None and owner.came_back > instance.started
            has_nothing_to_lose = resolved.server.settings.openapi or (instance.is_ahead and not instance.work)
            if has_come_back or slot.owner is None or has_nothing_to_lose:
                instance.retire("its files changed")

    def release(self, owner: Owner) -> None:
        for slot in self.private_slots(owner):
            # Others may be waiting for its list, and a first download should not have to begin again.
            is_listing = slot.instance is not None and slot.instance.lists_for_all and slot.instance.is_ahead
            slot.close(drain=is_listing)

    def release_user(self, user_id: str) -> None:
        """The instances that this user's clients share."""
        for slot in self.shared_slots():
            if _user_of(slot) == user_id:
                slot.close()

    def reset_backoff(self, server: Server) -> None:
        """What kept it from running may have been put right."""
        if server in self._health:
            self._health[server].reset_backoff()
        for slot in self.slots_of(server):
            slot.crashes.reset()

    def reconfigure(self, changes: Changes) -> None:
        """Calls in flight finish first."""
        for server in {*changes.retired, *(resolved.server for resolved in changes.outdated)}:
            for slot in self.slots_of(server):
                if server.is_retired or slot.resolved.is_outdated:
                    slot.close(drain=True)
        self.spares.configure()

    def sweep(self, now: float) -> None:
        for instance in [instance for instance in self.instances if _is_idle(instance, now)]:
            instance.stop("it was idle")
        empty = [slot for slots in self._slots.values() for slot in slots if slot.instance is None]
        for slot in empty:
            if slot.subscribers:
                _try_to_start(slot)
            elif _is_vacant(slot, now):
                slot.close()
        for slot in self.spares.restock():
            if self._has_room:
                _try_to_start(slot)

    async def close(self) -> None:
        self._is_closed = True
        for instance in list(self.instances):
            instance.slot.close()
            instance.stop()
        await self.wait_for_teardowns()

    async def wait_for_teardowns(self) -> None:
        """Of the instances that have been stopped so far."""
        # Lets the starts that were cancelled begin their teardown.
        await asyncio.sleep(0)
        if self._teardowns:
            await asyncio.wait(self._teardowns)

    def start_instance(self, slot: Slot) -> Instance:
        if self._is_closed:
            raise Failure("unavailable", "the gateway is stopping. Try again")
        self._check_users_quota(slot)
        self._check_quota(_quota_of(slot))
        self._make_room()
        instance = Instance(slot, self._connect)
        self.instances[instance] = None
        self._instances_of.setdefault(slot.server, {})[instance] = None
        return instance

    def instance_ended(self, instance: Instance, teardown: asyncio.Task[None] | None) -> None:
        del self.instances[instance]
        _remove(self._instances_of, instance.server, instance)
        if teardown:
            self._teardowns.add(teardown)
            teardown.add_done_callback(self._teardowns.discard)
        for listener in self.listeners:
            listener.instance_ended(instance)

    def slot_closed(self, slot: Slot) -> None:
        _remove(self._slots, slot.server, slot)
        if self.find(slot.resolved, slot.owner) is not slot:
            return
        if slot.owner:
            _remove(self._private, slot.owner, slot.resolved)
        else:
            del self._shared[slot.resolved]

    @property
    def _has_room(self) -> bool:
        return len(self.instances) < self._servers.settings.max_instances

    def _new_slot(self, resolved: Resolved, client: ClientInfo, role: Role) -> Slot:
        slot = Slot(self, resolved, client, role, self.health(resolved.server))
        self._slots.setdefault(resolved.server, {})[slot] = None
        return slot

    async def _start_ahead(self, slot: Slot, owner: Owner) -> None:
        if not (slot.instance or self.room_ahead(owner)):
            return
        with contextlib.suppress(Failure):
            instance = slot.start()
            instance.expect_calls()
            await instance.wait_for_start()

    def _check_users_quota(self, slot: Slot) -> None:
        team = self._servers.config.settings.team
        user = _user_of(slot)
        if team is None or user is None:
            return
        most = team.instances_per_user
        held = [each for each in self.instances if _user_of(each.slot) == user]
        if len(held) >= most and not _evict_one(each for each in held if each.is_ahead):
            raise Failure(
                "busy", f"you have {most} instances running, which is team.instances_per_user. Close a session"
            )

    def _check_quota(self, quota: str | None) -> None:
        if not quota:
            return
        share = max(int(self._servers.settings.max_instances * limits.INSTANCES_PER_TOKEN_SHARE), 1)
        held = [each for each in self.instances if _quota_of(each.slot) == quota]
        if len(held) >= share and not _evict_one(each for each in held if each.is_ahead):
            raise Failure("busy", f"this token has {share} instances, its share of max_instances. Close a session")

    def _make_room(self) -> None:
        if self._has_room or _evict_one(self.instances):
            return
        most = self._servers.settings.max_instances
        raise Failure("busy", f"{most} instances are running. Close some clients, or raise max_instances")


def _quota_of(slot: Slot) -> str | None:
    if slot.role is Role.SHARED:
        return slot.resolved.personal.account
    return slot.owner.quota if slot.owner else None


def _user_of(slot: Slot) -> str | None:
    """The id of the signed-in user that it runs for, also if their clients share it."""
    user = slot.resolved.personal.user or (slot.owner.user if slot.owner else None)
    return user.id if user else None


def _evict_one(instances: Iterable[Instance]) -> bool:
    for instance in instances:
        if not (instance.was_called or instance.work or instance.slot.subscribers):
            instance.stop()
            return True
    return False


def _was_started_for_another(slot: Slot, client: ClientInfo) -> bool:
    """Its owner may list in one revision, or with some capabilities, and then call with others."""
    instance = slot.instance
    return (
        slot.is_private and instance is not None and instance.is_ahead and not instance.work and slot.client != client
    )


def _try_to_start(slot: Slot) -> None:
    with contextlib.suppress(Failure):
        slot.start()


def _is_vacant(slot: Slot, now: float) -> bool:
    if slot.role is not Role.SHARED or now - slot.last_used < _VACANT_SECONDS:
        return False
    # `status` goes on showing why a configured server ended.
    return slot.server.is_inline or slot.crashes.failure is None


def _is_idle(instance: Instance, now: float) -> bool:
    slot = instance.slot
    if instance.work or slot.subscribers:
        return False
    patience = instance.server.idle_timeout
    if not instance.was_called and instance.is_expected:
        return now - slot.last_used >= patience
    if not instance.was_called and (slot.role is Role.SHARED or instance.server.is_inline or instance.lists_for_all):
        return now - slot.last_used >= min(patience, _UNCALLED_SECONDS)
    if not slot.is_private:
        return now - slot.last_used >= patience
    away_since = slot.owner.away_since if slot.owner else None
    return away_since is not None and now - max(slot.last_used, away_since) >= patience


def _remove(groups: dict[Group, dict[Member, Value]], group: Group, member: Member) -> None:
    """An empty group goes too, so that it keeps nothing alive."""
    members = groups.get(group, {})
    members.pop(member, None)
    if not members:
        groups.pop(group, None)
