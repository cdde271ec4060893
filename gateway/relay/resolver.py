"""Turns refs into tools, inside a session's scope, and says what is wrong with those that give none."""

import functools
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gateway import limits
from gateway.catalog.waiting import LIST_SECONDS, Patience, Progress
from gateway.relay import starting
from gateway.relay.problems import Problems
from gateway.relay.scope import EVERYTHING, AtHand, Matched, Scope
from gateway.relay.shown import Shown
from gateway.servers.server import Server
from mcpgw.errors import ConfigError, RpcError
from registry.tools import refs
from registry.tools.listing import Tool
from registry.tools.offer import Entry, Offer
from registry.tools.refs import EVERY_SERVER, Ref
from registry.tools.view import View
from transports.protocol.messages import Json
from transports.protocol.revisions import INVALID_PARAMS
from transports.protocol.tasks import Breaks, on_a_thread_if_long

_LONGEST_SHOWN_REF = 200
_MOST_KEPT_VIEWS = 16
_TOOLS_PER_REF = 10  # in cost, since a glob has to be compiled
_REFUSED = "so the whole view is refused."


@dataclass
class Selection:
    """What a view holds of the lists at hand."""

    by_server: dict[str, dict[str, Tool]] = field(default_factory=dict)
    offers: dict[str, Offer] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)
    is_complete: bool = True  # every server has a list

    def add(self, offer: Offer, tools: dict[str, Tool]) -> None:
        server = offer.policy.server
        self.offers[server] = offer
        self.by_server[server] = tools

    def tools(self) -> Iterator[Tool]:
        for tools in self.by_server.values():
            yield from tools.values()

    def show(self, shown: Shown) -> None:
        shown.add_all(self.by_server)

    async def entries(self) -> list[Json]:
        """The tools as `mcpgw/resolve` reports them."""
        return await Breaks().map(Tool.entry, self.tools())


def parse(scope: Scope, mcps: Any, problems: Problems) -> View | None:
    """None if the view is refused: a faulty exclusion must not leave in what it was meant to take out."""
    if not isinstance(mcps, list | tuple) or len(mcps) > limits.REFS:
        raise RpcError(INVALID_PARAMS, f"`mcps` must be a list of at most {limits.REFS} refs.")
    parsed = []
    is_refused = False
    for given in mcps:
        try:
            parsed.append(_ref(scope, given))
        except (refs.InvalidRef, ConfigError) as error:
            problems.add(_shown(given), "invalid_ref", str(error))
            is_refused |= isinstance(given, str) and given.lstrip().startswith("!")
    view = _kept_view(tuple(parsed))
    for ref in scope.unknown_exclusions(view):
        problems.add_unknown_server(ref, f"There is no server `{ref.server}` to exclude, {_REFUSED}")
        is_refused = True
    for ref in view.refs:
        if ref.inline and ref.server not in view.grants:
            text = f"No ref grants the URL of that exclusion, {_REFUSED} Write it alike, or use `!*#tool`."
            problems.add(ref, "unknown_server", text)
            is_refused = True
    return None if is_refused else view


async def select(scope: Scope, view: View, at_hand: AtHand, *, with_stderr: bool = True) -> Selection:
    """Waits for nothing. The only problems are servers that have no list."""
    selection = Selection()
    generation = scope.generation
    narrowing = _narrowing(scope, view)
    offers = await _offers(scope, scope.servers(view), view, at_hand)
    matched = Matched(scope)
    if _may_have_typos(narrowing, offers.values()):
        matched = Matched(scope, await _offers(scope, scope.servers(), view, at_hand))
    breaks = Breaks()
    async for piece in breaks.pieces(offers.items()):
        for server, prepared in piece:
            # A first list may have come meanwhile, and nobody would be told of it.
            offer = prepared or scope.offer(server)
            if offer is None:
                scope.missed(server)
                selection.is_complete = False
                selection.problems.add_unlisted(scope, view, server, with_stderr=with_stderr)
            # After a reload the views may no longer cover this server.
            elif narrowing or scope.generation != generation:
                selection.add(offer, scope.select(offer, view, matched=matched))
                await breaks.take()
            else:
                selection.add(offer, offer.tools)
    return selection


