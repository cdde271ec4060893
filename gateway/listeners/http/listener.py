"""The HTTP listener, assembled: the server, then the guard, then the token, then the route."""

import asyncio
import contextlib
import logging
import re
from collections.abc import Callable, Collection
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from gateway.listeners.backlog import Reader
from gateway.listeners.dashboard.service import Dashboard
from gateway.listeners.http import sse, streamable
from gateway.listeners.http.auth import Principals
from gateway.listeners.http.body import refusal_of
from gateway.listeners.http.guard import Guard
from gateway.listeners.http.principal import Principal
from gateway.listeners.http.refusal import Refusal, past_limit, wrong_method
from gateway.listeners.http.request import Later, NotLoaded, Request
from gateway.listeners.http.response import TEXT
from gateway.listeners.http.server import HttpServer
from gateway.observe.service import Observability
from gateway.relay.relay import Relay
from gateway.relay.request import INTERNAL_FAILURE
from mcpgw.errors import ConfigError
from registry.config.schema import HttpSettings, is_loopback
from registry.secrets.tokens import Token, TokenSource
from registry.tools.refs import SERVER_NAME
from transports.protocol.failure import Failure
from transports.protocol.messages import Malformed, Oversized, outline
from transports.protocol.revisions import INTERNAL_ERROR
from transports.protocol.tasks import spawn

if TYPE_CHECKING:
    from gateway.listeners.http.placement import Placement
    from gateway.listeners.sign_in.service import SignIn
    from gateway.team.replicated import Replicated
    from gateway.team.team import Team

Endpoint = Callable[[Relay, Principal, Request], Later | None]

_ONE_SERVER = re.compile(f"/mcp/({SERVER_NAME.pattern})")
_READING = (b"GET", b"HEAD")
_METRICS_TYPE = b"content-type: text/plain; version=0.0.4; charset=utf-8\r\n"
log = logging.getLogger("mcpgw")


