"""Gives each kind of call its route, and sets it on its way."""

from gateway.relay import connecting, resources, routing
from gateway.relay.call import HELD, Call
from gateway.relay.outcome import OwnResult
from gateway.relay.page_read import PageRead
from gateway.relay.questions import from_legacy, request_state
from gateway.relay.request import Request
from gateway.relay.route import Forward, LocalTool, Route
from gateway.servers.server import Server
from mcpgw.errors import RpcError
from registry.tools.listing import Tool
from transports.protocol.messages import Fields, read
from transports.protocol.revisions import INVALID_PARAMS

_USUAL_KEYS = frozenset(("name", "arguments"))


def call_tool(request: Request) -> None:
    session = request.session
    name = request.text("name")
    if not _USUAL_KEYS.issuperset(request.params):
        _refuse_lookalikes(request.params)
        if connecting.is_retry(request.params):
            call = Call(request, name)
            call.hold(_once_connected(call, name))
            return
    if clearance := session.clearances.find(name, request):
        request.params["name"] = clearance.route.name
        session.client.set_last_called(clearance.server)
        Call(request).submit_cleared(clearance)
    elif session.scope.has_local_tools and (local := _local_tool(request, name)):
        call = Call(request)
        call.hold(_run_locally(call, local))
    else:
        _by_name(Call(request, name if request.is_for_a_model else None), name, "tools")


def get_prompt(request: Request) -> None:
    name = request.text("name")
    _by_name(Call(request), name, "prompts")


def read_resource(request: Request) -> None:
    uri = request.text("uri")
    call = PageRead(request) if uri.startswith(resources.PAGE_QUALIFIER) else Call(request)

    async def route() -> None:
        server, own_uri = await resources.route(call.session.scope, uri, call.client.last_called)
        call.params["uri"] = own_uri
        _dispatch(call, server, Route(own_uri, None, server, "resources"))

    call.hold(route())


def complete(request: Request) -> None:
    ref = read(request.params, "ref", Fields) or {}
    kind = read(ref, "type", str)
    name = read(ref, "name", str)
    uri = read(ref, "uri", str)
    if kind == "ref/prompt" and name is not None:
        _by_name(Call(request), name, "prompts")
        return
    if kind != "ref/resource" or uri is None:
        raise RpcError(INVALID_PARAMS, "`completion/complete` needs a `ref` to a prompt or a resource template.")
    call = Call(request)

    async def route() -> None:
        server, own_uri = await resources.route(call.session.scope, uri, call.client.last_called)
        call.params["ref"] = ref | {"uri": own_uri}
        _dispatch(call, server, Route(own_uri, None, server, "resources"))

    call.hold(route())


def pass_on(server: Server, request: Request) -> None:
    """A method that only the server knows."""
    _dispatch(Call(request), server, Route(request.method, None, server, None))


def _refuse_lookalikes(params: Fields) -> None:
    """A server that reads keys in any letter case would run another call than the one that was checked."""
    for key in params.keys() - _USUAL_KEYS:
        if key.casefold() in _USUAL_KEYS:
            raise RpcError(INVALID_PARAMS, f"`tools/call` takes `{key.casefold()}`, and not `{key}`.")


async def _once_connected(call: Call, name: str) -> None:
    await connecting.wait_for_user(call)
    if local := _local_tool(call.request, name):
        await _run_locally(call, local)
    else:
        await _by_name_patiently(call, name, "tools")


def _local_tool(request: Request, name: str) -> LocalTool | None:
    if not request.is_for_a_model:
        return None
    return request.session.relay.local_tools.offered(request.session.scope).get(name)


async def _run_locally(call: Call, local: LocalTool) -> None:
    call.set_route(Route(local.tool.name, local.tool, local))
    answer = await local.run(call, read(call.params, "arguments", Fields) or {})
    if isinstance(answer, Forward):
        call.forward(answer)
        await _by_name_patiently(call, answer.name, "tools")
    else:
        call.end(OwnResult(answer))


def _by_name(call: Call, name: str, kind: routing.Named) -> None:
    session = call.session
    found = None if session.notifications.subscribing else routing.find(session.scope, name, kind)
    if found:
        _dispatch_named(call, kind, *found)
    else:
        call.hold(_by_name_patiently(call, name, kind))


async def _by_name_patiently(call: Call, name: str, kind: routing.Named) -> None:
    scope = call.session.scope
    if kind == "tools" and (local := connecting.tool_named(scope, name)):
        await _run_locally(call, local)
        return
    notifications = call.session.notifications
    if notifications.subscribing and not routing.find(scope, name, kind):
        await routing.find_patiently(scope, name, kind)
        notifications.list_arrived()
    await notifications.wait_for_subscriptions(lambda: routing.claimants(scope, name))
    found = routing.find(scope, name, kind) or await routing.find_patiently(scope, name, kind)
    _dispatch_named(call, kind, *found)


def _dispatch_named(call: Call, kind: routing.Named, server: Server, tool: Tool) -> None:
    params = call.params
    if call.method == "completion/complete":
        params["ref"] = (read(params, "ref", Fields) or {}) | {"name": tool.name}
    else:
        params["name"] = tool.name
        call.client.set_last_called(server)
    if kind == "tools":
        session = call.session
        route = Route(tool.name, tool, server, kind, session.relay.rules_for(session.caller, server, tool.name))
    else:
        route = Route(tool.name, None, server, kind)
    _dispatch(call, server, route)


def _dispatch(call: Call, server: Server, route: Route) -> None:
    call.set_route(route)
    if "requestState" in call.params:
        _resume(call, server, route)
    if call.phase is not HELD:
        return
    if call.method == "completion/complete" and _lacks_completion(call, server):
        call.end(OwnResult({"completion": {"values": []}}))
    else:
        call.submit(server, route)


def _resume(call: Call, server: Server, route: Route) -> None:
    state = read(call.params, "requestState", str)
    if state is not None and not from_legacy.resume(call, server, route.name, state):
        request_state.unseal(call, server, route.name, state)


def _lacks_completion(call: Call, server: Server) -> bool:
    scope = call.session.scope
    entry = scope.entry(server)
    verdict = scope.catalog.storage.verdict(scope.resolved[server])
    # That revision had completion, but no capability to declare it by.
    if entry is None or (verdict and verdict.revision == "2024-11-05"):
        return False
    return "completions" not in entry.listing.capabilities
