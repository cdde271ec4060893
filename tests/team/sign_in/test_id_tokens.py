"""A provider that answers wrongly, which the real one cannot be made to do."""

import asyncio
import json
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from gateway.listeners.sign_in.identity import is_complete, user_of
from mcpgw.errors import McpgwError
from registry.config.team import OidcConfig
from transports.http.network import Network
from transports.http.oauth.oidc import OidcClient
from transports.http.tls import TlsFiles
from transports.protocol.failure import Failure

KEY = ec.generate_private_key(ec.SECP256R1())
EMAIL = "pat@example.com"
VERIFIED = {"email_verified": True}
CONFIG = OidcConfig("", "", None, [], None, "email", "groups", 60, [], [], False)


class _Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.answers[self.path]).encode())

    do_POST = do_GET


@pytest.fixture(scope="module")
def server():
    with HTTPServer(("127.0.0.1", 0), _Answers) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


def claims_from(server, key=KEY, algorithm="ES256", userinfo="pat", answered_by=None, marks=VERIFIED, **changes):
    issuer = f"http://127.0.0.1:{server.server_port}"
    now = int(time.time())
    claims = {"iss": issuer, "aud": "mcpgw", "sub": "pat", "nonce": "once", "iat": now, "exp": now + 600, **changes}
    paths = ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint")
    server.answers = {
        "/.well-known/openid-configuration": {"issuer": issuer, **{name: f"{issuer}/{name}" for name in paths}},
        "/token_endpoint": {"access_token": "a", "id_token": jwt.encode(claims, key, algorithm)},
        "/jwks_uri": {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True)]},
        "/userinfo_endpoint": {"sub": userinfo, "groups": ["eng"], "email": EMAIL, **marks},
    }
    client = OidcClient(Network({}, TlsFiles()), issuer, "mcpgw", None, "http://127.0.0.1/back")
    return asyncio.run(client.claims("code", answered_by, "once", "verifier", partial(is_complete, config=CONFIG)))


def test_claims_come_from_the_id_token_and_else_from_userinfo(server):
    assert claims_from(server, groups=["ops"])["groups"] == ["ops"]
    assert claims_from(server)["groups"] == ["eng"]


@pytest.mark.parametrize("marks", [VERIFIED, {"xms_edov": True}])
def test_userinfo_may_vouch_for_the_address_in_the_id_token_but_not_for_another(server, marks):
    assert user_of(claims_from(server, marks=marks, groups=[], email=EMAIL), CONFIG).name == EMAIL
    with pytest.raises(McpgwError, match="whether your email address is verified"):
        user_of(claims_from(server, marks=marks, groups=[], email="boss@example.com"), CONFIG)


def test_an_id_token_without_an_address_does_not_overrule_userinfo_about_its_own(server):
    assert user_of(claims_from(server, marks={"email_verified": False}, **VERIFIED), CONFIG).name == "pat"


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"key": ec.generate_private_key(ec.SECP256R1())}, "Signature"),
        ({"key": None, "algorithm": "none"}, "none of its published keys"),
        ({"key": "k" * 32, "algorithm": "HS256"}, "none of its published keys"),
        ({"aud": "another"}, "Audience"),
        ({"aud": ["mcpgw", "another"], "azp": "another"}, "another client"),
        ({"iss": "https://other.example"}, "issuer"),
        ({"answered_by": "https://other.example"}, "not the issuer"),
        ({"exp": 1}, "expired"),
        ({"nonce": "other"}, "another sign-in"),
        ({"userinfo": "sam"}, "another user"),
    ],
)
def test_a_wrong_answer_signs_nobody_in(server, fault, said):
    with pytest.raises(Failure, match=said):
        claims_from(server, **fault)
