"""What one session may reach, and the lists that it is served. Both follow reloads."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from gateway import limits
from gateway.catalog import settled, waiting
from gateway.catalog.catalog import Catalog
from gateway.catalog.waiting import Patience, Wanted
from gateway.pool.pool import shared_client
from gateway.relay.budgets import IN_CODE_MODE, Budgets
from gateway.relay.caller import Caller
from gateway.relay.clients import Client
from gateway.relay.introduction import ANONYMOUS
from gateway.relay.shown import Shown
from gateway.servers.server import Server
from gateway.servers.servers import Servers
from mcpgw.errors import ConfigError
from registry.tools import profile_names
from registry.tools.listing import Tool
from registry.tools.offer import Entry, Offer
from registry.tools.refs import EVERY_SERVER, Ref
from registry.tools.view import View
from transports.protocol import revisions
from transports.protocol.client_info import APPS, FULL_CLIENT, GATEWAY, ClientInfo
from transports.protocol.failure import Failure
from transports.protocol.messages import Json
from transports.protocol.tasks import Breaks

EVERYTHING = View([Ref(EVERY_SERVER)])
_NOTHING = View([])
_NOT_HERE = "URLs and server objects cannot be used inside a profile or an attached view. Name a catalog server."
_NOT_REMOTELY = "A remote gateway takes no URLs or server objects. Name a server of its catalog, or have it added."


class AtHand(NamedTuple):
    """Lists that one request has just found to be true, so that it need not look them up again."""

    entries: Mapping[Server, Entry] = {}
    basis: tuple[object, ...] = ()  # what else they depend on


class Matched:
    """Which `!*#…` refs match a tool of some server in a scope. It is for one job, as it looks at each list once."""

    def __init__(self, scope: "Scope", offers: Mapping[Server, Offer | None] | None = None) -> None:
        """`offers` has those of all the scope's servers, if they are at hand."""
        self._scope = scope
        self._offers = offers
        self._found: dict[View, tuple[set[str], Iterator[Offer]]] = {}

    def has(self, view: View, ref: Ref) -> bool:
        if ref.server != EVERY_SERVER:
            return False
        if view not in self._found:
            offers = self._offers.values() if self._offers else map(self._scope.offer, self._scope.servers())
            self._found[view] = set(), filter(None, offers)
        patterns, unread = self._found[view]
        while ref.tool not in patterns and (offer := next(unread, None)):
            patterns.update(view.apply(offer).excluded)
        return ref.tool in patterns


