"""The gateway answers `initialize` and `server/discover`: for a merged view as itself, and else as the one server."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from gateway.catalog.waiting import LIST_SECONDS, Patience
from gateway.relay import apps, extensions, instructions, introduction
from gateway.relay.request import Later, Request
from gateway.relay.scope import Scope
from gateway.relay.tasks import terms
from gateway.servers.server import Server
from mcpgw.errors import RpcError
from registry.tools.offer import Entry
from transports.protocol import revisions
from transports.protocol.messages import Fields, Json
from transports.protocol.tasks import Breaks

# A merged view may change with any reload, so all that can be routed is always declared.
_CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
# For servers that were never listed. A host gives up on a slow handshake.
_FOR_INSTRUCTIONS = Patience(3, is_rough=True)
_MOST_SERVERS_AT_ONCE = 100  # more would hold up other clients
_USE_A_SESSION = (
    "Some of these servers keep state for each client. Use a revision with sessions, or name this client in the header "
    "`Mcpgw-Session: NAME` or as `?session=NAME` in the URL."
)


class _Report(NamedTuple):
    """What a merged handshake says of one server."""

    server: str
    trouble: str | None
    instructions: str | None


def initialize(request: Request) -> Later | None:
    session = request.session
    if session.revision:
        raise RpcError(revisions.INVALID_REQUEST, "This session is already initialized.")
    session.initialize(introduction.from_initialize(request.params))
    return _answer(request, {"protocolVersion": session.revision})


def discover(request: Request) -> Later | None:
    result = {"supportedVersions": list(revisions.MODERN)}
    if request.session.caller.is_anyone:
        return _discover_unless_stateful(request, result)
    return _answer(request, result)


async def _discover_unless_stateful(request: Request, result: Fields) -> None:
    """Clients fall back to `initialize`, whose session tells them from others with the same token."""
    scope = request.session.scope
    local = [server for server in scope.servers() if server.settings.command]
    if not any(map(scope.keeps_state, local)):
        # Only a handshake shows whether a remote server has sessions.
        remote = [server for server in scope.servers() if server.settings.url]
        await scope.wait_for_lists(remote, _FOR_INSTRUCTIONS)
    if any(map(scope.keeps_state, scope.servers())):
        data = {"supported": list(revisions.LEGACY), "requested": request.client_info.revision}
        raise RpcError(revisions.UNSUPPORTED_REVISION, _USE_A_SESSION, data)
    if later := _answer(request, result):
        await later


def _answer(request: Request, result: Fields) -> Later | None:
    scope = request.session.scope
    if scope.caller.server:
        return _answer_as_the_server(request, result)
    servers = scope.servers()
    lists = (scope.catalog.storage.lists(scope.resolved[server]) for server in servers)
    is_at_hand = len(servers) <= _MOST_SERVERS_AT_ONCE and all(each.is_loaded for each in lists)
    if is_at_hand and not _may_start_servers(scope):
        _reply(request, result | _merged(scope, [_report(scope, {}, server) for server in servers]))
        return None
    return _answer_once_listed(request, result)


def _may_start_servers(scope: Scope) -> bool:
    """Nothing is started yet for a client that may be about to attach a view."""
    return not (scope.caller.rights.attach or scope.searches)


async def _answer_once_listed(request: Request, result: Fields) -> None:
    scope = request.session.scope
    if _may_start_servers(scope):
        at_hand = await scope.wait_for_lists(scope.servers(), _FOR_INSTRUCTIONS)
    else:
        at_hand = await scope.load_lists(scope.servers())
    reports = await Breaks().map(partial(_report, scope, scope.still_true(at_hand)), scope.servers())
    _reply(request, result | _merged(scope, reports))


async def _answer_as_the_server(request: Request, result: Fields) -> None:
    scope = request.session.scope
    try:
        server = await _reachable_server(scope)
    except RpcError:
        request.session.handshake_failed()
        raise
    _reply(request, result | _own(scope, server))


async def _reachable_server(scope: Scope) -> Server:
    """A host shows the reason of a failed handshake, as it would if it had started the server itself."""
    if server := scope.only_server:
        # Some hosts list only once, so a list that was given to a client with other features will not do.
        patience = Patience(LIST_SECONDS, named=[server.name], exact=True, proves_start=True)
        await scope.wait_for_lists([server], patience)
    server = scope.only_server
    if server is None:
        text = scope.refusal or f"There is no server `{scope.caller.server}` for this folder, token or profile."
        raise RpcError(revisions.INVALID_PARAMS, text)
    if failure := scope.known_trouble(server):
        raise RpcError(revisions.INTERNAL_ERROR, scope.text_of(failure), {"mcpgw/error": {"code": failure.code}})
    return server


def _reply(request: Request, result: Fields) -> None:
    if request.method == "initialize":
        result["serverInfo"] = request.session.scope.server_info()
    request.reply({key: value for key, value in result.items() if value or key == "capabilities"})
    if not request.client_info.modern:
        request.session.notifications.open()


def _own(scope: Scope, server: Server) -> Json:
    entry = scope.entry(server)
    if entry is None or scope.searches:
        return {"capabilities": _CAPABILITIES}
    hidden = set()
    if not (scope.holds_resources(server) or apps.pages_in_view(scope, scope.offer(server))):
        hidden.add("resources")
    if not (server.policy.has_prompts and scope.holds_whole(server)):
        hidden.add("prompts")
    own = entry.listing.capabilities
    capabilities = {name: value for name, value in terms.without_tasks(own).items() if name not in hidden}
    if not extensions.open_server(scope):
        capabilities = extensions.known_part(capabilities)
    if terms.are_declared(own):
        capabilities = terms.declared_to(scope.client_info, capabilities)
    return {"capabilities": capabilities, "instructions": entry.listing.instructions}


def _report(scope: Scope, at_hand: Mapping[Server, Entry], server: Server) -> _Report:
    failure = scope.known_trouble(server) if server.settings.enabled else None
    entry = None
    if scope.holds_whole(server) and not scope.searches:
        entry = at_hand.get(server) or scope.entry(server)
    return _Report(server.name, failure.message if failure else None, entry.listing.instructions if entry else None)


def _merged(scope: Scope, reports: list[_Report]) -> Json:
    down = [report.trouble for report in reports if report.trouble is not None]
    said = {report.server: report.instructions for report in reports if report.instructions}
    capabilities = terms.declared_to(scope.client_info, _CAPABILITIES)
    if len(reports) == 1 and not down:
        return {"capabilities": capabilities, "instructions": "".join(said.values())}
    return {"capabilities": capabilities, "instructions": instructions.merged(said, down)}
