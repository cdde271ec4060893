"""One server of the running config. A reload keeps this object for as long as its processes may keep running."""

from collections.abc import Mapping
from pathlib import Path

from gateway import limits
from gateway.servers import environment, overrides
from gateway.servers.logfiles import LogFile
from registry.config.definition import Definition
from registry.config.schema import GatewaySettings, Profile
from registry.secrets.masking import Masker, credentials_in
from registry.tools.lockfile import Lock
from registry.tools.offer import Policy
from transports.protocol.failure import Failure

_MOST_REFUSED_HOSTS = 20
_MOST_RESOLUTIONS = 64


class Server:
    def __init__(self, definition: Definition, defaults: GatewaySettings, logs: Path, mask: Masker) -> None:
        self.name = definition.name
        self.is_inline = definition.inline
        # Its author may be editing it, so no stored list will do.
        self.is_defined_in_code = definition.inline and definition.settings.command is not None
        # Each user reaches it with credentials of their own.
        self.is_personal = bool(definition.user_values) or definition.settings.has_user_logins
        self.is_retired = False
        self.has_failed = False  # to start or to list, for any caller and at any time
        self.refused_hosts: list[str] = []  # by its sandbox, as `network` would list them
        self.policy = _policy(definition, defaults, None, {})
        self._set(definition, defaults)
        self.mask = Masker()
        self._daemons_mask = mask
        if definition.inline:
            self.log = LogFile(logs / "mcpgw.log", mask, f"{self.name}: ")
        else:
            self.log = LogFile(logs / "servers" / f"{self.name}.log", mask)
        for value in _credentials(definition):
            self.hide(value)

    @property
    def most_remembered(self) -> int:
        """For how many ways of resolving it a list is stored, or a failure is kept in mind."""
        return limits.USERS if self.is_personal else _MOST_RESOLUTIONS

    def hide(self, credential: str) -> None:
        self.mask.add(credential)
        # What an agent passes is forgotten with its server, so the daemon's own mask does not grow with it.
        if not self.is_inline:
            self._daemons_mask.add(credential)

    def hide_token(self, token: str) -> None:
        for mask in (self.mask, self._daemons_mask):
            mask.add_to_series(self.name, token)

    def note_refused_host(self, entry: str) -> None:
        if entry not in self.refused_hosts:
            self.refused_hosts = [*self.refused_hosts, entry][-_MOST_REFUSED_HOSTS:]

    def can_keep_running(self, definition: Definition) -> bool:
        return _needing_a_restart(self.definition) == _needing_a_restart(definition)

    def configure(
        self, definition: Definition, defaults: GatewaySettings, lock: Lock | None, profiles: Mapping[str, Profile]
    ) -> bool:
        """Apply the settings that need no restart. True if what the server offers may have changed."""
        if lock and not lock.covers(self.name):
            lock = None
        has_moved = definition.projects != self.definition.projects
        self._set(definition, defaults)
        policy = _policy(definition, defaults, lock, profiles)
        # The lock is compared by identity: by value it would be compared once for every server.
        if self.policy.lock is lock and self.policy == policy:
            return has_moved
        self.policy = policy
        return True

    def note_failure(self) -> None:
        self.has_failed = True

    def retire(self) -> None:
        self.is_retired = True

    def relays_roots(self, by_default: bool) -> bool:
        if self.roots is not None:
            return self.roots
        return by_default and not self.is_shared

    def explain(self, failure: Failure) -> Failure:
        """The same failure, as one sentence about this server."""
        stop = "" if failure.message.endswith((".", "?", "!")) else "."
        return failure.reworded(failure.code, f"Server `{self.name}`: {failure.message}{stop}")

    def _set(self, definition: Definition, defaults: GatewaySettings) -> None:
        self.definition = definition
        self.settings = definition.settings
        self.connect_timeout = self.settings.connect_timeout or defaults.connect_timeout
        self.call_timeout = self.settings.call_timeout or defaults.call_timeout
        self.idle_timeout = self.settings.idle_timeout or defaults.idle_timeout
        self.is_shared = self.settings.shared
        self.roots = self.settings.roots
        self.logs_payloads = self.settings.log_payloads  # a model's field is slow to read for each call


def _policy(
    definition: Definition, defaults: GatewaySettings, lock: Lock | None, profiles: Mapping[str, Profile]
) -> Policy:
    settings = definition.settings
    prefix = definition.name if settings.prefix is None else settings.prefix
    by_default = not settings.is_narrowed
    return Policy(
        definition.name,
        prefix,
        defaults.max_name_length,
        settings.allow,
        settings.deny,
        lock,
        has_prompts=by_default if settings.prompts is None else settings.prompts,
        has_resources=by_default if settings.resources is None else settings.resources,
        overrides=overrides.of_server(definition.name, settings),
        by_profile=overrides.by_profile(definition.name, profiles),
    )


def _needing_a_restart(definition: Definition) -> tuple[object, ...]:
    settings = definition.settings
    return definition.key, definition.disabled, definition.secret_store, settings.shared, settings.roots


def _credentials(definition: Definition) -> list[str]:
    found = list(credentials_in(definition.settings))
    if definition.inline:
        return [*found, *environment.maybe_secret(definition.settings.env)]
    return [value for value in found if "${" not in value]
