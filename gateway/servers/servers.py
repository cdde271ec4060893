"""The running config: its settings, servers, profiles and lock. A reload swaps them all at once."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from gateway.servers.context import Context
from gateway.servers.name_index import NameIndex
from gateway.servers.resolved import Own, Resolved
from gateway.servers.resolver import NOBODY, Resolutions, Resolver
from gateway.servers.server import Server
from mcpgw.locations import Location
from registry.config.definition import Definer, Definition
from registry.config.loader import Config
from registry.secrets.masking import Masker
from registry.tools import profile_names, refs
from registry.tools.lockfile import Lock
from registry.tools.view import Union, View
from registry.users import User

if TYPE_CHECKING:
    from gateway.team.user_credentials import UserCredentials


@dataclass(frozen=True)
class Changes:
    """What a reload did."""

    added: list[str]
    removed: list[str]
    changed: list[str]
    retired: list[Server]
    outdated: list[Resolved]  # a variable that they had from the daemon or from `env_file` has changed
    changed_offers: set[str]  # the servers that may offer other tools now
    changed_profiles: set[str]

    def report(self) -> dict[str, list[str]]:
        return {"added": self.added, "removed": self.removed, "changed": self.changed}


class Servers:
    def __init__(self, location: Location, config: Config, own: Own) -> None:
        self.location = location
        self.config = config
        self.settings = config.settings.gateway
        self.own = own
        self.lock: Lock | None = None
        self.mask = Masker()
        self.definer = Definer(location)
        self.by_name: dict[str, Server] = {}
        self.names = NameIndex(())
        self.profiles: dict[str, View] = {}
        self.budgeted: list[Server] = []  # those with a `max_result_tokens` of their own
        self.has_projects = False  # some server is only for callers in certain folders
        self.generation = 0  # counts reloads
        self._ruled: set[str] = set()
        self._unions: dict[str, View] = {}
        self._resolver = Resolver(location, self.definer, own, config)
        self._inline: WeakValueDictionary[tuple[str, str], Server] = WeakValueDictionary()

    def resolutions(self, context: Context = NOBODY) -> Resolutions:
        return self._resolver.for_caller(context)

    def profile_of(self, user: User) -> str:
        """All those that the user is a member of, joined."""
        profiles = self.config.settings.profiles
        return profile_names.join(name for name, profile in profiles.items() if user.is_among(profile.members))

    def view_of(self, profile: str) -> View:
        """Of one profile, or of several that are joined."""
        view = self.profiles.get(profile) or self._unions.get(profile)
        if view is None:
            view = self._unions[profile] = Union([self.profiles[name] for name in profile_names.split(profile)])
        return view

    @property
    def user_credentials(self) -> "UserCredentials | None":
        return self._resolver.user_credentials

    def use_user_credentials(self, stored: "UserCredentials") -> None:
        """Before anything is resolved."""
        self._resolver.use_user_credentials(stored)

    def credentials_changed(self, user_ids: Container[str]) -> Changes:
        outdated = self._resolver.credentials_changed(user_ids)
        return Changes([], [], [], [], outdated, {resolved.server.name for resolved in outdated}, set())

    def has_rules(self, server: Server) -> bool:
        """Whether a rule may cover one of its tools. In a rule, `*` takes in servers that are given in code."""
        return server.name in self._ruled or refs.EVERY_SERVER in self._ruled

    def build(self, definitions: Mapping[str, Definition]) -> dict[str, Server]:
        """The servers of a new config. Those that did not change are the running ones."""
        servers = {}
        for name, definition in definitions.items():
            running = self.by_name.get(name)
            if running and running.can_keep_running(definition):
                servers[name] = running
            else:
                servers[name] = self._new_server(definition)
        return servers

    def swap(
        self, config: Config, definitions: Mapping[str, Definition], servers: dict[str, Server], lock: Lock | None
    ) -> Changes:
        changes = self._compare(config, definitions, servers)
        self.config = config
        self.settings = config.settings.gateway
        self.by_name = servers
        if lock != self.lock:
            self.lock = lock
        for name, server in servers.items():
            if server.configure(definitions[name], self.settings, self.lock, config.settings.profiles):
                changes.changed_offers.add(name)
        for server in list(self._inline.values()):
            server.configure(server.definition, self.settings, None, {})
        for server in changes.retired:
            server.retire()
        changes.outdated.extend(self._resolver.reconfigure(config))
        changes.changed_offers.update(resolved.server.name for resolved in changes.outdated)
        self.names = NameIndex(servers.values())
        self.budgeted = [server for server in servers.values() if server.settings.max_result_tokens is not None]
        self.has_projects = any(server.definition.projects is not None for server in servers.values())
        self.profiles = {name: View(map(refs.parse, each.mcps)) for name, each in config.settings.profiles.items()}
        self._unions = {}
        named = (refs.parse(text) for rule in config.settings.rules for text in rule.mcps)
        self._ruled = {ref.server for ref in named if not ref.excludes}
        self.generation += 1
        return changes

    def inline(self, table: Mapping[str, Any], context: Context, known: Mapping[str, Server]) -> Server:
        """A server that an agent gives as a URL or an object. It lasts as long as something refers to it."""
        definition = self.definer.inline(table, context.folder, context.path)
        # Two accounts at one service have one name, which the second in a session has to give up.
        rivals = {name for name, server in known.items() if not _is_same(server.definition, definition)}
        definition = replace(definition, name=_free_name(definition.name, rivals))
        # The name stands for every setting that the key leaves out.
        identity = definition.name, definition.key
        server = self._inline.get(identity)
        if server is None:
            server = self._inline[identity] = self._new_server(definition)
        return server

    def _new_server(self, definition: Definition) -> Server:
        return Server(definition, self.settings, self.location.logs, self.mask)

    def _compare(self, config: Config, definitions: Mapping[str, Definition], servers: dict[str, Server]) -> Changes:
        before = self.by_name
        added = [name for name in servers if name not in before]
        removed = [name for name in before if name not in servers]
        retired = [server for name, server in before.items() if servers.get(name) is not server]

        def has_changed(name: str) -> bool:
            if servers[name] is not before[name] or before[name].settings != definitions[name].settings:
                return True
            read = (wanted.name for wanted in definitions[name].variables)
            return any(self.config.variables.get(each) != config.variables.get(each) for each in read)

        changed = [name for name in servers if name in before and has_changed(name)]
        old, new = self.config.settings.profiles, config.settings.profiles
        profiles = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
        return Changes(added, removed, changed, retired, [], {*added, *(server.name for server in retired)}, profiles)


def _is_same(one: Definition, other: Definition) -> bool:
    return one.key == other.key and one.settings == other.settings


def _free_name(wanted: str, taken: Container[str]) -> str:
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name
