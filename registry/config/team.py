"""[team] with its placeholders filled in and checked. Secrets may be read, so call it off the loop."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import urlsplit

from mcpgw.errors import ConfigError
from registry.config import placeholders
from registry.config.loader import Config
from registry.config.placeholders import Placeholder
from registry.config.schema import is_loopback
from registry.secrets.store import SecretStore

_SHORTEST_KEY = 32


@dataclass(frozen=True)
class OidcConfig:
    issuer: str
    client_id: str
    client_secret: str | None = field(repr=False)
    admins: list[str]
    scopes: list[str] | None
    name_claim: str
    groups_claim: str
    sign_in_seconds: float
    client_hosts: list[str]
    redirect_schemes: list[str]
    trust_email: bool


@dataclass(frozen=True)
class TeamConfig:
    url: str  # an origin, with no slash at its end
    advertise: str | None
    database: str | None = field(repr=False)
    keys: tuple[str, ...] = field(repr=False)


def resolve(config: Config) -> TeamConfig | None:
    """Raises ConfigError."""
    settings = config.settings.team
    if settings is None:
        return None
    advertise = settings.advertise
    return TeamConfig(
        url=_url(config, fill(config, "team.url", settings.url)),
        advertise=None if advertise is None else _advertise(config, fill(config, "team.advertise", advertise)),
        database=database_of(config),
        keys=tuple(_key(config, fill(config, "team.key", key)) for key in settings.key),
    )


def database_of(config: Config) -> str | None:
    text = config.settings.team.database if config.settings.team else None
    return None if text is None else _database(config, fill(config, "team.database", text))


def resolve_oidc(config: Config) -> OidcConfig | None:
    """Raises ConfigError."""
    settings = config.settings.team.oidc if config.settings.team else None
    if settings is None:
        return None
    secret = settings.client_secret
    return OidcConfig(
        issuer=_issuer(config, fill(config, "team.oidc.issuer", settings.issuer)),
        client_id=fill(config, "team.oidc.client_id", settings.client_id),
        client_secret=None if secret is None else fill(config, "team.oidc.client_secret", secret),
        sign_in_seconds=settings.sign_in_days * 86400,
        **settings.model_dump(exclude={"issuer", "client_id", "client_secret", "sign_in_days"}),
    )


def fill(config: Config, key: str, text: str) -> str:
    """A setting of the daemon's own, which no caller's variable can change."""

    def value_of(wanted: Placeholder) -> str:
        if wanted.kind == "secret":
            value = SecretStore(config.settings.gateway.secrets).get(wanted.name)
            fix = f"Run `mcpgw secret set {wanted.name}`"
        else:
            value = config.variables.get(wanted.name) or wanted.default
            fix = f"Set it for `mcpgw serve`, or in {config.env_file}"
        if value is None:
            raise _error(config, key, f"${{{wanted.kind}:{wanted.name}}} is not set. {fix}")
        return value

    return str(placeholders.expand_in(text, value_of)).strip()


def _url(config: Config, text: str) -> str:
    origin = _origin(text)
    if origin is None or (origin.startswith("http:") and not is_loopback(urlsplit(origin).hostname or "")):
        raise _error(config, "team.url", 'write https:// and a host with no path, such as "https://mcp.example.com"')
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def _issuer(config: Config, text: str) -> str:
    origin = _origin("/".join(text.split("/")[:3]))
    if origin is None or (origin.startswith("http:") and not is_loopback(urlsplit(origin).hostname or "")):
        raise _error(config, "team.oidc.issuer", 'write https:// and a host, such as "https://login.example.com"')
    return text.removesuffix("/.well-known/openid-configuration")


def _advertise(config: Config, text: str) -> str:
    origin = _origin(text)
    if origin is None or not origin.startswith("http:"):
        raise _error(config, "team.advertise", 'write http://, a host and a port, such as "http://10.0.0.5:8765"')
    return origin


def _database(config: Config, text: str) -> str:
    if not text.startswith(("postgresql://", "postgres://")):
        raise _error(config, "team.database", 'write a URL such as "postgresql://mcpgw:PASSWORD@db.internal/mcpgw"')
    if find_spec("psycopg") is None:
        raise _error(config, "team.database", "this needs the `team` extra. Install mcpgw[team]")
    return text


def _key(config: Config, text: str) -> str:
    if len(text) < _SHORTEST_KEY:
        fix = f"a key has {_SHORTEST_KEY} random characters or more. `openssl rand -base64 32` makes one"
        raise _error(config, "team.key", fix)
    return text


def _origin(text: str) -> str | None:
    try:
        parts = urlsplit(text)
        has_host = parts.hostname and parts.port != 0
    except ValueError:
        return None
    has_more = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
    if parts.scheme not in ("http", "https") or not has_host or has_more:
        return None
    return f"{parts.scheme}://{parts.netloc}".lower()


def _error(config: Config, key: str, fix: str) -> ConfigError:
    return ConfigError(f"{config.path}: {key}: {fix}.")
