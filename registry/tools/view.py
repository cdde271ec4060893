"""A view: the tools that some refs resolve to."""

from collections.abc import Collection, Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from registry.tools.listing import Tool
from registry.tools.offer import Offer
from registry.tools.patterns import Matches, Patterns
from registry.tools.refs import EVERY_SERVER, Ref


class Applied(NamedTuple):
    """What a view's refs make of one offer."""

    granted: Matches
    excluded: Matches
    names: Collection[str]  # those of the listed names that are in the view
    tools: dict[str, Tool]
    typos: dict[str, Ref]  # the tools that are nearly named by an exclusion which matches none of this server's
    near_misses: dict[str, list[Ref]]  # every such exclusion, for those tools that have been asked about


class _Side:
    """The grants or the exclusions."""

    def __init__(self, by_server: dict[str, list[Ref]]) -> None:
        self.whole = {server for server, own in by_server.items() if any(ref.tool is None for ref in own)}
        self.by_pattern = {server: {ref.tool: ref for ref in own if ref.tool} for server, own in by_server.items()}
        self.patterns = {server: Patterns(own) for server, own in self.by_pattern.items() if own}


class View:
    def __init__(self, parsed: Iterable[Ref]) -> None:
        self.refs = list(dict.fromkeys(parsed))
        self.grants: dict[str, list[Ref]] = {}
        self.exclusions: dict[str, list[Ref]] = {}
        for ref in self.refs:
            (self.exclusions if ref.excludes else self.grants).setdefault(ref.server, []).append(ref)
        self.names_tools = any(ref.tool for ref in self.refs)  # if not, it has every tool of the servers it covers
        self._granting = _Side(self.grants)
        self._excluding = _Side(self.exclusions)
        self.covers_all = EVERY_SERVER in self.grants and not self._excluding.whole
        self._inline = {ref.server for ref in self.refs if ref.inline and not ref.excludes}
        self._applied: WeakKeyDictionary[Offer, Applied] = WeakKeyDictionary()

    def covers(self, server: str) -> bool:
        """Whether any of the server's tools may be in the view."""
        if server not in self.grants and EVERY_SERVER not in self.grants:
            return False
        return server not in self._excluding.whole and EVERY_SERVER not in self._excluding.whole

    def covered(self, servers: Iterable[str]) -> Iterable[str]:
        return servers if self.covers_all else filter(self.covers, servers)

    def covers_whole(self, server: str) -> bool:
        """Whether the view has the server's prompts and resources too."""
        return self.covers(server) and not self._granting.whole.isdisjoint(self._granted_as(server))

    def is_applied_to(self, offer: Offer) -> bool:
        return offer in self._applied

    def apply(self, offer: Offer) -> Applied:
        """The answer is kept. It may be called from any thread."""
        applied = self._applied.get(offer)
        if applied is None:
            applied = self._applied.setdefault(offer, self._apply(offer))
        return applied

    def select(self, offer: Offer) -> dict[str, Tool]:
        return self.apply(offer).tools

    def keep(self, offer: Offer, names: Iterable[str]) -> list[str]:
        """Those of the offer's names that are in the view, in their order."""
        kept = self.apply(offer).names
        return [name for name in names if name in kept]

    def near_misses(self, offer: Offer, name: str) -> list[Ref]:
        """Every exclusion that nearly names the tool, and matches none of its server's."""
        applied = self.apply(offer)
        if name not in applied.near_misses:
            spellings = [listed for listed, own in offer.listed_names.items() if own == name]
            applied.near_misses[name] = [
                self._excluding.by_pattern[named][pattern]
                for named in {offer.policy.server, EVERY_SERVER} & self._excluding.patterns.keys()
                for spelling in spellings
                for pattern in self._excluding.patterns[named].near_misses(spelling, applied.excluded)
            ]
        return applied.near_misses[name]

    def _granted_as(self, server: str) -> tuple[str, ...]:
        return (server,) if server in self._inline else (server, EVERY_SERVER)

    def _apply(self, offer: Offer) -> Applied:
        server = offer.policy.server
        if not self.names_tools and self.covers(server):
            return Applied({}, {}, offer.listed_names, offer.tools, {}, {})
        granted: Matches = {}
        for named in self._granted_as(server):
            if patterns := self._granting.patterns.get(named):
                granted |= offer.by_own_names(patterns.granted(offer.listed_names))
        excluded: Matches = {}
        typos: dict[str, Ref] = {}
        for named in (server, EVERY_SERVER):
            if patterns := self._excluding.patterns.get(named):
                excluded |= offer.by_own_names(patterns.excluded(offer.listed_names))
                for name, pattern in patterns.mistyped(offer.listed_names, excluded).items():
                    typos[offer.listed_names[name]] = self._excluding.by_pattern[named][pattern]
        names = self._names(offer, granted, excluded)
        tools = {name: tool for name, tool in offer.tools.items() if name in names}
        return Applied(granted, excluded, names, offer.tools if len(tools) == len(offer.tools) else tools, typos, {})

    def _names(self, offer: Offer, granted: Matches, excluded: Matches) -> Collection[str]:
        server = offer.policy.server
        if not self.covers(server):
            return ()
        names = offer.listed_names if self.covers_whole(server) else set().union(*granted.values())
        return set(names).difference(*excluded.values()) if excluded else names


class Union(View):
    """What any of some views holds. One view's exclusions take nothing from another."""

    def __init__(self, parts: list[View]) -> None:
        super().__init__(ref for part in parts for ref in part.refs)
        self._parts = parts

    def covers(self, server: str) -> bool:
        return any(part.covers(server) for part in self._parts)

    def covers_whole(self, server: str) -> bool:
        return any(part.covers_whole(server) for part in self._parts)

    def _apply(self, offer: Offer) -> Applied:
        typos = {name: ref for part in self._parts for name, ref in part.apply(offer).typos.items()}
        return super()._apply(offer)._replace(typos=typos)

    def _names(self, offer: Offer, granted: Matches, excluded: Matches) -> Collection[str]:
        return {name for part in self._parts for name in part.apply(offer).names}
