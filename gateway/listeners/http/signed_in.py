"""The gateway as a resource server: it tells the user from an access token. A user's tokens share a principal."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from gateway.listeners.http.head import BEARER
from gateway.listeners.http.principal import Principal
from gateway.listeners.http.refusal import INVALID_TOKEN, Refusal, past_limit, unauthorized
from gateway.listeners.http.replay import ReplayBudget
from gateway.listeners.http.request import NotLoaded, Request
from gateway.listeners.http.sse import MESSAGES_PATH
from gateway.relay.caller import Caller
from gateway.relay.relay import Relay
from gateway.team.passes import PREFIXES, Pass
from gateway.team.users import Known, Users
from registry.store.database import StoreError
from registry.users import User

_TOKENS_KEPT = 2**15
_SWEEP_SECONDS = 10
_ENDED = "This sign-in has expired or was revoked. Sign in again."


@dataclass(slots=True)
class _Present:
    principal: Principal
    known: Known
    seen: float


class SignedIn:
    prefix = PREFIXES["access"].encode()

    def __init__(self, relay: Relay, users: Users, budget: ReplayBudget) -> None:
        self._relay = relay
        self._users = users
        self._budget = budget
        self.opened: dict[bytes, Pass] = {}  # by the header, in its usual spelling
        self._present: dict[str, _Present] = {}
        self._generation = relay.servers.generation
        self._sweep_at = 0.0
        users.watch(self._follow)

    def __iter__(self) -> Iterator[Principal]:
        return (present.principal for present in self._present.values())

    def challenge(self, request: Request | None) -> bytes:
        """What a 401 adds, so that a client finds out where to sign in."""
        path = request.head.path.removesuffix("/") if request else "/mcp"
        resource = {MESSAGES_PATH: "/sse", "/metrics": "/mcp"}.get(path, path)
        return f', resource_metadata="{self._users.url}/.well-known/oauth-protected-resource{resource}"'.encode()

    def authenticate(self, request: Request, header: bytes) -> Principal:
        """Raises Refusal or NotLoaded."""
        held = self.opened.get(header) or self._open(request, header)
        now = time.time()
        if held.expires <= now:
            raise self._unauthorized(request, "This access token has expired. Refresh it.")
        known = self._users.known(held.user_id)
        grant = known.grants.get(held.grant_id) if known else None
        if known is None or grant is None:
            raise NotLoaded(self._load(request, held))
        only = grant.server or held.server
        if only is not None and only != request.server:
            raise self._unauthorized(request, f"This access token was issued for /mcp/{only} only.")
        if self._generation != self._relay.servers.generation:
            self.reconfigure()
        present = self._present.get(held.user_id) or self._admit(known)
        present.seen = now
        request.grant = grant.id
        return present.principal

    def reconfigure(self) -> None:
        """A reload may have changed who is a member of what."""
        self._generation = self._relay.servers.generation
        for present in self._present.values():
            present.principal.rebind(self._caller(present.known.user))

    def sweep(self, now: float) -> None:
        if now < self._sweep_at:
            return
        self._sweep_at = now + _SWEEP_SECONDS
        clock = time.time()
        idle_timeout = self._relay.servers.settings.idle_timeout
        for user_id, present in list(self._present.items()):
            self._end_streams_without_grant(present)
            if present.principal.is_vacant and clock - present.seen > max(idle_timeout, _SWEEP_SECONDS):
                del self._present[user_id]
        self._users.forget_idle(now, self._present.__contains__)

    def clear(self) -> None:
        self._present = {}

    def _open(self, request: Request, header: bytes) -> Pass:
        held = self._users.passes.read("access", header.removeprefix(BEARER).decode("latin-1"))
        if held is None:
            raise self._unauthorized(request, "This access token has expired, or is not this gateway's. Refresh it.")
        if len(self.opened) >= _TOKENS_KEPT:
            self.opened.clear()
        self.opened[header] = held
        return held

    async def _load(self, request: Request, held: Pass) -> None:
        try:
            holder = await self._users.holder(held)
        except StoreError:
            text = "The gateway's database is away, so this sign-in cannot be checked. The request was not sent."
            raise past_limit(503, "unavailable", f"{text} Try again.") from None
        if holder is None:
            raise self._unauthorized(request, _ENDED)

    def _admit(self, known: Known) -> _Present:
        principal = Principal(self._relay, None, self._budget, self._caller(known.user))
        present = self._present[known.user.id] = _Present(principal, known, 0)
        return present

    def _caller(self, user: User) -> Caller:
        return Caller.with_user(user, self._relay.servers.profile_of(user))

    def _follow(self, known: Known) -> None:
        present = self._present.get(known.user.id)
        if known.is_revoked:
            if present:
                del self._present[known.user.id]
                present.principal.end(self._unauthorized(None, "An admin has revoked this user."))
            self._relay.clients.drop_token(known.user.principal)
            self._relay.pool.release_user(known.user.id)
        elif present:
            for grant_id in present.known.grants.keys() - known.grants.keys():
                present.principal.end_grant(grant_id, self._unauthorized(None, _ENDED))
            present.known = known
            present.principal.rebind(self._caller(known.user))

    def _end_streams_without_grant(self, present: _Present) -> None:
        """A stream outlasts the access token that opened it, but not the sign-in."""
        now = time.time()
        for grant_id in present.principal.open_grants():
            grant = present.known.grants.get(grant_id)
            if grant is None or grant.expires <= now:
                present.principal.end_grant(grant_id, self._unauthorized(None, _ENDED))

    def _unauthorized(self, request: Request | None, text: str) -> Refusal:
        return unauthorized(text, INVALID_TOKEN + self.challenge(request))
