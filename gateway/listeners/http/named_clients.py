"""The leases of clients that have no session id: which replica has each, and when this one lets its own go."""

import hashlib
import time
from dataclasses import dataclass

from gateway.listeners.http.principal import Principal
from gateway.relay.caller import Caller
from gateway.relay.relay import Relay
from gateway.team.follower import Follower
from gateway.team.replicated import Replicated
from transports.protocol.tasks import spawn

_TOPIC = "leases"
_SWEEP_SECONDS = 30
_Key = tuple[str | None, str | None]  # the account and the session name


@dataclass(slots=True)
class _Known:
    holder: str
    caller: Caller
    lease: str
    is_used: bool = True  # since the last sweep


class NamedClients:
    def __init__(self, relay: Relay, team: Replicated) -> None:
        self._relay = relay
        self._team = team
        self._known: dict[_Key, _Known] = {}
        self._sweep_at = time.monotonic() + _SWEEP_SECONDS
        team.subscribe(_TOPIC, Follower(self._drop_lost))

    def holder(self, principal: Principal, name: str | None) -> str | None:
        known = self._known.get((principal.account, name))
        if known is None:
            return None
        known.is_used = True
        return known.holder

    async def claim(self, principal: Principal, caller: Caller, gone: str | None = None) -> str:
        """The replica that has the client now. Raises StoreError."""
        key = principal.account, caller.session_name or None
        lease = f"client {hashlib.sha256(ascii(key).encode()).hexdigest()}"
        claim = await self._team.leases.claim(lease, gone)
        self._known[key] = _Known(claim.holder, caller, lease)
        if claim.was_orphaned:
            self._relay.clients.moved_here(caller)
            # The last holder may only have been cut off.
            spawn(self._team.tell(_TOPIC, ""))
        return claim.holder

    def sweep(self, now: float) -> None:
        if now < self._sweep_at:
            return
        self._sweep_at = now + _SWEEP_SECONDS
        released = []
        for key, known in list(self._known.items()):
            is_own = known.holder == self._team.id
            if known.is_used or (is_own and self._relay.clients.is_worth_keeping(known.caller)):
                known.is_used = False
                continue
            del self._known[key]
            if is_own:
                released.append(known.lease)
        self._team.leases.release_soon(released)

    async def _drop_lost(self) -> None:
        own = {key: known for key, known in self._known.items() if known.holder == self._team.id}
        held = await self._team.leases.held()
        for key, known in own.items():
            if known.lease not in held and self._known.get(key) is known:
                del self._known[key]
                self._relay.clients.moved_away(known.caller)
