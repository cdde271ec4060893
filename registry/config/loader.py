"""Load config.toml. Every complaint names the file, the key and the fix."""

import io
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mcpgw.errors import ConfigError
from mcpgw.locations import beside, is_user_config
from registry.config.oauth_settings import OAuthSettings
from registry.config.rule_settings import OverrideSettings, RuleSettings
from registry.config.sandbox_settings import SandboxSettings
from registry.config.schema import GatewaySettings, HttpSettings, Profile, ServerSettings, Settings
from registry.config.team_settings import OidcSettings, TeamSettings
from registry.files import read_text
from registry.tools import refs

_TABLES: dict[str, type[BaseModel]] = {
    "gateway": GatewaySettings,
    "http": HttpSettings,
    "team": TeamSettings,
    "servers": ServerSettings,
    "profiles": Profile,
    "rules": RuleSettings,
}
_OTHER_HOSTS_KEYS = {"mcpservers": "servers", "mcp_servers": "servers", "type": "transport", "disabled": "enabled"}
_FIXES = {
    "string_type": "write it as text, in quotes",
    "list_type": 'write it as a list, such as ["a", "b"]',
    "dict_type": 'write it as a table, such as { NAME = "value" }',
    "model_type": "write it as a table of keys and values",
    "bool_type": "write true or false, without quotes",
    "int_type": "write a whole number, without quotes",
    "float_type": "write a number, without quotes or a unit",
    "missing": "this key is required. Add it",
    "string_pattern_mismatch": "use only letters, digits, _ and -",
}


@dataclass(frozen=True)
class Config:
    path: Path  # the file itself
    named: Path  # the path that it was read by, which may be a link
    settings: Settings
    variables: Mapping[str, str]  # what ${env:…} sees: the environment over the env_file

    @property
    def env_file(self) -> Path:
        return _env_file(self.named, self.settings)


def load(path: Path, environment: Mapping[str, str] = os.environ) -> Config:
    """Only the user's own config may be missing, and is then empty: URL refs need no entry."""
    if not path.exists() and not is_user_config(path):
        raise ConfigError(f"{path}: no such file. Check --config and MCPGW_CONFIG, or create it with `mcpgw add`.")
    settings = parse(read_text(path) if path.exists() else "", path)
    return Config(
        Path(os.path.realpath(path)), path, settings, {**_read_env_file(_env_file(path, settings)), **environment}
    )


def parse(text: str, path: Path) -> Settings:
    try:
        return validate(tomllib.loads(text), path)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: not valid TOML: {error}.{_syntax_hint(text)}") from None
    except RecursionError:
        raise ConfigError(f"{path}: nested too deeply to be a config.") from None


def validate(document: Mapping[str, Any], path: Path) -> Settings:
    try:
        return Settings.model_validate(document)
    except ValidationError as error:
        raise ConfigError("\n".join(f"{path}: {_complaint(each, each['loc'])}" for each in error.errors())) from None


def parse_server(table: Mapping[str, Any]) -> ServerSettings:
    """A server that an agent defines in code."""
    try:
        return ServerSettings.model_validate({key: value for key, value in table.items() if value is not None})
    except ValidationError as error:
        complaints = (_complaint(each, ("servers", "", *each["loc"])) for each in error.errors())
        raise ConfigError(" ".join(complaints)) from None


def _complaint(error: ErrorDetails, place: tuple[int | str, ...]) -> str:
    if error["type"] == "extra_forbidden":
        typed, known = str(place[-1]), list(_table_at(place[:-1]).model_fields)
        meant = _OTHER_HOSTS_KEYS.get(typed.lower())
        close = [meant] if meant in known else refs.suggestions(typed, known)[:1]
        fix = f"unknown key.{refs.did_you_mean(close) or ' The keys here are ' + ', '.join(known)}"
    else:
        fix = _FIXES.get(error["type"]) or error["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    key = ".".join(str(part) for part in error["loc"] if part != "[key]")
    if place[:1] == ("rules",):
        key, fix = _of_a_rule(place, fix)
    return f"{key}{': ' if key else ''}{fix}{'' if fix.endswith(('.', '?')) else '.'}"


def _table_at(place: tuple[int | str, ...]) -> type[BaseModel]:
    if place[2:3] == ("tools",):
        return OverrideSettings
    if place[2:3] == ("sandbox",):
        return SandboxSettings
    if place == ("team", "oidc"):
        return OidcSettings
    if "oauth" in place[2:]:
        return OAuthSettings
    return _TABLES[str(place[0])] if place else Settings


def _of_a_rule(place: tuple[int | str, ...], fix: str) -> tuple[str, str]:
    """Rules go by their place in the file, counted from 1."""
    if len(place) == 1:
        return "rules", "begin each rule with [[rules]], in double brackets"
    return ": ".join([f"rule {int(place[1]) + 1}", *map(str, place[2:3])]), fix


def _syntax_hint(text: str) -> str:
    if text.lstrip().startswith("{"):
        return " It looks like a host's JSON config: bring that in with `mcpgw import FILE`."
    if any(quote in text for quote in "\u201c\u201d\u2018\u2019"):
        return ' It holds curly quotes: replace them with straight ones (").'
    return " It holds a no-break space: replace it with a plain one." if "\xa0" in text else ""


def _env_file(config: Path, settings: Settings) -> Path:
    return beside(config, os.path.expanduser(settings.gateway.env_file))


def _read_env_file(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    # No interpolation: a `$` in a password is part of the password.
    values = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}
