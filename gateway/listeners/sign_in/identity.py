"""Who a provider's claims say that someone is."""

import hashlib
from typing import Any

from mcpgw.errors import McpgwError
from registry.config.team import OidcConfig
from registry.users import User
from transports.http.oauth.oidc import VERIFICATIONS

_ID_LENGTH = 32
_UNVOUCHED = (
    "The provider does not say whether your email address is verified, so it cannot be your name here. "
    "An admin can have it send the claim `email_verified`, or in Entra ID the optional claim `xms_edov`. "
    "Or, in [team.oidc], set `name_claim` to a claim that users cannot choose, "
    "or `trust_email = true` if they cannot choose their address."
)


def is_complete(claims: dict[str, Any], config: OidcConfig) -> bool:
    """Okta, for one, puts an address in the ID token, and says only at userinfo whether it is verified."""
    if config.name_claim == "email" and _is_verified(claims) is None:
        return False
    return config.name_claim in claims and config.groups_claim in claims


def user_of(claims: dict[str, Any], config: OidcConfig) -> User:
    """Raises McpgwError."""
    if config.groups_claim in claims.get("_claim_names", ()):
        # To go on without them would lift the rules that name a group.
        raise McpgwError(
            "You are in too many groups for the provider to list them. "
            "An admin can have it send only the groups that are assigned to this application."
        )
    subject = str(claims["sub"])
    user_id = hashlib.sha256(ascii((claims["iss"], subject)).encode()).hexdigest()[:_ID_LENGTH]
    return User(user_id, _name(claims, config) or subject, _groups(claims.get(config.groups_claim)))


def _name(claims: dict[str, Any], config: OidcConfig) -> str | None:
    name = claims.get(config.name_claim)
    if not (isinstance(name, str) and name and name.isprintable()):
        return None
    if config.name_claim != "email":
        return name
    # Anybody may have typed an address that is not verified.
    is_verified = _is_verified(claims)
    if is_verified is None and not config.trust_email:
        # It would be so for everyone, and to go on without names would lift the rules that name a user.
        raise McpgwError(_UNVOUCHED)
    return None if is_verified is False else name


def _is_verified(claims: dict[str, Any]) -> bool | None:
    """None if the provider does not say. Some say it as text."""
    said = {str(claims.get(claim)).lower() for claim in VERIFICATIONS}
    if said & {"false", "0"}:
        return False
    return True if said & {"true", "1"} else None


def _groups(claim: Any) -> tuple[str, ...]:
    listed = claim if isinstance(claim, list) else [claim]
    return tuple(sorted({group for group in listed if isinstance(group, str)}))