class Scope:
    def __init__(self, servers: Servers, catalog: Catalog, caller: Caller, owner: Client) -> None:
        self.config = servers
        self.catalog = catalog
        self.client_info = ANONYMOUS  # of the last request
        self.inline: dict[str, Server] = {}
        self.generation = 0  # what was granted in an earlier one must be checked again
        self.shown = owner.shown if caller.is_stateless else Shown()
        self.rebind(caller, owner)

    def rebind(self, caller: Caller, owner: Client) -> None:
        self.caller = caller
        self.owner = owner
        self.refresh()

    def refresh(self) -> None:
        caller = self.caller
        self.generation += 1
        self.resolved = self.config.resolutions(caller.context)
        self.refusal = self._refusal()
        self.searches = caller.wants_search
        self.runs_code = caller.wants_code
        self.views: tuple[View, ...] = () if caller.view is None else (caller.view,)
        if caller.server is not None:
            self.views = (*self.views, View([Ref(caller.server)]))
        if caller.chosen_profile is not None and not self.refusal:
            self.views = (self.config.view_of(caller.chosen_profile), *self.views)
        if self.refusal:
            self.views = (_NOTHING,)
        elif caller.profile is not None:
            self.views = (self.config.view_of(caller.profile), *self.views)
            profiles = self.config.config.settings.profiles
            self.searches |= any(profiles[name].search for name in profile_names.split(caller.profile))
            self.runs_code |= any(profiles[name].code for name in profile_names.split(caller.profile))
        self.searches |= self.runs_code
        self._set_budgets()

    def set_client_info(self, client_info: ClientInfo) -> None:
        self.client_info = client_info

    @property
    def view(self) -> View:
        """The innermost one."""
        return self.views[-1] if self.views else EVERYTHING

    @property
    def only_server(self) -> Server | None:
        """The server that this session sees as itself, under its own names."""
        return self.server(self.caller.server) if self.caller.server else None

    def unknown_exclusions(self, view: View) -> list[Ref]:
        named = view.exclusions.keys() - self.inline.keys() - {EVERY_SERVER}
        unknown = {name for name in named if not self._may_know_of(name)}
        return [ref for ref in view.refs if ref.excludes and ref.server in unknown]

    def server(self, name: str) -> Server | None:
        server = self.config.by_name.get(name) or self.inline.get(name)
        return server if server and self.holds(server) else None

    def servers(self, view: View | None = None) -> list[Server]:
        """Those that `view`, by default the session's own, reaches into. `*` means the config's servers."""
        view = view or self.view
        names: Iterable[str] = view.grants
        if EVERY_SERVER in view.grants:
            names = {**self.config.by_name, **view.grants}
        for each in (view, *self.views):
            names = each.covered(names)
        if self.inline or self.config.has_projects:
            return list(filter(None, map(self.server, names)))
        # The views alone decide.
        return list(filter(None, map(self.config.by_name.get, names)))

    def holds(self, server: Server) -> bool:
        if server.is_inline and not self._names_inline(server):
            return False
        if server.definition.projects is not None and self.resolved[server].is_elsewhere:
            return False
        return not self.views or all(view.covers(server.name) for view in self.views)

    def holds_whole(self, server: Server) -> bool:
        return not self.views or all(view.covers_whole(server.name) for view in self.views)

    def holds_resources(self, server: Server) -> bool:
        return server.policy.has_resources and self.holds_whole(server)

    def grants(self, offer: Offer, name: str) -> bool:
        for view in self.views:
            if name not in view.select(offer):
                return False
            if view.exclusions and name in view.apply(offer).typos and name in self.typos(offer, view):
                return False
        return True

    def typos(self, offer: Offer, *views: View, matched: Matched | None = None) -> dict[str, Ref]:
        """The tools that a mistyped exclusion was probably meant for. They are withheld until it is corrected."""
        found: dict[str, Ref] = {}
        for view in views:
            if not view.exclusions:
                continue
            for name, suspect in view.apply(offer).typos.items():
                matched = matched or Matched(self)
                # One that matches on another server is no typo, but a second one may be.
                suspects = view.near_misses(offer, name) if matched.has(view, suspect) else [suspect]
                for ref in suspects:
                    if not matched.has(view, ref):
                        found[name] = ref
        return found

    def select(self, offer: Offer, *more: View, matched: Matched | None = None) -> dict[str, Tool]:
        selection = offer.tools
        may_have_typos = False
        for view in (*self.views, *more):
            applied = view.apply(offer)
            chosen = applied.tools
            if selection is offer.tools:
                selection = chosen
            elif chosen is not offer.tools and chosen is not selection:
                selection = {name: tool for name, tool in selection.items() if name in chosen}
            if applied.typos:
                may_have_typos = True
        if may_have_typos and (typos := self.typos(offer, *self.views, *more, matched=matched)):
            selection = {name: tool for name, tool in selection.items() if name not in typos}
        return selection

    def keep(self, offer: Offer, names: Iterable[str]) -> list[str]:
        """Like `select`, for names that are listed but not offered."""
        kept = list(names)
        for view in self.views:
            kept = view.keep(offer, kept)
        return kept

    def define(self, table: Mapping[str, Any]) -> Server:
        """A server given as a URL or an object. Once a view is attached, only those that it named."""
        if self.caller.is_remote:
            raise ConfigError(_NOT_REMOTELY)
        if not self.caller.rights.define_servers:
            raise ConfigError(_NOT_HERE)
        server = self.config.inline(table, self.caller.context, self.inline)
        if server.name not in self.inline:
            if self.caller.view:
                raise ConfigError(_NOT_HERE)
            if len(self.inline) >= limits.INLINE_SERVERS:
                raise ConfigError(f"A connection may give {limits.INLINE_SERVERS} URLs and objects at most.")
            self.inline[server.name] = server
            self._set_budgets()
        return server

    def adopt_inline(self, other: "Scope") -> None:
        self.inline.update(other.inline)

    def told_to(self, server: Server, client_info: ClientInfo) -> ClientInfo:
        """What this server may know of the client."""
        if server.relays_roots(self.caller.rights.give_roots):
            return client_info
        return client_info.without_roots

    def features(self, server: Server) -> str:
        """Those of the client whose list this session is served."""
        if server.is_shared:
            return shared_client(server).features
        client_info = FULL_CLIENT if self.client_info is ANONYMOUS else self.client_info
        return self.told_to(server, client_info).features

    def entry(self, server: Server) -> Entry | None:
        resolved = self.resolved[server]
        live = self.catalog.live_for(resolved, self.owner)
        if live and live.entry:
            return live.entry
        return self.catalog.stored(resolved, self.features(server))

    def server_info(self) -> Json:
        """Whose name the client is told."""
        server = self.only_server
        if server is None:
            return GATEWAY
        entry = self.entry(server)
        info = (entry.listing.info if entry else None) or {}
        is_valid = isinstance(info.get("name"), str) and isinstance(info.get("version"), str)
        return info if is_valid else {**GATEWAY, "name": server.name}

    def offer(self, server: Server) -> Offer | None:
        entry = self.entry(server)
        return entry.offer(server.policy, self.caller.profile) if entry else None

    def missed(self, server: Server) -> None:
        self.catalog.missed(self.resolved[server], self.features(server))

    def known_trouble(self, server: Server) -> Failure | None:
        """Why it could not be started or listed when that was last tried for such a caller."""
        resolved = self.resolved[server]
        if not (resolved.disabled or server.has_failed):
            return None
        if resolved.is_connectable:
            # Its user may put that right at any moment, and is shown a tool for it.
            return None
        if self.is_unlistable(server):
            return self.why_unlisted(server)
        failure = self.catalog.pool.health(server).starts(resolved).failure
        return server.explain(failure) if failure else None

    def is_unlistable(self, server: Server) -> bool:
        resolved = self.resolved[server]
        return bool(resolved.disabled or self.catalog.failure(resolved))

    def why_unlisted(self, server: Server) -> Failure:
        resolved = self.resolved.anywhere(server)
        if resolved.awaits_user:
            return resolved.explain(Failure("needs_login", resolved.disabled or ""))
        if resolved.disabled:
            return Failure("unavailable", f"Server `{server.name}` is disabled: {resolved.disabled}.")
        failure = self.catalog.failure(resolved)
        if failure is None:
            failure = Failure("unavailable", "its tools have not been listed yet. Try again soon")
        elif failure.code != "needs_login":
            failure = failure.reworded("unavailable", failure.message)
        return resolved.explain(failure)

    def text_of(self, failure: Failure) -> str:
        return failure.text(with_stderr=self.caller.rights.see_stderr)

    async def load_lists(self, servers: Iterable[Server]) -> AtHand:
        """From the database alone."""
        return await self._settled(servers, looks=False)

    async def wait_for_lists(self, servers: Collection[Server], patience: Patience) -> AtHand:
        at_hand = AtHand() if patience.is_demanding else await self._settled(servers, looks=True)
        unsettled = [server for server in servers if server not in at_hand.entries]
        has_waited = await self._wait(unsettled, patience, has_others=bool(at_hand.entries))
        if at_hand.entries and at_hand.basis != self._basis:
            await self._wait(self._successors(at_hand.entries), patience, has_others=False)
        return AtHand() if has_waited else at_hand

    def still_true(self, at_hand: AtHand) -> Mapping[Server, Entry]:
        return at_hand.entries if at_hand.basis == self._basis else {}

    def keeps_state(self, server: Server) -> bool:
        """Whether it has a process or a session for each client."""
        settings = server.settings
        resolved = self.resolved[server]
        if settings.shared or settings.openapi or (resolved.disabled and not resolved.is_connectable):
            return False
        if settings.command or settings.protocol in ("legacy", *revisions.LEGACY):
            return True
        verdict = self.catalog.storage.verdict(resolved)
        return verdict is None or not verdict.can_be_stateless

    def _set_budgets(self) -> None:
        """The connection's own counts first, then its profile's, the server's and the gateway's."""
        config, chosen = self.config, self.caller.max_result_tokens
        if chosen is None and self.caller.profile is not None and not self.refusal:
            profiles = (config.config.settings.profiles[name] for name in profile_names.split(self.caller.profile))
            given = [each.max_result_tokens for each in profiles if each.max_result_tokens is not None]
            chosen = min(filter(None, given), default=0) if given else None
        if chosen is None:
            servers = filter(self.holds, (*config.budgeted, *self.inline.values()))
            own = {each.name: tokens for each in servers if (tokens := each.settings.max_result_tokens) is not None}
            default = config.settings.max_result_tokens
            if default is None:
                default = IN_CODE_MODE if self.runs_code else 0
            self.budgets = Budgets(default, own)
        else:
            self.budgets = Budgets(chosen, {})
        self.has_budget = bool(self.budgets.default) or any(self.budgets.by_server.values())
        self.has_local_tools = self.searches or self.has_budget

    @property
    def _basis(self) -> tuple[object, ...]:
        return self.generation, self.config.generation, self.client_info

    async def _settled(self, servers: Iterable[Server], *, looks: bool) -> AtHand:
        basis = self._basis
        wanted = await Breaks().map(self.resolved.__getitem__, servers)
        has_apps = self.client_info.supports(APPS)
        return AtHand(await settled.find(self.catalog, wanted, self.features, has_apps=has_apps, looks=looks), basis)

    async def _wait(self, servers: Collection[Server], patience: Patience, *, has_others: bool) -> bool:
        has_waited = False
        while servers:
            wanted = await Breaks().map(self._wanted, servers)
            has_waited |= await waiting.for_lists(self.catalog, wanted, self.owner, patience, has_others=has_others)
            has_others = False
            # A reload may have replaced some of them meanwhile.
            servers = self._successors(
                each.server for each, _, _ in wanted if each.server.is_retired or each.is_outdated
            )
        return has_waited

    def _successors(self, servers: Iterable[Server]) -> list[Server]:
        return list(filter(None, (self.server(server.name) for server in servers)))

    def _wanted(self, server: Server) -> Wanted:
        return Wanted(self.resolved[server], self.features(server), self.told_to(server, self.client_info))

    def _may_know_of(self, name: str) -> bool:
        """Whether an exclusion is taken must not tell a remote caller what else the config has."""
        caller = self.caller
        server = self.config.by_name.get(name)
        if server is None or not caller.is_remote:
            return server is not None
        if server.definition.projects is not None and self.resolved[server].is_elsewhere:
            return False
        views = filter(None, map(self.config.profiles.get, profile_names.split(caller.profile)))
        return caller.profile is None or any(view.covers(name) for view in views)

    def _names_inline(self, server: Server) -> bool:
        """`*` never reaches such a server."""
        caller = self.caller
        if not caller.rights.define_servers or self.inline.get(server.name) is not server:
            return False
        return caller.view is None or server.name in caller.view.grants

    def _refusal(self) -> str | None:
        caller = self.caller
        for name in profile_names.split(caller.profile):
            if name not in self.config.profiles:
                return f"The profile `{name}` is no longer in the config."
        if caller.chosen_profile not in (None, *profile_names.split(caller.profile)):
            return f"This user is no longer a member of the profile `{caller.chosen_profile}`."
        if caller.view and (gone := self.unknown_exclusions(caller.view)):
            return f"`{gone[0]}` names no server, so the whole view is refused. Correct or remove that ref."
        return None
