"""What a config with users may not say, and what the provider's claims are taken for."""

import pytest

from gateway.listeners.sign_in.identity import user_of
from mcpgw.errors import ConfigError, McpgwError
from registry.config import loader
from registry.config.team import resolve_oidc
from tests.support.replicas import KEY

OIDC = {"issuer": "https://login.example.com", "client_id": "mcpgw"}
CLAIMS = {"iss": OIDC["issuer"], "sub": "17", "email": "pat@example.com", "email_verified": True}
UNMARKED = {claim: value for claim, value in CLAIMS.items() if claim != "email_verified"}


def resolved(project, oidc=OIDC, members=("group:eng",)):
    team = {"url": "https://mcp.example.com", "key": KEY} | ({"oidc": oidc} if oidc else {})
    project.write(http={}, team=team, profiles={"eng": {"mcps": ["*"], "members": list(members)}})
    return resolve_oidc(loader.load(project.config))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"oidc": None}, "profiles.eng.members: this gateway has no users or groups"),
        ({"members": ["pat@example.com"]}, 'write "group:NAME" or "user:NAME"'),
        ({"oidc": OIDC | {"admins": ["group:"]}}, 'write "group:NAME" or "user:NAME"'),
        ({"oidc": OIDC | {"issuer": "http://login.example.com"}}, "team.oidc.issuer: write https://"),
        ({"oidc": OIDC | {"client_secret": "${env:NOT_SET}"}}, "team.oidc.client_secret: .* is not set"),
        ({"oidc": OIDC | {"redirect_schemes": ["javascript"]}}, "own scheme"),
        ({"oidc": OIDC | {"trust_emails": True}}, "unknown key. Did you mean .*trust_email"),
    ],
)
def test_a_faulty_config_is_explained(project, changes, said):
    with pytest.raises(ConfigError, match=said):
        resolved(project, **changes)


def test_a_user_is_known_by_the_subject_and_not_by_the_name(project):
    config = resolved(project)
    user = user_of(CLAIMS | {"groups": "eng"}, config)
    assert (user.name, user.groups) == ("pat@example.com", ("eng",))
    assert user_of(CLAIMS | {"email": "new@example.com"}, config).id == user.id
    assert user_of(CLAIMS | {"sub": "18"}, config).id != user.id
    assert user_of(CLAIMS | {"email_verified": "false"}, config).name == "17"
    with pytest.raises(McpgwError, match="too many groups"):
        user_of(CLAIMS | {"_claim_names": {"groups": "elsewhere"}}, config)


@pytest.mark.parametrize("marks", [{}, {"email_verified": None}, {"email_verified": ""}])
def test_an_address_that_the_provider_does_not_vouch_for_signs_nobody_in(project, marks):
    with pytest.raises(McpgwError, match=r"xms_edov.*trust_email = true"):
        user_of(UNMARKED | marks, resolved(project))


@pytest.mark.parametrize(
    ("marks", "settings", "name"),
    [
        ({"email_verified": "true"}, {}, "pat@example.com"),
        ({"xms_edov": True}, {}, "pat@example.com"),
        ({"xms_edov": False}, {}, "17"),
        ({}, {"trust_email": True}, "pat@example.com"),
        ({"email_verified": False}, {"trust_email": True}, "17"),
        ({"email": None}, {}, "17"),
        ({"login": "pat"}, {"name_claim": "login"}, "pat"),
    ],
)
def test_an_address_is_a_name_only_if_someone_vouches_for_it(project, marks, settings, name):
    assert user_of(UNMARKED | marks, resolved(project, OIDC | settings)).name == name