async def resolve(
    scope: Scope,
    mcps: Sequence[Any] | None,
    *,
    wait: bool = True,
    start: bool = False,
    progress: Progress | None = None,
    with_stderr: bool = True,
) -> Selection:
    """With every problem that the refs have."""
    problems = Problems()
    asked = None
    if mcps is not None and (asked := parse(scope, mcps, problems)) is None:
        await problems.suggest_servers(scope)
        return Selection(problems=problems)
    if wait:
        named = (asked or scope.caller.view or EVERYTHING).grants
        at_hand = await wait_for(scope, asked, Patience(named=named, starts_named=start, progress=progress))
    else:
        at_hand = await scope.load_lists(scope.servers(asked))
    if scope.refusal:
        problems.add(EVERY_SERVER, "unknown_server", scope.refusal)
        return Selection(problems=problems)
    view = asked or scope.view
    if start:
        starting.start_named(scope, view)
    problems.check_servers(scope, view)
    await problems.suggest_servers(scope)
    selection = await select(scope, view, at_hand, with_stderr=with_stderr)
    problems += selection.problems
    await _diagnose(scope, view, selection, problems, is_own=asked is None and bool(scope.views))
    return replace(selection, problems=problems)


async def wait_for(scope: Scope, asked: View | None, patience: Patience) -> AtHand:
    began = time.time()
    at_hand = await scope.wait_for_lists(scope.servers(asked), patience)
    view = asked or scope.caller.view
    if view is None or view.grants.keys() <= {EVERY_SERVER}:
        return at_hand
    # The list at hand may be old, or one that the server gave to a client with other features.
    named = (server for server in scope.servers(asked) if server.name in view.grants)
    offers = await _offers(scope, named, view, at_hand)
    short = [server for server, offer in offers.items() if offer and _lacks_a_named_tool(view, offer)]
    if not short:
        return at_hand
    return await scope.wait_for_lists(
        short, Patience(LIST_SECONDS, exact=True, doubted_before=began, progress=patience.progress)
    )


def _narrowing(scope: Scope, view: View) -> list[View]:
    """The views that may hold only some of a server's tools."""
    return [each for each in dict.fromkeys((*scope.views, view)) if each.names_tools]


async def _offers(scope: Scope, servers: Iterable[Server], view: View, at_hand: AtHand) -> dict[Server, Offer | None]:
    """With the views applied to them, which is the slow part of a first list."""
    views = _narrowing(scope, view)
    profile = scope.caller.profile
    offers: dict[Server, Offer | None] = {}
    unready: dict[Server, Entry] = {}
    async for piece in Breaks().pieces(servers):
        entries = scope.still_true(at_hand)
        for server in piece:
            entry = entries.get(server) or scope.entry(server)
            offer = offers[server] = entry.made_offer(server.policy, profile) if entry else None
            if entry and offer is None:
                unready[server] = entry
            for each in views:
                if entry and offer and not each.is_applied_to(offer):
                    unready[server] = entry

    def prepare() -> None:
        for server, entry in unready.items():
            offer = offers[server] = entry.offer(server.policy, profile)
            for each in views:
                each.apply(offer)

    if unready:
        tools = sum(len(entry.listing.items.get("tools", ())) for entry in unready.values())
        await on_a_thread_if_long(prepare, tools + _TOOLS_PER_REF * sum(len(each.refs) for each in views))
    return offers


async def _diagnose(scope: Scope, view: View, selection: Selection, problems: Problems, *, is_own: bool) -> None:
    await problems.check_tools(scope, view, selection.offers.values(), is_own=is_own)
    await problems.check_names(scope, view, selection.offers.values(), selection.by_server.values())
    spans_all = EVERY_SERVER in view.grants or EVERY_SERVER in view.exclusions
    if selection.is_complete or not spans_all:
        await problems.check_patterns(scope, view, selection.offers.values())


def _may_have_typos(views: Iterable[View], offers: Collection[Offer | None]) -> bool:
    """Of the kind that only every server's list can tell."""
    spanning = [view for view in views if EVERY_SERVER in view.exclusions]
    return any(view.apply(offer).typos for view in spanning for offer in offers if offer)


def _lacks_a_named_tool(view: View, offer: Offer) -> bool:
    return any(ref.tool and ref.tool not in view.apply(offer).granted for ref in view.grants[offer.policy.server])


@functools.lru_cache(maxsize=_MOST_KEPT_VIEWS)
def _kept_view(parsed: tuple[Ref, ...]) -> View:
    """Agents resolve the same refs again and again, and a view remembers what it has selected."""
    return View(parsed)


def _ref(scope: Scope, given: Any) -> Ref:
    if isinstance(given, dict):
        return Ref(scope.define(given).name, inline=True)
    if not isinstance(given, str):
        raise refs.InvalidRef("A ref is a string, or an object with the keys of a [servers.NAME] table.")
    ref = refs.parse(given)
    if not ref.is_url:
        return ref
    return replace(ref, server=scope.define({"url": ref.server}).name, inline=True)


def _shown(given: Any) -> str:
    """Without what may be a credential."""
    if isinstance(given, dict):
        return "{…}"
    if not isinstance(given, str):
        return type(given).__name__
    shown = refs.url_label(given) if "://" in given else given.partition("?")[0]
    return shown[:_LONGEST_SHOWN_REF]
