"""Answers the list methods from the catalog, in one page."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

from msgspec import Raw, json

from gateway.catalog.waiting import LIST_SECONDS, Patience
from gateway.relay import app_lists, apps, budgets, clashes, connecting, eras, resolver, resources
from gateway.relay.request import Request
from gateway.relay.tasks import terms
from mcpgw.errors import RpcError
from registry.tools.listing import IDENTIFIER, Kind, Tool
from registry.tools.offer import Offer
from transports.protocol.messages import Fields, decode_fields, read
from transports.protocol.revisions import INVALID_PARAMS
from transports.protocol.tasks import Breaks, on_a_thread_if_long


class _Form(NamedTuple):
    """All of a client that its tools' definitions depend on."""

    modern: bool
    has_tasks: bool
    has_own_names: bool


_rendered: defaultdict[_Form, WeakKeyDictionary[Offer, dict[str, Raw]]] = defaultdict(WeakKeyDictionary)


async def tools(request: Request) -> Fields:
    _refuse_cursor(request)
    scope = request.session.scope
    local = [each.tool.definition for each in request.session.relay.local_tools.offered(scope).values()]
    if scope.searches:
        return {"tools": local}
    at_hand = await resolver.wait_for(scope, None, Patience(LIST_SECONDS))
    selection = await resolver.select(scope, scope.view, at_hand)
    selection.show(scope.shown)
    scope.shown.listed_under(scope.budgets)
    if apps.is_declared(scope):
        selection = app_lists.with_app_only_tools(scope, selection)
    shadowed = await clashes.of_tools(scope, scope.view, selection.offers.values(), selection.by_server.values())
    form = _Form(request.client_info.modern, request.client_info.has_tasks, _has_own_names(request))
    moved = app_lists.moved_pages(scope, selection)
    by_server = await _render_all(selection.offers, form)
    listed: list[Raw] = []
    breaks = Breaks()
    async for piece in breaks.pieces(selection.by_server.items()):
        for server, chosen in piece:
            offer, rendered = selection.offers[server], by_server[server]
            if server in moved:
                rendered = rendered | app_lists.with_moved_pages(offer, rendered, moved[server])
            if scope.has_budget and scope.budgets.of(server):
                await breaks.take()
                rendered = {name: budgets.without_output_schema(rendered[name]) for name in chosen}
            if shadowed:
                listed += (rendered[name] for name, tool in chosen.items() if tool.ref not in shadowed)
            elif chosen is offer.tools and not offer.app_only:
                listed += rendered.values()
            else:
                listed += map(rendered.__getitem__, chosen)
    listed += app_lists.own_names(scope, selection)
    if not selection.is_complete:
        listed += connecting.stand_ins(scope)
    if scope.has_budget:
        listed = [each for each in listed if not budgets.is_named_as_the_reader(each)] + local
    result: Fields = {"tools": listed}
    if selection.problems:
        result["_meta"] = {"mcpgw/problems": selection.problems}
    return result


async def prompts(request: Request) -> Fields:
    _refuse_cursor(request)
    scope = request.session.scope
    offers = await resources.whole_offers(scope)
    offered = [prompt for offer in offers.values() for prompt in offer.prompts.values()]
    shadowed = await clashes.of_prompts(scope, offers.values())
    reachable = [prompt for prompt in offered if prompt.ref not in shadowed]
    return {"prompts": [_named(prompt, _has_own_names(request)) for prompt in reachable]}


async def resources_or_templates(request: Request) -> Fields:
    _refuse_cursor(request)
    kind: Kind = "resources" if request.method == "resources/list" else "resourceTemplates"
    scope = request.session.scope
    offers = await resources.all_offers(scope)
    listed = []
    breaks = Breaks()
    for uri, item in resources.Uris(scope, offers, kind).listed():
        await breaks.take()
        listed.append(Raw(json.encode(_renamed(item.offered, IDENTIFIER[kind], uri))))
    return {kind: listed}


def _has_own_names(request: Request) -> bool:
    return request.session.caller.server is not None


async def _render_all(offers: Mapping[str, Offer], form: _Form) -> dict[str, dict[str, Raw]]:
    kept = _rendered[form]
    by_server = dict(zip(offers, await Breaks().map(kept.get, offers.values()), strict=True))
    new = {server: offers[server] for server, rendered in by_server.items() if rendered is None}

    def render() -> None:
        for server, offer in new.items():
            by_server[server] = kept[offer] = _render_tools(offer, form)

    await on_a_thread_if_long(render, sum(len(offer.tools) for offer in new.values()))
    return cast(dict[str, dict[str, Raw]], by_server)


def _render_tools(offer: Offer, form: _Form) -> dict[str, Raw]:
    offered = offer.tools | offer.app_only
    return {name: _render_tool(offer, tool, form) for name, tool in offered.items()}


def _named(tool: Tool, own_name: bool) -> Fields:
    return _renamed(tool.definition, "name", tool.offered_name if own_name else tool.exposed)


def _render_tool(offer: Offer, tool: Tool, form: _Form) -> Raw:
    fields = _named(tool, form.has_own_names)
    if not form.modern:
        eras.fit_legacy_tool(fields)
        terms.fit_legacy_tool(fields, offer.listing.capabilities, has_tasks=form.has_tasks)
    return Raw(json.encode(fields))


def _renamed(definition: Raw, key: str, name: str) -> Fields:
    fields = decode_fields(definition)
    fields[key] = name
    return fields


def _refuse_cursor(request: Request) -> None:
    if read(request.params, "cursor", str):
        raise RpcError(INVALID_PARAMS, "Unknown cursor. The gateway's lists have one page.")
