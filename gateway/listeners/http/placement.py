"""Sends each request to the replica that holds its client, once the request is authenticated.

A session's id starts with its replica's id. A client without a session is known by its principal and its session
name, if it has one, and a lease names its replica. A request that was forwarded is never forwarded again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from gateway.listeners.http import body, sse
from gateway.listeners.http.forwarding import MISDIRECTED, PROOF_HEADER, Forward, Holder
from gateway.listeners.http.named_clients import NamedClients
from gateway.listeners.http.principal import Principal
from gateway.listeners.http.refusal import Refusal, past_limit
from gateway.listeners.http.request import Later, Request
from gateway.relay.relay import Relay
from gateway.team.replicated import Replicated
from registry.store.database import StoreError, T
from transports.protocol.tasks import spawn

Endpoint = Callable[[Relay, Principal, Request], Later | None]
Finish = Callable[[Later, Principal, Request], Later]  # turns what it raises into a response
_FORWARDED_METHODS = (b"POST", b"GET", b"DELETE")  # any replica can refuse the others
_PROOF = "forwarded request"
_PROOFS_KEPT = 256
_MOST_TRIES = 3
_SESSION_LOST = (
    "No such session: the replica that held it has stopped, so any state that its servers kept is lost. "
    "Send `initialize` again."
)


class Placement:
    def __init__(self, relay: Relay, team: Replicated, finish: Finish) -> None:
        self._relay = relay
        self._team = team
        self._finish = finish
        self._named = NamedClients(relay, team)
        self._holders: dict[str, Holder] = {}
        self._proofs: set[bytes] = set()

    def serve(self, endpoint: Endpoint, relay: Relay, principal: Principal, request: Request) -> Later | None:
        if PROOF_HEADER in request.head.headers:
            self._check_proof(request.head.headers[PROOF_HEADER])
        if request.head.method not in _FORWARDED_METHODS:
            return endpoint(relay, principal, request)
        is_legacy = request.head.is_legacy
        if is_legacy and (session_id := _session_id(request)):
            holder_id = session_id.partition(".")[0]
            if holder_id == self._team.id or holder_id == session_id:
                return endpoint(relay, principal, request)
            return self._go(holder_id, principal, request, partial(self._find_session, holder_id, request))
        name = request.head.session_name()
        if is_legacy and not name:
            return endpoint(relay, principal, request)
        known = self._named.holder(principal, name)
        if known == self._team.id:
            return endpoint(relay, principal, request)
        return self._go(known, principal, request, partial(self._find_client, endpoint, principal, request))

    def sweep(self, now: float) -> None:
        running = () if self._team.is_cut_off else self._team.roster.replicas
        for holder_id in self._holders.keys() - running:
            self._holders.pop(holder_id).abandon()
        self._named.sweep(now)

    def _go(
        self, holder_id: str | None, principal: Principal, request: Request, find: Callable[[str | None], Later]
    ) -> Later | None:
        """Forward it at once if all is known. `find` takes the slow way, and is told who has turned it away."""
        holder = self._holders.get(holder_id or "")
        if holder is None or not request.is_complete or PROOF_HEADER in request.head.headers:
            return find(None)
        Forward(holder, request, lambda: spawn(self._finish(find(holder_id), principal, request))).start()
        return None

    async def _find_session(self, holder_id: str, request: Request, refused_by: str | None) -> None:
        if not refused_by and await self._try(holder_id, request):
            return
        await self._require_gone(holder_id)
        raise Refusal(404, _SESSION_LOST)

    async def _find_client(
        self, endpoint: Endpoint, principal: Principal, request: Request, refused_by: str | None
    ) -> None:
        caller = principal.caller(request, stateless=True)
        for _ in range(_MOST_TRIES):
            holder_id = await _asking_database(self._named.claim(principal, caller))
            if holder_id == refused_by:
                await self._require_gone(holder_id)
                holder_id = await _asking_database(self._named.claim(principal, caller, gone=holder_id))
            if holder_id == self._team.id:
                if later := endpoint(self._relay, principal, request):
                    await later
                return
            if await self._try(holder_id, request):
                return
            refused_by = holder_id
        raise past_limit(503, "unavailable", "No replica took this request, so it was not sent. Try again.")

    async def _try(self, holder_id: str, request: Request) -> bool:
        """False if that replica has not taken it."""
        if PROOF_HEADER in request.head.headers:
            raise Refusal(MISDIRECTED, "This replica does not hold that client.")
        await body.gather(request, self._relay.servers.settings.max_message_bytes)
        holder = await self._holder(holder_id)
        if holder is None:
            return False
        is_taken: asyncio.Future[bool] = asyncio.get_running_loop().create_future()

        def settle(outcome: bool) -> None:
            if not is_taken.done():
                is_taken.set_result(outcome)

        request.response.when_done(partial(settle, True))
        Forward(holder, request, partial(settle, False)).start()
        return await is_taken

    async def _holder(self, holder_id: str) -> Holder | None:
        replica = await _asking_database(self._team.find(holder_id))
        if replica and holder_id not in self._holders:
            self._holders[holder_id] = Holder(replica.address, self._team.sealer.seal_text(holder_id.encode(), _PROOF))
        return self._holders[holder_id] if replica else None

    async def _require_gone(self, holder_id: str) -> None:
        """To take a client from a replica that still runs would part it from its state."""
        if not await _asking_database(self._team.is_gone(holder_id)):
            text = "The replica that holds this client cannot be reached, so the request was not sent."
            self._team.roster.report_unreachable(holder_id)
            raise past_limit(503, "unavailable", f"{text} Try again, or have its `team.advertise` checked.")

    def _check_proof(self, proof: bytes) -> None:
        if proof in self._proofs:
            return
        meant_for = self._team.sealer.unseal_text(proof.decode("latin-1"), _PROOF)
        if meant_for is None:
            raise Refusal(403, "Only a replica with the team's key may forward a request.")
        if meant_for.decode() != self._team.id:
            raise Refusal(MISDIRECTED, "Another replica had this address before.")
        if len(self._proofs) >= _PROOFS_KEPT:
            self._proofs.clear()
        self._proofs.add(proof)


def _session_id(request: Request) -> str | None:
    if request.head.path.startswith(sse.MESSAGES_PATH):
        return request.head.query("session_id")
    return request.head.session_id


async def _asking_database(answer: Awaitable[T]) -> T:
    try:
        return await answer
    except StoreError:
        text = "The gateway's database is away, so this client's replica is not known. The request was not sent."
        raise past_limit(503, "unavailable", f"{text} Try again.") from None
