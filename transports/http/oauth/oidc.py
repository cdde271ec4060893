"""The gateway as a client of an OpenID provider: the code flow with PKCE. The provider's tokens are not kept."""

import asyncio
import base64
import hashlib
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import jwt
from msgspec import DecodeError, Struct, json

from transports.http.network import LOOPBACK, AnyHost, Network
from transports.protocol.failure import Failure

T = TypeVar("T")
Claims = dict[str, Any]
VERIFICATIONS = ("email_verified", "xms_edov")  # of an address. Entra ID has only the second
_SECONDS = 15
_FRESH_SECONDS = 300
_CLOCK_SKEW_SECONDS = 60
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_USUAL_SCOPES = ("openid", "email", "profile")
_LONGEST_QUOTE = 300


class _Metadata(Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    scopes_supported: list[str] = []
    token_endpoint_auth_methods_supported: list[str] = []


class _Tokens(Struct):
    id_token: str
    access_token: str


class OidcClient:
    """Its coroutines raise Failure, whose message goes on from the provider's name."""

    def __init__(self, network: Network, issuer: str, client_id: str, secret: str | None, redirect_uri: str) -> None:
        self._http = httpx2.AsyncClient(transport=AnyHost(network, ()), timeout=_SECONDS, trust_env=False)
        self._issuer = issuer.removesuffix("/")
        self._client_id = client_id
        self._secret = secret
        self._redirect_uri = redirect_uri
        self._metadata: _Metadata | None = None
        self._fresh_until = 0.0

    async def authorization_url(self, state: str, nonce: str, verifier: str, scopes: Sequence[str] | None) -> str:
        metadata = await self._discover()
        if scopes is None:
            # Some providers refuse a scope that they do not know.
            scopes = [*_USUAL_SCOPES, *{"groups"}.intersection(metadata.scopes_supported)]
        query = {
            "response_type": "code",
            "client_id": self._client_id,
            "redirect_uri": self._redirect_uri,
            "scope": " ".join(dict.fromkeys(["openid", *scopes])),
            "state": state,
            "nonce": nonce,
            "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return str(httpx2.URL(metadata.authorization_endpoint).copy_merge_params(query))

    async def claims(
        self, code: str, issuer: str | None, nonce: str, verifier: str, suffice: Callable[[Claims], bool]
    ) -> Claims:
        """Those of the ID token. Unless they `suffice`, those of the userinfo endpoint too."""
        metadata = await self._discover()
        if issuer not in (None, metadata.issuer):
            raise _failure("is not the issuer that answered")
        tokens = await self._exchange(metadata, code, verifier)
        claims = await self._verify(metadata, tokens.id_token)
        if claims.get("nonce") != nonce:
            raise _failure("gave an ID token for another sign-in")
        if metadata.userinfo_endpoint and not suffice(claims):
            headers = {"authorization": f"Bearer {tokens.access_token}"}
            more = await self._ask(Claims, "GET", metadata.userinfo_endpoint, headers=headers)
            if more.get("sub") != claims["sub"]:
                raise _failure("described another user than the one who signed in")
            if more.get("email") != claims.get("email"):
                # Each vouches only for the address that it gives.
                other = more if "email" in claims else claims
                for claim in VERIFICATIONS:
                    other.pop(claim, None)
            return more | claims
        return claims

    async def _discover(self) -> _Metadata:
        if self._metadata is None or time.monotonic() > self._fresh_until:
            found = await self._ask(_Metadata, "GET", f"{self._issuer}/.well-known/openid-configuration")
            if found.issuer.removesuffix("/") != self._issuer:
                raise _failure(f"calls itself {found.issuer[:_LONGEST_QUOTE]}. Correct team.oidc.issuer")
            self._metadata = found
            self._fresh_until = time.monotonic() + _FRESH_SECONDS
        return self._metadata

    async def _exchange(self, metadata: _Metadata, code: str, verifier: str) -> _Tokens:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self._redirect_uri,
            "code_verifier": verifier,
        }
        methods = metadata.token_endpoint_auth_methods_supported
        if self._secret and (not methods or "client_secret_basic" in methods):
            login = quote(self._client_id, safe=""), quote(self._secret, safe="")
            return await self._ask(_Tokens, "POST", metadata.token_endpoint, data=form, auth=login)
        form["client_id"] = self._client_id
        if self._secret:
            form["client_secret"] = self._secret
        return await self._ask(_Tokens, "POST", metadata.token_endpoint, data=form)

    async def _verify(self, metadata: _Metadata, id_token: str) -> Claims:
        # Fetched each time, since sign-ins are rare and keys are rotated without notice.
        published = await self._ask(Claims, "GET", metadata.jwks_uri)
        try:
            header = jwt.get_unverified_header(id_token)
            signing = [key for key in published.get("keys", []) if key.get("use", "sig") == "sig"]
            named = [key for key in signing if header.get("kid") in (None, key.get("kid"))]
            if not named or header.get("alg") not in _ALGORITHMS:
                raise _failure("signed its ID token with none of its published keys")
            claims: Claims = jwt.decode(
                id_token,
                jwt.PyJWK(named[0], header["alg"]),
                _ALGORITHMS,
                audience=self._client_id,
                issuer=metadata.issuer,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["sub", "exp", "iat"]},
            )
        except jwt.PyJWTError as error:
            raise _failure(f"gave an ID token that is not valid ({error})") from None
        if claims.get("azp", self._client_id) != self._client_id:
            raise _failure("gave an ID token for another client")
        return claims

    async def _ask(self, shape: type[T], method: str, url: str, **options: Any) -> T:
        try:
            target = httpx2.URL(url)
            if target.scheme != "https" and target.host not in LOOPBACK:
                raise _failure(f"names {url[:_LONGEST_QUOTE]}, which is not https://")
            async with asyncio.timeout(_SECONDS):
                response = await self._http.request(method, target, **options)
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            raise _failure(f"could not be reached ({str(error) or 'no answer in time'})") from None
        if not response.is_success:
            raise _failure(f"answered HTTP {response.status_code} at {target.path}{_oauth_error(response)}")
        try:
            return json.decode(response.content, type=shape)
        except (DecodeError, UnicodeDecodeError) as error:
            raise _failure(f"gave an answer at {target.path} that cannot be read ({error})") from None


def _oauth_error(response: httpx2.Response) -> str:
    try:
        said = json.decode(response.content, type=Claims)
    except (DecodeError, UnicodeDecodeError):
        return ""
    text = ": ".join(str(said[key]) for key in ("error", "error_description") if key in said)[:_LONGEST_QUOTE]
    hint = ". Check client_id and client_secret in [team.oidc]" if said.get("error") == "invalid_client" else ""
    return f" ({text}){hint}" if text else ""


def _failure(text: str) -> Failure:
    return Failure("unavailable", text)
