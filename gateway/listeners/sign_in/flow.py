"""The browser's part: consent to a client, the visit to the provider, and the way back.

Nothing is stored until the provider has named the user. Until then the browser carries the request, sealed, so any
replica can serve any step, and a sign-in ends only in the browser that began it.
"""

import logging
import re
import secrets
import time
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

from mcp.server.auth.errors import stringify_pydantic_error
from mcp.server.auth.handlers.authorize import AuthorizationRequest
from mcp.server.auth.provider import construct_redirect_uri
from msgspec import Struct, msgpack
from pydantic import AnyUrl, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from gateway.listeners.sign_in import identity, pages, resources
from gateway.listeners.sign_in.browsers import Browsers
from gateway.listeners.sign_in.clients import Clients, is_local, publisher_of
from gateway.team.passes import Pass
from gateway.team.users import Users
from mcpgw.errors import McpgwError
from registry.secrets.sealer import Sealer
from registry.users import User
from transports.http.oauth.oidc import OidcClient
from transports.protocol.failure import Failure

CONSENT_PATH = "/oauth/consent"
CALLBACK_PATH = "/oauth/callback"
_STEP_SECONDS = 600
_CODE_SECONDS = 120
_MOST_REQUEST_BYTES = 2500  # sealed, it must fit in a cookie
_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")
_OWN_PATH = re.compile(r"/[!-~]{0,2000}")
_LONGEST_QUOTE = 300
_START_AGAIN = "This sign-in has expired, or began in another browser. Start it again."
log = logging.getLogger("mcpgw")


class _Asked(Struct, array_like=True):
    """A client's request, once it is found sound."""

    expires: float
    client_id: str
    client_name: str
    redirect_uri: str
    names_redirect_uri: bool
    challenge: str
    state: str | None
    scopes: list[str]
    server: str | None


class _Visit(Struct, array_like=True):
    """A browser is at the provider."""

    expires: float
    nonce: str
    verifier: str
    purpose: _Asked | str  # for a client, or to come back to this path


_Step = TypeVar("_Step", _Asked, _Visit)


