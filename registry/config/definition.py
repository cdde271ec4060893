"""A server as the daemon loads it: its settings, and the keys that its lists and logins are stored under."""

import hmac
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import msgspec

from mcpgw.errors import ConfigError
from mcpgw.locations import Location, private_folder
from registry.config import placeholders
from registry.config.loader import Config, parse_server
from registry.config.placeholders import REACH_KEYS, Placeholder
from registry.config.schema import TLS_KEYS, ServerSettings, is_loopback
from registry.files import write_atomically
from registry.secrets.masking import without_credentials
from registry.secrets.store import login_stamp_name

_SALT_BYTES = 32
_LABEL_LENGTH = 16
_SHORT_DIGEST = 8


@dataclass(frozen=True)
class Definition:
    name: str
    settings: ServerSettings
    key: str  # changes with whatever in its table, its secrets or its login decides what is reached
    folder: str  # what a relative `cwd` starts from
    disabled: str | None = None
    variables: tuple[Placeholder, ...] = ()  # its ${env:…}
    user_values: tuple[Placeholder, ...] = ()  # its ${user:…}
    projects: tuple[str, ...] | None = None  # as real paths
    stamps: tuple[object, object] = ([], None)  # of its secrets, and of its login
    secret_store: str | None = None  # if it may need one
    inline: bool = False  # given by an agent as a URL or an object


class Definer:
    def __init__(self, location: Location) -> None:
        self._location = location
        self.salt = _salt(location)

    def use_salt(self, salt: bytes) -> None:
        """The one that replicas share, so that their keys agree. It is set before anything is defined."""
        self.salt = salt

    def from_config(self, config: Config, stamps: Mapping[str, str]) -> dict[str, Definition]:
        return {
            name: self._from_table(name, settings, config, stamps) for name, settings in config.settings.servers.items()
        }

    def inline(self, table: Mapping[str, Any], cwd: str | None, path: str | None) -> Definition:
        settings = parse_server(table)
        if key := next((key for key in ("spares", "projects", "tools", "openapi") if getattr(settings, key)), None):
            raise ConfigError(
                f"`{key}` needs a [servers.NAME] table in the config. Remove it, or move the server there."
            )
        if settings.has_user_logins:
            raise ConfigError("`oauth.per_user` needs a [servers.NAME] table in the config. Move the server there.")
        if settings.url is None:
            label = os.path.basename(settings.command or "")
        else:
            label = _checked_host(settings.url)
            path = None
            if not any(getattr(settings, key) for key in TLS_KEYS):
                cwd = None
        folder = cwd or os.fspath(self._location.config.parent)
        label = re.sub(r"[^A-Za-z0-9]+", "-", label)[:_LABEL_LENGTH].strip("-") or "server"
        # Its tools' names go into prompts and permissions, so they must outlast a token.
        nameless = without_credentials(settings).model_dump(exclude_defaults=True)
        name = f"{label}-{self.digest(nameless, folder, path)[:_SHORT_DIGEST]}"
        disabled = None if settings.enabled else "it has `enabled = false`"
        return Definition(name, settings, self.digest(_reach(settings), folder, path), folder, disabled, inline=True)

    def key(self, definition: Definition, variables: Mapping[str, str]) -> str:
        """Of the lists that the server gives with these variables."""
        if not variables:
            return definition.key
        if definition.inline:
            return self.digest(definition.key, variables)
        return self.digest(definition.name, _reach(definition.settings), variables, *definition.stamps)

    def short_digest(self, values: Mapping[str, str]) -> str:
        """Stands for some variables in a file, which must not hold their values."""
        return self.digest(values)[: 2 * _SHORT_DIGEST] if values else ""

    def _from_table(self, name: str, settings: ServerSettings, config: Config, stamps: Mapping[str, str]) -> Definition:
        named = placeholders.find(settings)
        secret_stamps = [stamps.get(each.name) for each in named if each.kind == "secret"]
        login_stamp = stamps.get(login_stamp_name(self._location, name))
        folder = os.fspath(config.path.parent)
        projects = None
        if settings.projects is not None:
            projects = tuple(os.path.realpath(os.path.join(folder, os.path.expanduser(p))) for p in settings.projects)
        return Definition(
            name,
            settings,
            key=self.digest(name, _reach(settings), {}, secret_stamps, login_stamp),
            folder=folder,
            disabled=None if settings.enabled else f"{config.path} has servers.{name}.enabled = false",
            variables=tuple(each for each in named if each.kind == "env"),
            user_values=tuple(each for each in named if each.kind == "user"),
            projects=projects,
            stamps=(secret_stamps, login_stamp),
            secret_store=config.settings.gateway.secrets if secret_stamps or settings.url else None,
        )

    def digest(self, *parts: object) -> str:
        # Salted, so that the database alone lets nobody test guesses at a credential.
        return hmac.digest(self.salt, ascii(msgspec.to_builtins(parts, order="sorted")).encode(), "sha256").hex()


def _reach(settings: ServerSettings) -> dict[str, Any]:
    keys = {*REACH_KEYS, "transport", "protocol", "inherit_env", "slashes"}
    return settings.model_dump(include=keys, exclude_defaults=True)


def _checked_host(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise ConfigError("That is not a valid URL.") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ConfigError("A server's URL starts with https:// and a host.")
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise ConfigError(
            "http:// is accepted on loopback only. Use https://, or give the server a table in the config."
        )
    return "local" if is_loopback(parts.hostname) else parts.hostname.removeprefix("mcp.")


def _salt(location: Location) -> bytes:
    path = private_folder(location.folder) / "salt"
    if not path.exists():
        write_atomically(path, os.urandom(_SALT_BYTES))
    return path.read_bytes()
