"""Why a ref gave less than it names, and what to do about it."""

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from gateway.relay import apps, clashes
from gateway.relay.scope import Matched, Scope
from gateway.servers.personal import NeedsLink
from gateway.servers.server import Server
from registry.tools import refs
from registry.tools.listing import Tool
from registry.tools.offer import Offer
from registry.tools.patterns import Patterns
from registry.tools.refs import EVERY_SERVER, Ref
from registry.tools.view import View
from transports.protocol.tasks import Breaks, on_a_thread_if_long

Problem = dict[str, Any]
_MOST_WITH_SUGGESTIONS = 20  # each compares the typo with every name


class Problems(list[Problem]):
    def __init__(self) -> None:
        self._unknown_servers: dict[int, Ref] = {}  # by the place of their problem

    def add(self, ref: object, code: str, message: str, *, error: bool = True, near: Iterable[str] = ()) -> None:
        suggestions = list(near)
        self.append(
            {
                "ref": str(ref),
                "code": code,
                "message": message + refs.did_you_mean(suggestions),
                "suggestions": suggestions,
                "severity": "error" if error else "warning",
            }
        )

    def add_unknown_server(self, ref: Ref, message: str) -> None:
        """`suggest_servers` completes it."""
        if len(self) < _MOST_WITH_SUGGESTIONS:
            self._unknown_servers[len(self)] = ref
        self.add(ref, "unknown_server", message)

    async def suggest_servers(self, scope: Scope) -> None:
        if not self._unknown_servers:
            return
        known = [server.name for server in scope.servers()]
        for place, ref in self._unknown_servers.items():
            names = await _suggestions(ref.server, known)
            near = [str(replace(ref, server=name)) for name in names]
            self[place]["suggestions"] = near
            self[place]["message"] += refs.did_you_mean(near)
        self._unknown_servers.clear()

    def add_unlisted(self, scope: Scope, view: View, server: Server, *, with_stderr: bool = True) -> None:
        is_named = server.name in view.grants
        if not (is_named or server.settings.enabled):
            return
        failure = scope.why_unlisted(server)
        resolved = scope.resolved[server]
        code = "disabled" if resolved.disabled and not resolved.awaits_user else failure.code
        message = scope.text_of(failure) if with_stderr else failure.message
        for ref in view.grants.get(server.name, [server.name]):
            self.add(ref, code, message, error=is_named)
            if isinstance(failure, NeedsLink):
                self[-1]["url"] = failure.link

    def check_servers(self, scope: Scope, view: View) -> None:
        for name, grants in view.grants.items():
            if name != EVERY_SERVER and view.covers(name) and not scope.server(name):
                for ref in grants:
                    self.add_unknown_server(ref, _why_unknown(scope, name))

    async def check_tools(self, scope: Scope, view: View, offers: Iterable[Offer], *, is_own: bool) -> None:
        """`is_own`: the view is the session's, and not one that a request gave."""
        breaks = Breaks()
        notable: list[Offer] = []
        async for piece in breaks.pieces(offers):
            notable += (
                each for each in piece if each.withheld or each.unmatched_denials or each.policy.server in view.grants
            )
        for offer in notable:
            await breaks.take()
            server = offer.policy.server
            withheld = dict.fromkeys(scope.keep(offer, offer.withheld)) if offer.withheld else {}
            named: set[str] = set()
            for ref in view.grants.get(server, ()):
                await breaks.take()
                named.update(await self._check_grant(scope, view, offer, ref, withheld, is_own=is_own))
            if scope.caller.rights.see_config:
                for pattern in offer.unmatched_denials:
                    text = f"`{pattern}` in the `deny` of server `{server}` matches no tool."
                    self.add(f"!{server}#{pattern}", "unmatched_exclusion", text, error=False)
            if withheld:
                for name in view.keep(offer, withheld):
                    ref = Ref(server, name)
                    self.add(ref, "withheld", f"`{ref}` is withheld. {offer.withheld[name]}", error=name in named)

    async def check_names(
        self, scope: Scope, view: View, offers: Collection[Offer], by_server: Collection[Mapping[str, Tool]]
    ) -> None:
        for tool, first in (await clashes.of_tools(scope, view, offers, by_server)).items():
            text = f"`{tool}` has the name {first.exposed}, as `{first.ref}` does. Change one's `prefix`."
            self.add(tool, "name_clash", text, error=False)

    async def check_patterns(self, scope: Scope, view: View, offers: Collection[Offer]) -> None:
        """The refs that can be judged only once every server's list is known."""
        for pattern in await _granting_nothing(scope, view, offers):
            self.add(Ref(EVERY_SERVER, pattern), "unknown_tool", f"No server has a tool `{pattern}`.")
        if view.exclusions and view.names_tools:
            await self._check_exclusions(scope, view, offers)

    async def _check_grant(
        self, scope: Scope, view: View, offer: Offer, ref: Ref, withheld: Collection[str], *, is_own: bool
    ) -> list[str]:
        """Gives the tools that the ref names one by one."""
        if ref.tool is None:
            return []
        listed = view.apply(offer).granted.get(ref.tool, [])
        matches = [name for name in listed if name in offer.tools or name in offer.withheld]
        if listed and not matches and not apps.tools_in_view(scope, offer).keys().isdisjoint(listed):
            # No error: a view must name such a tool for a host's pages to call it.
            self.add(ref, "withheld", f"`{ref}` is only for its server's pages, so no model gets it.", error=False)
            return []
        if listed and not matches and scope.caller.rights.see_config:
            self.add(ref, "unknown_tool", f"`{ref}` is left out by that server's `allow` or `deny`.")
            return []
        is_in_scope = any(name in withheld or scope.grants(offer, name) for name in matches)
        is_excluded = is_own and view.keep(offer, matches) != matches
        if not (is_in_scope or is_excluded):
            near = [f"{ref.server}#{name}" for name in await self._near_tools(scope, ref.tool, [offer])]
            self.add(ref, "unknown_tool", f"Server `{ref.server}` has no tool `{ref.tool}`{_where(scope)}.", near=near)
            return []
        return [] if refs.is_glob(ref.tool) else matches

    async def _check_exclusions(self, scope: Scope, view: View, offers: Collection[Offer]) -> None:
        by_server = {offer.policy.server: [offer] for offer in offers} | {EVERY_SERVER: list(offers)}
        matched, meant = await _matched_and_meant(scope, view, offers)
        breaks = Breaks()
        for ref in view.refs:
            await breaks.take()
            if not (ref.excludes and ref.tool and by_server.get(ref.server)) or (ref.server, ref.tool) in matched:
                continue
            names = meant.get(ref) or await self._near_tools(scope, ref.tool, by_server[ref.server])
            near = (str(replace(ref, tool=name)) for name in dict.fromkeys(names))
            # A typo would have left in the very tool that it was meant to take out.
            self.add(ref, "unmatched_exclusion", f"`{ref}` matches no tool.", error=bool(meant.get(ref)), near=near)

    async def _near_tools(self, scope: Scope, typed: str, offers: Iterable[Offer]) -> list[str]:
        if len(self) >= _MOST_WITH_SUGGESTIONS:
            return []
        names: list[str] = []
        matched = Matched(scope)
        async for piece in Breaks().pieces(offers):
            for offer in piece:
                names += scope.select(offer, matched=matched)
        return await _suggestions(typed, names)


