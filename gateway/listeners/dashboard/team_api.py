"""The dashboard for those who have signed in. A route that is not granted here is refused to them."""

import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from gateway.listeners.dashboard import trying
from gateway.listeners.dashboard.api import Api, Decision
from gateway.listeners.dashboard.bodies import read_as
from gateway.listeners.sign_in.service import SignIn
from gateway.relay.caller import Caller
from gateway.relay.relay import Relay
from gateway.rules.approvals import Approvals, report
from mcpgw.errors import McpgwError
from mcpgw.version import VERSION
from registry.config.rule_settings import OWNER_NAME
from registry.store.approvals import Approval
from registry.store.database import StoreError
from registry.store.users import Grant, Standing
from registry.tools import profile_names
from registry.users import User
from transports.protocol.messages import Json

Handler = Callable[[Request], Awaitable[Json]]
log = logging.getLogger("mcpgw")


class _Revocation(Struct):
    user: str
    revoked: bool


class _Disconnection(Struct):
    user: str
    grant: str = ""
    server: str | None = None  # in place of a grant: their account there


class TeamApi:
    def __init__(self, relay: Relay, approvals: Approvals, sign_in: SignIn, api: Api) -> None:
        self._relay = relay
        self._servers = relay.servers
        self._approvals = approvals
        self._users = sign_in.users
        self._browsers = sign_in.browsers
        self._accounts = sign_in.accounts
        self._api = api

    async def visitor(self, request: Request) -> User | None:
        if request.method == "POST" and not self._browsers.is_from_own_page(request):
            return None
        return await self._browsers.user_of(request)

    async def run(self, handler: Handler, request: Request) -> Json:
        """For a visitor who has just been admitted."""
        with self._browsers.while_signed_in(request) as watched:
            return await handler(watched)

    async def introduction(self, request: Request) -> Json:
        is_signed_in = False
        with contextlib.suppress(StoreError):
            is_signed_in = await self.visitor(request) is not None
        return {"sign_in_url": self._browsers.sign_in_url("/ui/"), "is_signed_in": is_signed_in}

    async def sign_out(self, request: Request, response: Response) -> bool:
        if not self._browsers.is_from_own_page(request):
            return False
        await self._browsers.sign_out(request, response)
        return True

    def handler_for(self, user: User, route: str) -> Handler | None:
        api = self._api
        granted: dict[str, Handler] = {
            "status": partial(self._status, user),
            "calls": partial(self._own_calls, user),
            "approvals": partial(self._list_approvals, user),
            "decision": partial(self._decide, user),
            "connections": partial(self._connections, user),
            "disconnection": partial(self._disconnect, user),
        }
        if user.is_admin:
            # Not `lock`, which would write the file of one replica alone.
            overviews = (api.log, api.catalog, api.search, api.tool, api.calls, api.timeline, api.changes)
            granted |= {handler.__name__: handler for handler in (*overviews, api.servers, self.users)}
            granted |= {"call": partial(self._call, user), "revocation": partial(self._revoke, user)}
        return granted.get(route)

    # The owner's, who comes with the key of `mcpgw ui`.

    async def users(self, request: Request) -> Json:
        standings = sorted(await self._users.standings(), key=lambda each: each.user.name.casefold())
        return {"users": list(map(self._describe, standings))}

    async def connections(self, request: Request) -> Json:
        raise McpgwError("Only a user who has signed in has connections.")

    async def revocation(self, request: Request) -> Json:
        return await self._revoke(None, request)

    async def disconnection(self, request: Request) -> Json:
        return await self._disconnect(None, request)

    async def _status(self, user: User, request: Request) -> Json:
        own = {"version": VERSION, "servers": []}
        status = await self._api.status(request) if user.is_admin else own
        visible = self._visible_approvals(user)
        return status | {
            "user": {"id": user.id, "name": user.name, "is_admin": user.is_admin},
            "approvals": len(visible),
            "approvals_version": " ".join(approval.id for approval in visible),
        }

    async def _own_calls(self, user: User, request: Request) -> Json:
        callers = (call.session.caller for call in self._relay.calls)
        in_flight = sum(caller.principal == user.principal for caller in callers)
        return await self._api.calls_of(user.id, request) | {"in_flight": in_flight, "dropped": 0}

    async def _call(self, user: User, request: Request) -> Json:
        """An admin sees every tool, but calls as the user that they are."""
        caller = Caller.with_user(user, self._servers.profile_of(user))
        return await trying.call(self._relay, replace(caller, listener="dashboard", session_name=""), request)

    async def _list_approvals(self, user: User, request: Request) -> Json:
        await self._approvals.load()
        shown = [report(each) | {"may_decide": _may_decide(user, each)} for each in self._visible_approvals(user)]
        for approval in shown:
            del approval["arguments"]
        return {"approvals": shown}

    async def _decide(self, user: User, request: Request) -> Json:
        asked = await read_as(request, Decision)
        await self._approvals.load()
        if not any(each.id == asked.id and _may_decide(user, each) for each in self._visible_approvals(user)):
            raise McpgwError("No such request waits for you: it may be decided, or have expired.")
        approver = f"{user.name} (dashboard)"
        await self._approvals.decide(asked.id, approved=asked.approved, approver=approver, remark=asked.reason)
        return {}

    async def _connections(self, user: User, request: Request) -> Json:
        (standing,) = await self._users.standings([user.id])
        return self._describe(standing) | {"url": f"{self._users.url}/mcp"}

    async def _revoke(self, admin: User | None, request: Request) -> Json:
        asked = await read_as(request, _Revocation)
        if admin and admin.id == asked.user:
            raise McpgwError("You cannot revoke yourself. Ask another admin.")
        by = admin.name if admin else OWNER_NAME
        await self._users.set_revoked(asked.user, by if asked.revoked else None)
        log.info("%s has %s the user %s.", by, "revoked" if asked.revoked else "restored", asked.user)
        return {}

    async def _disconnect(self, user: User | None, request: Request) -> Json:
        asked = await read_as(request, _Disconnection)
        if user and not user.is_admin and user.id != asked.user:
            raise McpgwError("That is not one of your connections.")
        if asked.server is None:
            await self._users.end_grant(asked.user, asked.grant)
            return {}
        for standing in await self._users.standings([asked.user]):
            await self._accounts.drop(self._users.user_of(standing.user), asked.server)
        return {}

    def _visible_approvals(self, user: User) -> list[Approval]:
        waiting = self._approvals.waiting_requests()
        return [
            each for each in waiting if user.is_admin or each.principal == user.principal or _may_decide(user, each)
        ]

    def _describe(self, standing: Standing) -> Json:
        user = self._users.user_of(standing.user)
        now = time.time()
        return {
            "id": user.id,
            "name": user.name,
            "groups": user.groups,
            "is_admin": user.is_admin,
            "profiles": profile_names.split(self._servers.profile_of(user)),
            "signed_in": _moment(standing.user.signed_in),
            "accounts": self._accounts.report(user),
            "revoked_by": standing.user.revoked_by,
            "grants": [_grant(grant) for grant in standing.grants.values() if grant.expires > now],
        }


def _may_decide(user: User, approval: Approval) -> bool:
    if approval.approvers is None:
        return user.is_admin or approval.principal == user.principal
    return user.is_among(approval.approvers) or (user.is_admin and OWNER_NAME in approval.approvers)


def _grant(grant: Grant) -> Json:
    return {
        "id": grant.id,
        "client": grant.client_name,
        "server": grant.server,
        "created": _moment(grant.created),
        "expires": _moment(grant.expires),
    }


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
