"""Tells the principal from a request's bearer token, and follows the tokens as they change."""

import hmac
import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gateway.listeners.http.head import BEARER
from gateway.listeners.http.principal import Principal
from gateway.listeners.http.refusal import INVALID_TOKEN, Refusal, unauthorized
from gateway.listeners.http.replay import ReplayBudget
from gateway.listeners.http.request import Request
from gateway.relay.relay import Relay
from mcpgw.errors import ConfigError
from registry.secrets.tokens import Token, TokenSource, digest

if TYPE_CHECKING:
    from gateway.listeners.http.signed_in import SignedIn
    from gateway.team.users import Users

_INDEX_BYTES = 16
_UNREADABLE = object()

log = logging.getLogger("mcpgw")


class Principals:
    def __init__(
        self, relay: Relay, tokens: TokenSource, on_revoked: Callable[[Token], None], users: "Users | None"
    ) -> None:
        self._relay = relay
        self._budget = ReplayBudget(lambda: relay.servers.settings.max_message_bytes)
        self._tokens = tokens
        self._on_revoked = on_revoked
        self._stamp: object = None
        self._by_index: dict[bytes, tuple[bytes, Principal]] = {}
        self._by_header: dict[bytes | None, Principal] = {}  # a dict compares keys only if their salted hashes agree
        self._last_read: set[Token] = set()  # it outlasts `end_all`, as their named clients do
        self._anonymous: Principal | None = None
        self.signed_in = _signed_in(relay, users, self._budget) if users else None

    def __iter__(self) -> Iterator[Principal]:
        yield from (principal for _, principal in self._by_index.values())
        if self._anonymous:
            yield self._anonymous
        yield from self.signed_in or ()

    def authenticate(self, request: Request) -> Principal:
        given = request.head.authorization
        if given in self._by_header:
            return self._by_header[given]
        if given is None:
            if self._anonymous:
                return self._anonymous
            if self.signed_in:
                text = "Sign in, or send `Authorization: Bearer TOKEN` with a service's token."
                raise unauthorized(text, self.signed_in.challenge(request))
            raise unauthorized("Send `Authorization: Bearer TOKEN`. `mcpgw token create NAME` makes a token.", b"")
        if self.signed_in and given in self.signed_in.opened:
            return self.signed_in.authenticate(request, given)
        scheme, _, secret = given.partition(b" ")
        secret = secret.strip() if scheme.lower() == b"bearer" else b""
        if self.signed_in and secret.startswith(self.signed_in.prefix):
            return self.signed_in.authenticate(request, BEARER + secret)
        hashed = digest(secret)
        if principal := self._find(hashed):
            self._by_header[BEARER + secret] = principal
            return principal
        self.refresh()  # it may have been made a moment ago
        if principal := self._find(hashed):
            return principal
        text = "This bearer token is unknown or revoked. `mcpgw token create NAME` makes a new one."
        raise unauthorized(text, INVALID_TOKEN + (self.signed_in.challenge(request) if self.signed_in else b""))

    def admit_anonymous(self, admitted: bool) -> None:
        if self._anonymous and not admitted:
            self._anonymous.end(unauthorized("The gateway now requires a token.", b""))
            self._anonymous = None
        if admitted and not self._anonymous:
            self._anonymous = Principal(self._relay, None, self._budget)

    def end_all(self, refusal: Refusal) -> None:
        for principal in self:
            principal.end(refusal)
        self._by_index = {}
        self._by_header.clear()
        self._anonymous = None
        self._stamp = None
        if self.signed_in:
            self.signed_in.clear()

    def refresh(self) -> None:
        stamp = self._tokens.stamp()
        if stamp == self._stamp:
            return
        try:
            tokens, self._stamp = self._tokens.read(), stamp
        except ConfigError as error:
            if self._stamp is not _UNREADABLE:
                log.error("No HTTP token is accepted: %s", error)
            tokens, self._stamp = [], _UNREADABLE  # so it is tried again, in case the cause passes
        before = {principal.token: principal for _, principal in self._by_index.values()}
        self._by_index = {}
        self._by_header.clear()
        for token in tokens:
            hashed = bytes.fromhex(token.sha256)
            principal = before.pop(token) if token in before else Principal(self._relay, token, self._budget)
            self._by_index[hashed[:_INDEX_BYTES]] = hashed, principal
        for principal in before.values():
            principal.end(unauthorized("The token was revoked."))
        for gone in self._last_read.difference(tokens):
            self._relay.clients.drop_token(gone.id)
            if self._stamp is not _UNREADABLE:
                self._on_revoked(gone)
        self._last_read = set(tokens)

    def _find(self, hashed: bytes) -> Principal | None:
        # The lookup's timing can tell only of hashes, from which no token follows.
        known = self._by_index.get(hashed[:_INDEX_BYTES])
        return known[1] if known and hmac.compare_digest(known[0], hashed) else None


def _signed_in(relay: Relay, users: "Users", budget: ReplayBudget) -> "SignedIn":
    from gateway.listeners.http.signed_in import SignedIn

    return SignedIn(relay, users, budget)
