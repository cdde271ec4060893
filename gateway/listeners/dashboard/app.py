"""The dashboard's routes. The pages hold no data and are open to all; everything under /api needs a sign-in."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from gateway.listeners.dashboard.api import Api
from gateway.listeners.dashboard.sign_in import SignIn
from mcpgw.errors import McpgwError

if TYPE_CHECKING:
    from gateway.listeners.dashboard.team_api import TeamApi

Handler = Callable[[Request], Awaitable[Any]]

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    # With Trusted Types required and no policy allowed, the browser refuses every way to turn text into markup.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "media-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


def routes(api: Api, sign_in: SignIn, team: "TeamApi | None") -> ASGIApp:
    reads: tuple[Handler, ...] = (
        api.status,
        api.log,
        api.catalog,
        api.search,
        api.tool,
        api.calls,
        api.timeline,
        api.changes,
        api.approvals,
    )
    actions: tuple[Handler, ...] = (api.call, api.servers, api.lock, api.decision)
    if team:
        reads += (team.users, team.connections)
        actions += (team.revocation, team.disconnection)

    async def answer(handler: Handler, request: Request) -> Response:
        if sign_in.keys.holds(_bearer(request)):
            return _json(await handler(request))
        if team is None or (user := await team.visitor(request)) is None:
            return _json({"error": "Not signed in." if team else "Not signed in. Run `mcpgw ui` for a new link."}, 401)
        if permitted := team.handler_for(user, handler.__name__):
            return _json(await team.run(permitted, request))
        return _json({"error": "You may not do this. Ask whoever runs the gateway."}, 403)

    def signed_in(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                return await answer(handler, request)
            except McpgwError as error:
                return _json({"error": str(error)}, 400)
            except ClientDisconnect:
                return _json({}, 400)

        return endpoint

    async def enter(request: Request) -> Response:
        if not sign_in.codes.spend(_bearer(request)):
            return _json({"error": "This link has been used or has expired."}, 401)
        return _json({"key": sign_in.keys.mint()})

    async def leave(request: Request) -> Response:
        if sign_in.keys.spend(_bearer(request)):
            return _json({})
        response = _json({})
        return response if team and await team.sign_out(request, response) else _json({}, 401)

    async def visitor(request: Request) -> Response:
        """What the page must know before it has a sign-in."""
        return _json(await team.introduction(request) if team else {"sign_in_url": None, "is_signed_in": False})

    return Router(
        [
            Route("/", _file(_STATIC / "index.html")),
            *(Route(f"/{path.name}", _file(path)) for path in _STATIC.iterdir() if path.suffix in _TYPES),
            Route("/visitor", visitor),
            Route("/api/sign-in", enter, methods=["POST"]),
            Route("/api/sign-out", leave, methods=["POST"]),
            *(Route(f"/api/{handler.__name__}", signed_in(handler), methods=["POST"]) for handler in actions),
            *(Route(f"/api/{handler.__name__}", signed_in(handler)) for handler in reads),
        ]
    )


def _file(path: Path) -> Callable[[Request], Awaitable[Response]]:
    content = path.read_bytes()  # now, so that an upgrade cannot pair new pages with this daemon

    async def endpoint(request: Request) -> Response:
        return Response(content, 200, _HEADERS, _TYPES[path.suffix])

    return endpoint


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def _json(value: Any, status: int = 200) -> Response:
    return Response(json.encode(value), status, _HEADERS, "application/json")
