"""A browser's sign-in, which the dashboard and the gateway's other pages go by."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message

from gateway.team.passes import Pass
from gateway.team.users import Known, Users
from registry.users import User

SIGN_IN_PATH = "/oauth/sign-in"
_COOKIE = "mcpgw"
_SECONDS = 12 * 3600


class Cookies:
    def __init__(self, url: str) -> None:
        self._is_secure = url.startswith("https:")
        # With this prefix, no other host of the same domain can plant one.
        self._prefix = "__Host-" if self._is_secure else ""

    def get(self, request: Request, name: str) -> str:
        return request.cookies.get(self._prefix + name, "")

    def set(self, response: Response, name: str, value: str, seconds: int) -> None:
        response.set_cookie(self._prefix + name, value, seconds, secure=self._is_secure, httponly=True, samesite="lax")

    def delete(self, response: Response, name: str) -> None:
        self.set(response, name, "", 0)


class Browsers:
    """Its coroutines raise StoreError."""

    def __init__(self, users: Users) -> None:
        self.cookies = Cookies(users.url)
        self._users = users
        self._under_way: dict[asyncio.Future[None], Pass] = {}  # each is done once its sign-in has ended
        users.watch(self._follow)

    def sign_in_url(self, then: str) -> str:
        """`then` is the path on the gateway that the browser comes back to."""
        return f"{self._users.url}{SIGN_IN_PATH}?{urlencode({'then': then})}"

    def is_from_own_page(self, request: Request) -> bool:
        """Whatever changes something by a cookie must check this. A page with no referrer posts no origin."""
        return request.headers.get("origin") == self._users.url

    async def user_of(self, request: Request) -> User | None:
        held = self._pass_of(request)
        holder = await self._users.holder(held) if held else None
        return holder[0] if holder else None

    @contextlib.contextmanager
    def while_signed_in(self, request: Request) -> Iterator[Request]:
        """For a request that `user_of` has just admitted. Once its sign-in ends, its browser seems to have left.

        Otherwise it could hold its body back, and act after a revocation.
        """
        held = self._pass_of(request)
        ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        async def receive() -> Message:
            reading = asyncio.ensure_future(request.receive())
            either: list[asyncio.Future[Any]] = [reading, ended]
            try:
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            finally:
                reading.cancel()
            return {"type": "http.disconnect"} if ended.done() else reading.result()

        if held is None:
            raise ClientDisconnect
        self._under_way[ended] = held
        try:
            yield Request(request.scope, receive)
        finally:
            del self._under_way[ended]

    async def sign_in(self, user: User, response: Response) -> None:
        """Raises Revoked."""
        grant = await self._users.sign_in(user, min(_SECONDS, self._users.config.sign_in_seconds), None, "A browser")
        cookie = self._users.passes.issue("browser", Pass(user.id, grant.id, int(grant.expires)))
        self.cookies.set(response, _COOKIE, cookie, _SECONDS)

    async def sign_out(self, request: Request, response: Response) -> None:
        if held := self._pass_of(request):
            await self._users.end_grant(held.user_id, held.grant_id)
        self.cookies.delete(response, _COOKIE)

    def _follow(self, known: Known) -> None:
        for ended, held in self._under_way.items():
            if held.user_id == known.user.id and not known.grant_for(held) and not ended.done():
                ended.set_result(None)

    def _pass_of(self, request: Request) -> Pass | None:
        return self._users.passes.read("browser", self.cookies.get(request, _COOKIE))
