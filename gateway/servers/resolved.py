"""A server as one caller would have started it. Instances, stored lists and logins are keyed by this."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from gateway.servers import environment
from gateway.servers.document import document_file
from gateway.servers.files import Launch, Look, OnDisk, Programs
from gateway.servers.personal import IMPERSONAL, NeedsLink, Personal
from gateway.servers.server import Server
from registry.config import placeholders
from registry.config.placeholders import Placeholder
from registry.config.schema import ServerSettings
from registry.secrets.masking import ChosenMasker, Masker, credentials_in, credentials_in_url
from transports.protocol.failure import Failure

_USUAL_UMASK = 0o022
_NOT_PRIVATE = {*environment.USER_VARIABLES, *environment.LOCALE_VARIABLES, *environment.SHELL_BOOKKEEPING}


@dataclass
class Own:
    """What the daemon has for callers that have none. `mcpgw reload` may change it."""

    variables: Mapping[str, str]
    path: str | None
    umask: int
    programs: Programs = field(default_factory=Programs)

    @classmethod
    def of_this_process(cls, *, on_demand: bool) -> "Own":
        """A daemon that some agent happened to start has nothing of its own to pass on."""
        umask = os.umask(_USUAL_UMASK)
        if on_demand:
            return cls(environment.of_the_user(), None, _USUAL_UMASK)
        os.umask(umask)
        return cls(dict(os.environ), os.environ.get("PATH"), umask)

    def update(self, path: str | None, variables: Mapping[str, str]) -> None:
        self.path = path or self.path
        self.variables = {**self.variables, **variables}

    @property
    def search_path(self) -> str:
        return self.path or environment.SYSTEM_PATH


@dataclass(eq=False, repr=False)
class Resolved:
    """Callers for whom a server resolves alike get the same object, so it is compared by identity."""

    server: Server
    own: Own
    key: str  # of its lists: they are never shared between two keys
    place: str  # a digest of the caller's folder and other variables, where those reach the server
    identity: int  # the same for as long as callers resolve it alike, also after this object has gone
    variables: Mapping[str, str]  # the values of its ${env:…}
    defaults: Mapping[str, str | None]  # those of them that one of its callers did not give
    inherited: Mapping[str, str]  # by its process; for a remote server, the way out to it
    is_callers: bool  # `inherited` is a caller's, and not the daemon's
    folder: str | None  # the caller's, if the server runs in that
    path: str | None  # None for the daemon's
    umask: int | None
    disabled: str | None
    is_elsewhere: bool = False  # the caller is outside its `projects`
    is_outdated: bool = False
    personal: Personal = IMPERSONAL

    @property
    def awaits_user(self) -> bool:
        """It is disabled only until its user's credentials are there."""
        return self.disabled is not None and self.disabled == self.personal.lack

    @property
    def is_connectable(self) -> bool:
        """Its user has signed in, and has a link at which to give it their credentials."""
        return self.personal.link is not None and (self.awaits_user or not self.disabled)

    def explain(self, failure: Failure) -> Failure:
        """As one sentence about its server, with the link that puts it right if there is one."""
        explained = self.server.explain(failure)
        if failure.code == "needs_login" and self.personal.link:
            return NeedsLink(explained.message, self.server.name, self.personal.link, self.key)
        return explained

    def outdate(self) -> None:
        self.is_outdated = True

    def add_defaults(self, defaults: Mapping[str, str | None]) -> None:
        self.defaults = {**self.defaults, **defaults}

    def settings(self, secrets: Mapping[str, str]) -> ServerSettings:
        """With its placeholders filled."""
        return self._filled(secrets, self.personal.values)

    def hide_credentials(self, secrets: Mapping[str, str]) -> None:
        """Those in its settings, now that their secrets are known."""
        for value in credentials_in(self._filled(secrets, {})):
            self._configs_mask.add(value)
        if self.personal.values:
            for value in credentials_in(self.settings(secrets)):
                self.mask.add(value)

    def cwd(self, settings: ServerSettings) -> str:
        base = self.server.definition.folder
        if self.folder or self.server.settings.cwd == "client":
            return self.folder or base
        return os.path.join(base, os.path.expanduser(settings.cwd)) if settings.cwd else base

    def process_environment(self, settings: ServerSettings) -> dict[str, str]:
        return {**self.inherited, "PATH": self.path or self.own.search_path, **settings.env}

    @cached_property
    def launch(self) -> Launch:
        settings = self._without_secrets
        if document := document_file(settings, self.server.definition.folder):
            return Launch(document)
        if settings.command is None or self.disabled:
            return Launch()
        command = os.path.expanduser(settings.command)
        return Launch(None, command, tuple(settings.args), self.cwd(settings), settings.env.get("PATH") or self.path)

    @cached_property
    def on_disk(self) -> OnDisk:
        """As it was last seen."""
        return self.look_at_disk()

    def look_at_disk(self, look: Look | None = None) -> OnDisk:
        look = look or Look()
        launch = self.launch
        self.on_disk = look.seen.get(launch) or look.at(launch, launch.document or self._program())
        return self.on_disk

    @cached_property
    def mask(self) -> Masker:
        """Hides credentials, in what agents and users are shown."""
        if not self.personal.values:
            return self._configs_mask
        chosen = [*self.personal.values.values(), *credentials_in(self._without_secrets)]
        return ChosenMasker(self._configs_mask, chosen)

    @cached_property
    def file_mask(self) -> Masker:
        """Hides all of a caller's variables too, in what is written to a file."""
        return Masker(self.mask, self._private_values())

    def is_revealed_by(self, text: str) -> bool:
        return self._own_values_mask(text) != text

    def log(self, text: str) -> None:
        self.server.log.write(self.file_mask(text))

    @cached_property
    def _without_secrets(self) -> ServerSettings:
        server = self.server
        return self.settings({}) if server.definition.variables or server.is_personal else server.settings

    @cached_property
    def _configs_mask(self) -> Masker:
        """All but its user's values."""
        return Masker(self.server.mask, self._credentials())

    @cached_property
    def _own_values_mask(self) -> Masker:
        return Masker(None, [*self._private_values(), *self.personal.values.values()])

    def _program(self) -> str | None:
        _, command, _, cwd, path = self.launch
        return self.own.programs.find(command, cwd, path or self.own.search_path) if command else None

    def _filled(self, secrets: Mapping[str, str], user_values: Mapping[str, str]) -> ServerSettings:
        if self.server.is_inline:
            return self.server.settings

        def value_of(wanted: Placeholder) -> str:
            source = {"secret": secrets, "env": self.variables, "user": user_values}[wanted.kind]
            return source.get(wanted.name) or wanted.default or ""

        return placeholders.expand(self.server.settings, value_of)

    def _credentials(self) -> Iterator[str]:
        yield from environment.maybe_secret(self.variables)
        if self.variables or self.personal.values:
            yield from credentials_in(self._filled({}, {}))
        for value in environment.credentials_among(self.inherited).values():
            yield from (value, *credentials_in_url(value))

    def _private_values(self) -> Iterator[str]:
        yield from self.variables.values()
        if self.server.is_inline:
            yield from (value for value in self.server.settings.env.values() if not os.path.isabs(value))
        if self.is_callers:
            yield from (value for name, value in self.inherited.items() if name not in _NOT_PRIVATE)
        if self.path:
            yield self.path
