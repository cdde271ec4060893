"""The [team] and [team.oidc] tables of config.toml."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from registry.config.members import Member
from registry.config.table import Table, Word

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _own_scheme(scheme: str) -> str:
    if scheme in ("http", "https", "javascript", "data", "file", "blob") or not _SCHEME.fullmatch(scheme):
        raise ValueError('write an application\'s own scheme, with no colon, such as "cursor"')
    return scheme


class OidcSettings(Table):
    issuer: str
    client_id: str
    client_secret: str | None = None
    admins: list[Member] = []
    scopes: list[str] | None = None
    name_claim: str = "email"
    trust_email: bool = False
    groups_claim: str = "groups"
    sign_in_days: Annotated[float, Field(gt=0, le=365)] = 7
    client_hosts: list[Annotated[str, Word]] = []
    redirect_schemes: list[Annotated[str, Word, AfterValidator(_own_scheme)]] = []


class TeamSettings(Table):
    """Its texts may be placeholders, so `registry.config.team` checks them once they are filled in."""

    url: str
    database: str | None = None
    key: Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]  # the first seals, and each unseals
    advertise: str | None = None
    drain: Annotated[float, Field(ge=0, le=15)] = 5  # with the wait for calls, `mcpgw stop` must outlast it
    max_outage: Annotated[float, Field(ge=5, le=86400)] = 300
    instances_per_user: Annotated[int, Field(gt=0)] = 64
    oidc: OidcSettings | None = None
