"""The pages at which a user connects a server. They act for whoever is signed in, and refuse another user's link."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateway.admin.accounts import Accounts, Standing
from gateway.listeners.sign_in import pages
from gateway.listeners.sign_in.browsers import Browsers
from gateway.listeners.sign_in.pages import as_text
from gateway.servers.personal import CONNECT_PATH
from mcpgw.errors import McpgwError
from registry.store.database import StoreError
from registry.users import User

Handler = Callable[[Request, User, Standing], Awaitable[Response]]
_FORM = """{notice}<p>{lead}</p>
<form class="stack connect" method="post" action="{path}">{fields}
<button class="primary">{button}</button>
</form>"""
_FIELD = """
<label>{name}<input type="password" name="{name}" autocomplete="off" placeholder="{hint}"{required}></label>"""
_DISCONNECT = '<form method="post" action="{path}/disconnect"><button>Disconnect</button></form>'


class Connecting:
    def __init__(self, url: str, accounts: Accounts, browsers: Browsers) -> None:
        self._url = url
        self._accounts = accounts
        self._browsers = browsers

    def routes(self) -> list[Route]:
        path = CONNECT_PATH + "{server}"
        return [
            Route(path, self._signed_in(self._show)),
            Route(path, self._signed_in(self._connect), methods=["POST"]),
            Route(f"{path}/callback", self._signed_in(self._callback)),
            Route(f"{path}/disconnect", self._signed_in(self._disconnect), methods=["POST"]),
        ]

    def _signed_in(self, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                return await self._serve(handler, request)
            except StoreError:
                return _refusal(pages.DATABASE_AWAY, 503)
            except McpgwError as error:
                return _refusal(str(error), 404)

        return endpoint

    async def _serve(self, handler: Handler, request: Request) -> Response:
        is_post = request.method == "POST"
        if is_post and not self._browsers.is_from_own_page(request):
            return _refusal("That form came from another site.", 403)
        user = await self._browsers.user_of(request)
        if user is None and is_post:
            return _refusal("Your sign-in has ended. Open the link again.", 403)
        if user is None:
            return pages.redirect(self._browsers.sign_in_url(_target(request)))
        tag = request.query_params.get("for")
        if tag is not None and not self._accounts.is_link_for(user, tag):
            return _refusal(f"This link was made for another user, and you are signed in as {user.name}.", 403)
        name = request.path_params["server"]
        standing = self._accounts.standing(user, name)
        try:
            with self._browsers.while_signed_in(request) as watched:
                return await handler(watched, user, standing)
        except StoreError:
            raise
        except McpgwError as error:
            return _form(user, self._accounts.standing(user, name), str(error))

    async def _show(self, request: Request, user: User, standing: Standing) -> Response:
        if "done" not in request.query_params:
            return _form(user, standing)
        # Another replica may have taken the credentials a moment ago.
        await self._accounts.catch_up(user)
        standing = self._accounts.standing(user, standing.server.name)
        if not standing.is_connected:
            return _form(user, standing)
        body = "<p>You can close this page, and go back to your agent.</p>"
        return pages.page(f"{standing.server.name} is connected", body, 200)

    async def _connect(self, request: Request, user: User, standing: Standing) -> Response:
        server = standing.server
        async with request.form(max_files=0) as form:
            await self._accounts.set_values(user, server, {name: str(value) for name, value in form.items()})
        if server.settings.has_user_logins:
            return pages.redirect(await self._accounts.begin_login(user, server))
        return pages.redirect(f"{self._url}{_path(standing)}?done")

    async def _callback(self, request: Request, user: User, standing: Standing) -> Response:
        if not standing.server.settings.has_user_logins:
            raise McpgwError("This server has no login.")
        await self._accounts.finish_login(user, standing.server, self._url + _target(request))
        return pages.redirect(f"{self._url}{_path(standing)}?done")

    async def _disconnect(self, request: Request, user: User, standing: Standing) -> Response:
        await self._accounts.drop(user, standing.server.name)
        return pages.redirect(self._url + _path(standing))


def _form(user: User, standing: Standing, error: str | None = None) -> Response:
    name = standing.server.name
    path = as_text(_path(standing))
    fields = [
        _FIELD.format(name=as_text(each), hint="Stored" * is_stored, required=" required" * (each in standing.missing))
        for each, is_stored in standing.values.items()
    ]
    button = "Save"
    if standing.server.settings.has_user_logins:
        button = "Log in again" if standing.is_logged_in else "Log in"
    body = _FORM.format(
        notice=f'<p class="banner bad" role="alert">{as_text(error)}</p>' if error else "",
        lead=as_text(f"The gateway keeps your credentials for {name}, and uses them only for {user.name}."),
        path=path,
        fields="".join(fields),
        button=button,
    )
    if standing.holds_any:
        body += _DISCONNECT.format(path=path)
    title = f"Your account at {name}" if standing.is_connected else f"Connect {name}"
    return pages.page(title, body, 400 if error else 200)


def _refusal(reason: str, status: int) -> Response:
    return pages.page("Nothing was changed", f'<p role="alert">{as_text(reason)}</p>', status)


def _path(standing: Standing) -> str:
    return CONNECT_PATH + standing.server.name


def _target(request: Request) -> str:
    return f"{request.url.path}?{request.url.query}"
