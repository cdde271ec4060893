"""Keeps web pages out: `Host` is checked against DNS rebinding, and `Origin` against every other site."""

import re
from collections.abc import Iterable

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response

from gateway.listeners.http import asgi
from gateway.listeners.http.refusal import Refusal
from gateway.listeners.http.request import Handler, Request
from transports.protocol.revisions import HEADER_MISMATCH
from transports.protocol.tasks import spawn

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_HOST = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(:[0-9]{1,5})?")
_SAID_ONCE = (b"host", b"origin", b"authorization", b"content-type", b"mcpgw-session")
_APPROVALS_KEPT = 64
_CORS_HEADERS = (
    b"access-control-allow-origin: %b\r\n"
    b"access-control-expose-headers: Mcp-Session-Id, WWW-Authenticate\r\n"
    b"vary: Origin\r\n"
)


class Guard:
    """`hosts` are names beside the listener's own, each with or without a port. `origins` are given CORS.

    `public` is the origin at which a proxy shows the gateway, whichever Host it passes on.
    """

    def __init__(
        self, handler: Handler, hosts: Iterable[str] = (), origins: Iterable[str] = (), public: str | None = None
    ) -> None:
        self._handler = handler
        self._hosts = {_as_in_header(host) for host in hosts}
        self._public = public
        if public:
            self._hosts.add(public.partition("://")[2])
        self._origins = {_without_default_port(origin) for origin in origins}
        self._approved: dict[object, Handler] = {}
        self._preflight = CORSMiddleware(
            Response(status_code=405),
            allow_origins=self._origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],  # tools name their own Mcp-Param-* headers
            allow_private_network=True,
        )

    def serve(self, request: Request) -> None:
        head = request.head
        if head.approval == (self, request.source.address):
            self._handler(request)
            return
        asked = head.headers.get(b"host", b""), head.headers.get(b"origin"), request.source.address
        try:
            if head.repeated:
                _refuse_repeats(head.repeated)
            handler = self._approved.get(asked) or self._approve(*asked)
        except Refusal as refusal:
            refusal.send_to(request.response)
        else:
            if handler is self._handler:
                head.approval = self, request.source.address
            handler(request)

    def _with_cors(self, request: Request) -> None:
        if request.head.method == b"OPTIONS" and b"access-control-request-method" in request.head.headers:
            spawn(asgi.serve(self._preflight, request))
        else:
            request.response.headers = _CORS_HEADERS % request.head.headers[b"origin"]
            self._handler(request)

    def _approve(self, raw_host: bytes, raw_origin: bytes | None, server: tuple[str, int]) -> Handler:
        host, address = raw_host.decode("latin-1").lower(), _as_in_header(server[0])
        found = _HOST.fullmatch(host)
        is_listed = bool(found and (host in self._hosts or found[1] in self._hosts))
        # Any port will do: it is the name that an attacker's DNS controls, and tunnels and containers change the port.
        if not found or not (is_listed or found[1] in (*_LOOPBACK_NAMES, address)):
            raise Refusal(403, "This Host is not the gateway's. If it is, add it to allowed_hosts in [http].")
        origin = None if raw_origin is None else raw_origin.decode("latin-1")
        own = [f"http://{host}", f"http://localhost:{server[1]}", f"http://{address}:{server[1]}"]
        if is_listed:
            own.append(f"https://{host}")
        if origin in self._origins:
            handler: Handler = self._with_cors
        elif origin in (None, self._public) or origin in map(_without_default_port, own):
            handler = self._handler
        else:
            raise Refusal(403, "This Origin may not use the gateway. To let it, add it to allowed_origins in [http].")
        if len(self._approved) < _APPROVALS_KEPT:
            self._approved[raw_host, raw_origin, server] = handler
        return handler


def _refuse_repeats(names: Iterable[bytes]) -> None:
    """A proxy that reads the first copy of a header and a gateway that reads the last would disagree."""
    for name in names:
        if name.startswith(b"mcp-"):
            raise Refusal(400, f"The header {name.decode()} appears more than once.", code=HEADER_MISMATCH)
        if name in _SAID_ONCE:
            status = 403 if name in (b"host", b"origin") else 400
            raise Refusal(status, f"The header {name.decode()} appears more than once.")


def _as_in_header(host: str) -> str:
    host = host.lower().removesuffix(":*")
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host


def _without_default_port(origin: str) -> str:
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")