class Flow:
    """Its handlers raise McpgwError. A faulty request is never redirected, since anybody can register any address."""

    def __init__(self, sealer: Sealer, users: Users, browsers: Browsers, clients: Clients, oidc: OidcClient) -> None:
        self._sealer = sealer
        self._users = users
        self._config = users.config
        self._browsers = browsers
        self._clients = clients
        self._oidc = oidc

    async def authorize(self, request: Request) -> Response:
        query = _query_of(request)
        client, redirect_uri = await self._clients.asking(query.client_id, query.redirect_uri)
        asked = _Asked(
            time.time() + _STEP_SECONDS,
            client.client_id,
            client.name,
            str(redirect_uri),
            query.redirect_uri is not None,
            query.code_challenge,
            query.state,
            (query.scope or "").split(),
            resources.server_of(query.resource, self._users.url),
        )
        if len(msgpack.encode(asked)) > _MOST_REQUEST_BYTES:
            raise McpgwError(f"The client's request is longer than {_MOST_REQUEST_BYTES} bytes.")
        destination, warning = _destination(redirect_uri)
        return pages.consent(
            client.name,
            reach=f"the server {asked.server}" if asked.server else "all of your tools",
            gateway=urlsplit(self._users.url).netloc,
            publisher=publisher_of(client.client_id) or "Unknown: it chose its own name",
            destination=destination,
            warning=warning,
            action=CONSENT_PATH,
            request=self._seal(asked, "consent"),
        )

    async def consent(self, request: Request) -> Response:
        if not self._browsers.is_from_own_page(request):
            raise McpgwError(f"Only the gateway's own page at {self._users.url} can give consent.")
        form = await request.form()
        asked = self._unseal(str(form.get("request", "")), "consent", _Asked)
        if form.get("answer") != "allow":
            return self._answer(asked, error="access_denied", error_description="The user denied the request.")
        return await self._send_to_provider(asked)

    async def sign_in(self, request: Request) -> Response:
        then = request.query_params.get("then", "/ui/")
        if not _OWN_PATH.fullmatch(then):
            raise McpgwError("`then` must be a path on the gateway.")
        return await self._send_to_provider(then)

    async def callback(self, request: Request) -> Response:
        state = request.query_params.get("state", "")
        cookies = self._browsers.cookies
        visit = self._unseal(cookies.get(request, _cookie_name(state)), f"visit {state}", _Visit)
        response = await self._finish(visit, await self._identify(request, visit))
        cookies.delete(response, _cookie_name(state))
        return response

    async def _send_to_provider(self, purpose: _Asked | str) -> Response:
        state = secrets.token_hex(16)
        visit = _Visit(time.time() + _STEP_SECONDS, secrets.token_urlsafe(16), secrets.token_urlsafe(32), purpose)
        try:
            url = await self._oidc.authorization_url(state, visit.nonce, visit.verifier, self._config.scopes)
        except Failure as failure:
            raise self._providers_fault(failure) from None
        response = pages.redirect(url)
        self._browsers.cookies.set(response, _cookie_name(state), self._seal(visit, f"visit {state}"), _STEP_SECONDS)
        return response

    async def _identify(self, request: Request, visit: _Visit) -> User:
        query, config = request.query_params, self._config
        if "code" not in query:
            said = ": ".join(query[key] for key in ("error", "error_description") if key in query)
            raise McpgwError(f"{config.issuer} did not sign you in ({said[:_LONGEST_QUOTE] or 'it gave no code'}).")
        suffice = partial(identity.is_complete, config=config)
        try:
            claims = await self._oidc.claims(query["code"], query.get("iss"), visit.nonce, visit.verifier, suffice)
        except Failure as failure:
            raise self._providers_fault(failure) from None
        try:
            return identity.user_of(claims, config)
        except McpgwError as error:
            log.warning("A sign-in failed, and its user was told: %s", error)
            raise

    async def _finish(self, visit: _Visit, user: User) -> Response:
        asked = visit.purpose
        if isinstance(asked, str):
            response = pages.redirect(self._users.url + asked)
            await self._browsers.sign_in(user, response)
            return response
        seconds = self._config.sign_in_seconds
        grant = await self._users.sign_in(user, seconds, asked.client_id, asked.client_name, asked.server)
        await self._clients.mark_used(asked.client_id)
        code = Pass(
            user.id,
            grant.id,
            int(time.time() + _CODE_SECONDS),
            asked.client_id,
            scopes=asked.scopes,
            challenge=asked.challenge,
            redirect_uri=asked.redirect_uri,
            names_redirect_uri=asked.names_redirect_uri,
        )
        return self._answer(asked, code=self._users.passes.issue("code", code))

    def _answer(self, asked: _Asked, **fields: str) -> Response:
        url = construct_redirect_uri(asked.redirect_uri, **fields, state=asked.state, iss=self._users.url)
        return pages.redirect(url)

    def _providers_fault(self, failure: Failure) -> McpgwError:
        text = f"The provider {self._config.issuer} {failure.message}."
        log.warning("A sign-in failed. %s", text)
        return McpgwError(text)

    def _seal(self, step: _Asked | _Visit, purpose: str) -> str:
        return self._sealer.seal_text(msgpack.encode(step), purpose)

    def _unseal(self, sealed: str, purpose: str, shape: type[_Step]) -> _Step:
        opened = self._sealer.unseal_text(sealed, purpose)
        step = msgpack.decode(opened, type=shape) if opened else None
        if step is None or step.expires < time.time():
            raise McpgwError(_START_AGAIN)
        return step


def _query_of(request: Request) -> AuthorizationRequest:
    given = request.query_params
    if len(given.multi_items()) > len(given):
        raise McpgwError("The client's request has a parameter twice.")
    try:
        query = AuthorizationRequest.model_validate(dict(given))
    except ValidationError as error:
        raise McpgwError(f"The client's request is faulty ({stringify_pydantic_error(error)}).") from None
    if not _CHALLENGE.fullmatch(query.code_challenge):
        raise McpgwError("The client's request is faulty (code_challenge is not a SHA-256 digest).")
    return query


def _destination(uri: AnyUrl) -> tuple[str, str]:
    """Where the code goes, and what the user should make of that."""
    if uri.scheme == "https":
        return str(uri.host), f"Allow it only if you have just asked {uri.host} to connect."
    where = uri.host if is_local(uri) else f"{uri.scheme}:"
    warning = "Any program on this computer can use that name. Allow it only if you have just asked it to connect."
    return f"This computer ({where})", warning


def _cookie_name(state: str) -> str:
    """One for each sign-in, since a user may begin several at once."""
    return f"mcpgw-{state}"