async def _suggestions(typed: str, names: list[str]) -> list[str]:
    return await on_a_thread_if_long(partial(refs.suggestions, typed, names), len(names))


async def _granting_nothing(scope: Scope, view: View, offers: Iterable[Offer]) -> list[str]:
    """The patterns of `*#…` refs."""
    patterns = Patterns(ref.tool for ref in view.grants.get(EVERY_SERVER, ()) if ref.tool)
    unmatched = dict(patterns.all)
    matched = Matched(scope)
    breaks = Breaks()
    for offer in offers:
        if not unmatched:
            break
        await breaks.take()
        tools = offer.policy.with_aliases(apps.tools_in_view(scope, offer, matched))
        for pattern in await on_a_thread_if_long(partial(patterns.granted, tools), len(tools)):
            unmatched.pop(pattern, None)
    return list(unmatched)


async def _matched_and_meant(
    scope: Scope, view: View, offers: Iterable[Offer]
) -> tuple[set[tuple[str, str]], dict[Ref, list[str]]]:
    """The server and pattern of each exclusion that matches, and the tools that others may have been meant for."""
    matched: set[tuple[str, str]] = set()
    meant: dict[Ref, list[str]] = {}
    async for piece in Breaks().pieces(offers):
        for offer in piece:
            applied = view.apply(offer)
            if applied.excluded:
                matched.update(itertools.product((offer.policy.server, EVERY_SERVER), applied.excluded))
            if applied.typos:
                for name in view.keep(offer, scope.keep(offer, applied.typos)):
                    if name in offer.tools:
                        meant.setdefault(applied.typos[name], []).append(name)
    return matched, meant


def _why_unknown(scope: Scope, name: str) -> str:
    server = scope.config.by_name.get(name)
    if server and scope.caller.rights.see_config and scope.resolved[server].is_elsewhere:
        return f"Server `{name}` is only for callers in the folders that its `projects` names."
    return f"There is no server `{name}`{_where(scope)}."


def _where(scope: Scope) -> str:
    return " in this view" if scope.views else ""