class HttpListener:
    def __init__(
        self,
        relay: Relay,
        observability: Observability,
        dashboard: Dashboard,
        tokens: TokenSource,
        on_revoked: Callable[[Token], None],
        team: "Team | None",
        sign_in: "SignIn | None",
    ) -> None:
        self._relay = relay
        self._principals = Principals(relay, tokens, on_revoked, sign_in.users if sign_in else None)
        self._sign_in = sign_in
        self._public = team.url if team else None
        self._observability = observability
        self._settings: HttpSettings | None = None
        self._server: HttpServer | None = None
        self._guard = Guard(self._route)
        self._dashboard = dashboard
        self._behind_token: dict[str, Endpoint] = {
            "/mcp": streamable.serve,
            "/sse": sse.open_stream,
            sse.MESSAGES_PATH: sse.take_message,
            "/metrics": self._serve_metrics,
        }
        self._changing = asyncio.Lock()
        self._replica = replica = team.as_replica() if team else None
        self._placement = self._place_clients(replica) if replica else None

    @property
    def url(self) -> str | None:
        return self._server.url if self._server else None

    @property
    def address(self) -> tuple[str, int]:
        assert self._settings and self._server
        return self._settings.host, self._server.port

    @property
    def connections(self) -> Collection[Reader]:
        return self._server.connections if self._server else ()

    async def reconfigure(self) -> None:
        """Follow [http]. Sessions last unless the table is gone. If a new port cannot be opened, the old stays."""
        async with self._changing:
            old, new = self._settings, self._relay.servers.config.settings.http
            if new is None:
                await self._shut("The gateway has closed its HTTP port.")
                return
            self._guard = Guard(self._route, _own_names(new), new.allowed_origins, self._public)
            if new.auth != "none":
                self._principals.admit_anonymous(False)
            if not old or (old.host, old.port) != (new.host, new.port):
                await self._move(old, new)
            # Only now, since the old address may not have been loopback.
            self._principals.admit_anonymous(new.auth == "none")
            self._settings = new
            if self._principals.signed_in:
                self._principals.signed_in.reconfigure()
            self._principals.refresh()

    def sweep(self, now: float) -> None:
        if self._placement:
            self._placement.sweep(now)
        if self._replica and self._replica.is_cut_off:
            self._principals.end_all(_cut_off())
        elif self._settings:
            self._principals.refresh()
            for principal in self._principals:
                principal.tick(now, self._relay.servers.settings.idle_timeout)
            if self._principals.signed_in:
                self._principals.signed_in.sweep(now)

    async def close(self) -> None:
        async with self._changing:
            await self._shut("The gateway is stopping.")

    def _place_clients(self, replica: "Replicated") -> "Placement":
        from gateway.listeners.http.placement import Placement

        placement = Placement(self._relay, replica, _finish)
        for path in ("/mcp", "/sse", sse.MESSAGES_PATH):
            self._behind_token[path] = partial(placement.serve, self._behind_token[path])
        return placement

    async def _move(self, old: HttpSettings | None, new: HttpSettings) -> None:
        previous = self._server
        if old and previous and previous.port == new.port:
            await previous.close()  # two addresses may overlap on one port
            try:
                self._server = HttpServer(self._serve, new.host, new.port)
            except ConfigError:
                self._server = HttpServer(self._serve, old.host, previous.port)
                raise
        else:
            self._server = HttpServer(self._serve, new.host, new.port)
            if previous:
                await previous.close()
        log.info("HTTP is served at %s", self.url)

    async def _shut(self, reason: str) -> None:
        server, self._server, self._settings = self._server, None, None
        self._principals.end_all(past_limit(503, "unavailable", reason))
        if server:
            await server.close()

    def _serve(self, request: Request) -> None:
        self._guard.serve(request)

    def _route(self, request: Request) -> None:
        if self._replica and self._replica.is_cut_off and request.head.path != "/healthz":
            _cut_off().send_to(request.response)
            return
        path = request.head.path.removesuffix("/")
        endpoint = self._behind_token.get(path)
        if endpoint is None and (found := _ONE_SERVER.fullmatch(path)):
            endpoint, request.server = self._behind_token["/mcp"], found[1]
        if endpoint is None:
            self._serve_openly(request)
            return
        principal = None
        try:
            principal = self._principals.authenticate(request)
            if later := endpoint(self._relay, principal, request):
                spawn(_finish(later, principal, request))
        except NotLoaded as waiting:
            spawn(self._route_after(waiting.loading, request))
        except Exception as error:
            _refuse(error, principal, request)

    async def _route_after(self, loading: Later, request: Request) -> None:
        try:
            await loading
        except Exception as error:
            _refuse(error, None, request)
        else:
            if not request.response.has_ended:
                self._route(request)

    def _serve_openly(self, request: Request) -> None:
        if request.head.path == "/healthz" and request.head.method in _READING:
            request.response.whole(200, TEXT, b"ok\n")
        elif request.head.path == "/healthz":
            wrong_method("GET, HEAD").send_to(request.response)
        elif request.head.path == "/readyz" and self._public:
            is_draining = self._replica and self._replica.is_draining
            request.response.whole(503 if is_draining else 200, TEXT, b"draining\n" if is_draining else b"ready\n")
        elif request.head.path == "/ui":
            request.response.whole(307, b"location: /ui/\r\n")
        elif request.head.path.startswith("/ui/"):
            # A second guard, since the origins that may call tools have no business with the dashboard.
            names = _own_names(self._settings) if self._settings else ()
            Guard(self._dashboard.serve, names, public=self._public).serve(request)
        elif self._sign_in and request.head.path.startswith(self._sign_in.paths):
            self._sign_in.serve(request)
        else:
            text = "Nothing is here. MCP is at /mcp, and at /sse for clients of HTTP+SSE."
            Refusal(404, text).send_to(request.response)

    async def _serve_metrics(self, relay: Relay, principal: Principal, request: Request) -> None:
        if request.head.method not in _READING:
            raise wrong_method("GET, HEAD")
        if principal.user:
            raise Refusal(403, "The metrics are about all users, so they need a service's token.")
        await asyncio.to_thread(import_module, "gateway.admin.metrics")
        from gateway.admin.metrics import Metrics

        profile = principal.token.profile if principal.token else None
        if profile is not None and profile not in relay.servers.profiles:
            raise Refusal(403, "This token's profile is no longer in the config.")
        view = None if profile is None else relay.servers.profiles[profile]
        request.response.whole(200, _METRICS_TYPE, Metrics(relay, self._observability, view).render())


async def _finish(later: Later, principal: Principal, request: Request) -> None:
    try:
        await later
    except Exception as error:
        _refuse(error, principal, request)


def _refuse(error: Exception, principal: Principal | None, request: Request) -> None:
    if isinstance(error, Oversized) and principal:
        # The caller may be refused as well, for its token or its session name.
        with contextlib.suppress(Refusal, Failure):
            _record(error, principal, request)
    _refusal_for(error).send_to(request.response)
    if not request.response.has_ended:
        request.response.cut()


def _refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Malformed):
        return refusal_of(error)
    if isinstance(error, Failure):
        return past_limit(503, error.code, error.message)
    log.error("An HTTP request failed", exc_info=error)
    return Refusal(500, INTERNAL_FAILURE, code=INTERNAL_ERROR)


def _cut_off() -> Refusal:
    text = "This replica is out of touch with the team's database, so it cannot tell who has been revoked."
    return past_limit(503, "unavailable", text)


def _record(oversized: Oversized, principal: Principal, request: Request) -> None:
    if message := outline(oversized.ends):
        principal.record_refusal(request, message, Failure("too_large", oversized.reason))


def _own_names(settings: HttpSettings) -> list[str]:
    is_name = not is_loopback(settings.host) and settings.host.strip("[]") not in ("0.0.0.0", "::")
    return [*settings.allowed_hosts, settings.host] if is_name else settings.allowed_hosts
