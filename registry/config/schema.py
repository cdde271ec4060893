"""The tables of config.toml. A validator's message is shown to the user, so it says the fix and repeats no value."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from registry.config import user_values
from registry.config.members import Member
from registry.config.oauth_settings import OAuthSettings
from registry.config.rule_settings import OWNER_NAME, ConfiguredRef, ProfileOverrides, RuleSettings, ServerOverrides
from registry.config.sandbox_settings import SandboxSettings, switch_or_table
from registry.config.table import Table, Word, word
from registry.config.team_settings import TeamSettings
from registry.tools import names, refs

OFFICIAL_REGISTRY = "https://registry.modelcontextprotocol.io"
TLS_KEYS = ("ca_file", "client_cert", "client_key")
_SMALLEST_BUDGET = 200  # what stands in for a result needs that much
NOT_A_BUDGET = f"write a number of tokens from {_SMALLEST_BUDGET}, or 0 for no budget"
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_BARE_VARIABLE = re.compile(r"(?<!\$)\$\{(?!env:|secret:|user:)", re.IGNORECASE)
_HOST = re.compile(r"([a-z0-9._-]+|\[[0-9a-f:.]+\])(:(\d+|\*))?|[0-9a-f:.]+")
_TRANSPORT_SPELLINGS = dict.fromkeys(["http", "streamable_http", "streamablehttp"], "streamable-http")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _transport(value: Any) -> Any:
    return _TRANSPORT_SPELLINGS.get(word(value), word(value)) if isinstance(value, str) else value


def _inherited(value: Any) -> Any:
    is_names = isinstance(value, list) and all(isinstance(name, str) for name in value)
    if not (is_names or isinstance(value, bool)):
        raise ValueError('write true, or a list of names and globs such as ["AWS_*", "KUBECONFIG"]')
    return value


def _server_name(name: str) -> str:
    if not refs.SERVER_NAME.fullmatch(name):
        raise ValueError("use only letters, digits, _ and -, and start with a letter or a digit")
    return name


def _header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError("not a header name. Remove spaces and colons from it")
    return name


def _origin(text: str) -> str:
    parts = urlsplit(text.strip())
    if not parts.scheme or not parts.hostname or parts.path.strip("/") or parts.query or "*" in text:
        raise ValueError('write a scheme and a host with no path or wildcard, such as "https://app.example"')
    return f"{parts.scheme}://{parts.netloc}".lower()


def _host(text: str) -> str:
    if not _HOST.fullmatch(text):
        raise ValueError('write a name or an address with no scheme, path or wildcard, such as "mcp.example.com"')
    return text


def _pem_file(text: str) -> str:
    if not text.strip() or "-----BEGIN" in text or "${secret:" in text.lower():
        raise ValueError("write the path of a PEM file, not what it holds")
    return text


def _document(text: str) -> str:
    if not text.strip() or ("://" in text and not text.lower().startswith(("http://", "https://", "${"))):
        raise ValueError("write the path of a file, or a URL that starts with https:// or http://")
    return text


def _webhook(text: str) -> str:
    if not text.lower().startswith(("http://", "https://", "${env:", "${secret:")):
        raise ValueError("write a URL that starts with https:// or http://, or a ${secret:name} that holds one")
    return text


def is_secure_url(text: str) -> bool:
    parts = urlsplit(text)
    if not parts.hostname:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))


def _registry(text: str) -> str:
    parts = urlsplit(text.strip())
    if not is_secure_url(text.strip()) or parts.query or parts.fragment or parts.username:
        raise ValueError("write an https:// URL with no query or password. http:// is accepted on loopback only")
    return re.sub(r"(/v0(\.1)?(/servers)?)?/*$", "", parts.geturl())


def is_budget(tokens: int) -> bool:
    return tokens == 0 or tokens >= _SMALLEST_BUDGET


def _budget(tokens: int) -> int:
    if not is_budget(tokens):
        raise ValueError(NOT_A_BUDGET)
    return tokens


Budget = Annotated[int, AfterValidator(_budget)]
Seconds = Annotated[float, Field(gt=0)]
Name = Annotated[str, AfterValidator(_server_name)]
PemFile = Annotated[str, AfterValidator(_pem_file)]
Host = Annotated[str, Word, AfterValidator(_host)]
Protocol = Literal["auto", "legacy", "modern", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]


class GatewaySettings(Table):
    connect_timeout: Seconds = 30
    call_timeout: Seconds = 300
    idle_timeout: Seconds = 600
    catalog_ttl: Annotated[float, Field(ge=0)] = 86400
    max_message_mb: Annotated[float, Field(gt=0, le=2048)] = 64
    max_result_tokens: Budget | None = None
    max_name_length: Annotated[int, Field(ge=names.SHORTEST_LIMIT, le=128)] = 52
    max_instances: Annotated[int, Field(gt=0)] = 512
    secrets: Annotated[Literal["keyring", "file"], Word] = "keyring"
    env_file: str = ".env"
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    call_log_days: Annotated[float, Field(gt=0)] = 7
    call_log_mb: Annotated[float, Field(ge=0)] = 64
    approval_wait: Annotated[float, Field(ge=0, le=86400)] = 45
    approval_ttl: Annotated[float, Field(gt=0, le=30 * 86400)] = 3600
    approval_webhook: Annotated[str, AfterValidator(_webhook)] | None = None
    registries: list[Annotated[str, AfterValidator(_registry)]] = [OFFICIAL_REGISTRY]

    @cached_property
    def max_message_bytes(self) -> int:
        return int(self.max_message_mb * 2**20)


class HttpSettings(Table):
    port: Annotated[int, Field(ge=0, le=65535)] = 8765
    host: Host = "127.0.0.1"
    allowed_origins: list[Annotated[str, AfterValidator(_origin)]] = []
    allowed_hosts: list[Host] = []
    auth: Annotated[Literal["token", "none"], Word] = "token"

    @model_validator(mode="after")
    def _open_only_on_loopback(self) -> Self:
        if self.auth == "none" and not is_loopback(self.host):
            raise ValueError('auth = "none" would open your tools to the network. Use "token", or host = "127.0.0.1"')
        return self


class ServerSettings(Table):
    command: Annotated[str, Field(min_length=1)] | None = None
    args: list[str] = []
    source: Annotated[str, Field(min_length=1)] | None = None
    env: dict[str, str] = {}
    cwd: str | None = None
    inherit_env: Annotated[bool | list[str], BeforeValidator(_inherited)] = False
    sandbox: Annotated[SandboxSettings | None, BeforeValidator(switch_or_table)] = None
    projects: list[Annotated[str, Field(min_length=1)]] | None = None
    hosts: list[str] | None = None
    url: str | None = None
    openapi: Annotated[str, AfterValidator(_document)] | None = None
    slashes: list[str] = []
    transport: Annotated[Literal["stdio", "streamable-http", "sse"] | None, BeforeValidator(_transport)] = None
    headers: dict[Annotated[str, AfterValidator(_header_name)], str] = {}
    origin: str | None = None
    oauth: OAuthSettings | None = None
    ca_file: PemFile | None = None
    client_cert: PemFile | None = None
    client_key: PemFile | None = None
    protocol: Annotated[Protocol, Word] = "auto"
    enabled: bool = True
    shared: bool = False
    spares: Annotated[int, Field(ge=0, le=64)] = 0
    roots: bool | None = None
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]*$")] | None = None
    allow: list[str] | None = None
    deny: list[str] = []
    tools: ServerOverrides = {}
    prompts: bool | None = None
    resources: bool | None = None
    log_payloads: bool = False
    max_result_tokens: Budget | None = None
    connect_timeout: Seconds | None = None
    call_timeout: Seconds | None = None
    idle_timeout: Seconds | None = None

    @property
    def is_narrowed(self) -> bool:
        """Its filters were meant to keep agents to a few tools, or to none."""
        return self.allow is not None or any(set(pattern) == {"*"} for pattern in self.deny)

    @property
    def is_remote(self) -> bool:
        return bool(self.url or self.openapi)

    @property
    def has_user_logins(self) -> bool:
        return self.oauth is not None and self.oauth.per_user

    @property
    def all_headers(self) -> dict[str, str]:
        return self.headers | {"origin": self.origin} if self.origin else self.headers

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if self.openapi:
            self._check_api()
        elif (self.command is None) == (self.url is None):
            raise ValueError("give either `command`, for a local server, or `url`, for a remote one")
        elif self.slashes:
            raise ValueError("`slashes` has a meaning only for a server with `openapi`. Remove it")
        way, foreign = (
            ("openapi" if self.openapi else "url", ("args", "env", "cwd", "inherit_env", "sandbox"))
            if self.is_remote
            else ("command", ("headers", "origin", "oauth", *TLS_KEYS))
        )
        if key := next((key for key in foreign if getattr(self, key)), None):
            raise ValueError(f"`{key}` has no meaning for a server with `{way}`. Remove it")
        if self.transport and (self.transport == "stdio") != (self.command is not None):
            raise ValueError(f"that `transport` does not fit a server with `{way}`. Remove it, and it is detected")
        if self.url is not None and not self.url.lower().startswith(("http://", "https://", "${")):
            raise ValueError("`url` must start with https:// or http://")
        if self.client_key and not self.client_cert:
            raise ValueError("add the `client_cert` that `client_key` belongs to")
        return self

    def _check_api(self) -> None:
        for key in ("command", "transport", "protocol"):
            if getattr(self, key) != ServerSettings.model_fields[key].default:
                raise ValueError(f"`{key}` has no meaning for a server with `openapi`. Remove it")
        if self.oauth and self.url is None:
            raise ValueError("a login is for one address, which the document may not choose. Add the API's `url`")

    @model_validator(mode="after")
    def _sharing_fits(self) -> Self:
        if self.shared and self.cwd == "client":
            raise ValueError(
                'one shared instance cannot run in every client\'s folder. Remove cwd = "client" or `shared`'
            )
        if self.shared and self.inherit_env is True:
            raise ValueError(
                "one shared instance cannot have every client's variables. List the names that it needs in "
                "`inherit_env`, or remove `shared`"
            )
        if self.has_user_logins and self.spares:
            raise ValueError("a spare cannot be started before its user is known. Remove `spares`")
        if self.has_user_logins and any(name.lower() == "authorization" for name in self.headers):
            raise ValueError("an Authorization header is sent in place of a login. Remove it or `oauth.per_user`")
        if self.shared and self.spares:
            raise ValueError("`spares` are private instances, and this server is shared. Remove one of the two")
        return self


def _no_bare_variables(server: ServerSettings) -> ServerSettings:
    # Not `args`: a shell script there may use the same syntax for its own variables.
    texts = {"url": server.url or "", "openapi": server.openapi or ""}
    texts |= {f"{table}.{key}": text for table in ("env", "headers") for key, text in getattr(server, table).items()}
    if key := next((key for key, text in texts.items() if _BARE_VARIABLE.search(text)), None):
        raise ValueError(f"in `{key}`, write ${{env:NAME}} or ${{secret:name}}, or $${{ for a literal ${{")
    return server


def _user_values_stay_data(server: ServerSettings) -> ServerSettings:
    user_values.check_server(server.model_dump(exclude_defaults=True, exclude={"tools"}))
    return server


ConfiguredServer = Annotated[ServerSettings, AfterValidator(_no_bare_variables), AfterValidator(_user_values_stay_data)]


def _sandboxed(table: Any) -> Any:
    is_command = isinstance(table, dict) and "command" in table
    return {"sandbox": True} | table if is_command else table


class Profile(Table):
    mcps: list[ConfiguredRef]
    members: list[Member] = []
    search: bool = False
    code: bool = False
    max_result_tokens: Budget | None = None
    tools: ProfileOverrides = {}


class Settings(Table):
    gateway: GatewaySettings = GatewaySettings()
    http: HttpSettings | None = None
    team: TeamSettings | None = None
    servers: dict[Name, ConfiguredServer] = {}
    profiles: dict[Name, Profile] = {}
    rules: list[RuleSettings] = []

    def named_servers(self) -> Iterator[tuple[str, str]]:
        """Each server that a profile or a rule names, after the key that names it."""
        lists: dict[str, Iterable[str]] = {}
        for name, profile in self.profiles.items():
            lists |= {f"profiles.{name}.mcps": profile.mcps, f"profiles.{name}.tools": profile.tools}
        lists |= {f"rule {number}: mcps": rule.mcps for number, rule in enumerate(self.rules, 1)}
        for key, texts in lists.items():
            yield from ((key, refs.parse(text).server) for text in texts)

    @model_validator(mode="before")
    @classmethod
    def _team_sandboxes_commands(cls, tables: Any) -> Any:
        if not (isinstance(tables, dict) and "team" in tables and isinstance(tables.get("servers"), dict)):
            return tables
        return tables | {"servers": {name: _sandboxed(table) for name, table in tables["servers"].items()}}

    @model_validator(mode="after")
    def _team_has_a_listener(self) -> Self:
        if self.team and self.http is None:
            raise ValueError("team: a team reaches the gateway by HTTP. Add an [http] table")
        if self.team and self.http and self.http.auth == "none":
            raise ValueError('http.auth: "none" would open your tools to all who reach team.url. Remove it')
        return self

    @model_validator(mode="after")
    def _user_values_only_in_servers(self) -> Self:
        for key, table in self.model_dump(include={"gateway", "team"}, exclude_defaults=True).items():
            user_values.check_none_in(key, table)
        return self

    @model_validator(mode="after")
    def _users_can_sign_in(self) -> Self:
        keys = [f"profiles.{name}.members" for name, profile in self.profiles.items() if profile.members]
        for number, rule in enumerate(self.rules, 1):
            if set(rule.approvers or ()) - {OWNER_NAME}:
                keys.append(f"rule {number}: approvers")
        keys += [f"servers.{name}.oauth.per_user" for name, server in self.servers.items() if server.has_user_logins]
        if keys and not (self.team and self.team.oidc):
            raise ValueError(f"{keys[0]}: this gateway has no users or groups. Add [team.oidc], or remove them")
        return self

    @model_validator(mode="after")
    def _refs_name_known_servers(self) -> Self:
        for key, server in self.named_servers():
            if server != refs.EVERY_SERVER and server not in self.servers:
                hint = refs.did_you_mean(refs.suggestions(server, self.servers)) or " Add it, or remove the ref"
                raise ValueError(f"{key}: there is no server `{server}`.{hint}")
        return self
