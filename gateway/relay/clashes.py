"""Tools and prompts whose exposed name is an earlier server's."""

import functools
import itertools
from collections.abc import Collection, Iterable, Mapping

from gateway.relay import routing
from gateway.relay.routing import Named
from gateway.relay.scope import Scope
from gateway.servers.server import Server
from registry.tools.listing import Tool
from registry.tools.offer import Offer
from registry.tools.view import View
from transports.protocol.tasks import Breaks


async def of_tools(
    scope: Scope, view: View, offers: Collection[Offer], by_server: Collection[Mapping[str, Tool]]
) -> dict[str, Tool]:
    """Of what `view` selects from its offers, the refs of those that have lost their name, each with its holder."""
    if scope.caller.server:
        return {}
    names: list[Collection[str]] = [offer.by_exposed for offer in offers]
    names += ([tool.exposed] for offer in offers if offer.app_only for tool in offer.app_only.values())
    breaks = Breaks()
    contested = await _repeated(names, breaks)
    has_every_offer = view.refs == scope.view.refs or (view.covers_all and not scope.inline)
    if not has_every_offer and (scope.config.names.has_custom_prefixes or scope.inline):
        contested |= await _listed_twice(scope, by_server, breaks)
    return await _lost(scope, by_server, contested, "tools")


async def of_prompts(scope: Scope, offers: Collection[Offer]) -> dict[str, Tool]:
    if scope.caller.server:
        return {}
    by_server = [offer.prompts for offer in offers]
    contested = await _repeated(([prompt.exposed] for prompt in _each(by_server)), Breaks())
    return await _lost(scope, by_server, contested, "prompts")


async def _lost(
    scope: Scope, by_server: Iterable[Mapping[str, Tool]], contested: set[str], kind: Named
) -> dict[str, Tool]:
    lost: dict[str, Tool] = {}
    if contested:
        async for tools in Breaks().pieces(_each(by_server)):
            for tool in tools:
                if tool.exposed not in contested:
                    continue
                found = routing.by_exposed_name(scope, tool.exposed, kind, skip_unlisted=True)
                if found and found[1] is not tool:
                    lost[tool.ref] = found[1]
    return lost


async def _repeated(by_server: Iterable[Collection[str]], breaks: Breaks) -> set[str]:
    seen: set[str] = set()
    repeated: set[str] = set()
    async for piece in breaks.pieces(by_server):
        for names in piece:
            if not seen.isdisjoint(names):
                repeated |= seen.intersection(names)
            seen.update(names)
    return repeated


async def _listed_twice(scope: Scope, by_server: Iterable[Mapping[str, Tool]], breaks: Breaks) -> set[str]:
    """A tool's name may also be lost to a tool that the scope has and the view lacks."""

    @functools.cache
    def names_of(server: Server) -> Collection[str]:
        offer = scope.offer(server)
        return offer.by_exposed if offer else ()

    found = set()
    async for tools in breaks.pieces(_each(by_server)):
        for tool in tools:
            for server in routing.candidates(scope, tool.exposed):
                if server.name != tool.server and tool.exposed in names_of(server):
                    found.add(tool.exposed)
    return found


def _each(by_server: Iterable[Mapping[str, Tool]]) -> Iterable[Tool]:
    return itertools.chain.from_iterable(tools.values() for tools in by_server)
