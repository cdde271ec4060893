"""What a server gets of the user that it runs for, and the link at which they can give it more. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gateway.servers.context import Context
from gateway.servers.server import Server
from registry.config.definition import Definer
from registry.users import User
from transports.protocol.failure import Failure

if TYPE_CHECKING:
    from gateway.team.user_credentials import UserCredentials
    from registry.store.user_credentials import Held

VARIABLE_PREFIX = "MCPGW_USER_"
CONNECT_PATH = "/connect/"
_TAG_LENGTH = 16


@dataclass(frozen=True, repr=False)
class Stored:
    """What a user has connected, as far as one server reads it."""

    values: Mapping[str, str]
    login: str  # changes with each of their authorizations


NOTHING_STORED = Stored({}, "")


@dataclass(frozen=True, repr=False)
class Personal:
    values: Mapping[str, str] = field(default_factory=dict)  # of its ${user:…}
    lack: str | None = None  # why it cannot be reached yet
    user: User | None = None  # who has signed in, if it is theirs alone
    stored: Stored = NOTHING_STORED
    link: str | None = None
    token_id: str | None = None  # of the one that gave the values

    @property
    def account(self) -> str | None:
        """Whose share of `max_instances` it takes, also if the server is shared."""
        return self.user.principal if self.user else self.token_id

    @property
    def marks(self) -> dict[str, str]:
        """All that tells one account from another, under names that no variable can have."""
        marks = {f"user:{name}": value for name, value in self.values.items()}
        return marks | {"signed in:": self.user.id, "login:": self.stored.login} if self.user else marks


IMPERSONAL = Personal()


class NeedsLink(Failure):
    """A `needs_login` that its user can put right in a browser."""

    def __init__(self, reason: str, server: str, link: str, key: str) -> None:
        super().__init__("needs_login", f"{reason} Its user must open {link} to connect it. Then call again.")
        self.server = server
        self.link = link
        self.key = key  # of the server as it resolved


def tag_of(user: User, definer: Definer) -> str:
    """By this a link knows its user, and tells nobody else who that is."""
    return definer.digest("link", user.id)[:_TAG_LENGTH]


def of(server: Server, context: Context, stored: "UserCredentials | None", definer: Definer) -> Personal:
    user = context.user
    if not server.is_personal:
        # A sandbox keeps its home folder, and what one user leaves there is not for the next.
        keeps_files = server.settings.sandbox and not server.settings.shared
        return Personal(user=user) if user and keeps_files else IMPERSONAL
    # An application that acts for a user who lacks something must not fall back on its own.
    if user is None or stored is None or context.user_values is not None:
        given = _given(server, context)
        token_id = context.token_id if given else None
        return Personal(given, _lack_of_given(server, context, given), user, token_id=token_id)
    held = stored_for(server, stored.of(user.id))
    values = held.values
    lack = None
    if missing := missing_values(server, values):
        lack = f"it needs its user's `{missing[0]}`"
    elif server.settings.has_user_logins and not held.login:
        lack = "it needs a login"
    return Personal(values, lack, user, held, f"{stored.url}{CONNECT_PATH}{server.name}?for={tag_of(user, definer)}")


def stored_for(server: Server, held: "Held") -> Stored:
    names = (each.name for each in server.definition.user_values)
    login = held.logins.get(server.name, "") if server.settings.has_user_logins else ""
    return Stored({name: held.values[name] for name in names if name in held.values}, login)


def missing_values(server: Server, values: Mapping[str, str]) -> list[str]:
    return [each.name for each in server.definition.user_values if each.name not in values and each.default is None]


def _given(server: Server, context: Context) -> dict[str, str]:
    names = [each.name for each in server.definition.user_values]
    source = context.user_values
    if source is None:
        environment = context.environment or {}
        source = {name: environment.get(VARIABLE_PREFIX + name.upper(), "") for name in names}
    return {name: source[name] for name in names if source.get(name)}


def _lack_of_given(server: Server, context: Context, values: Mapping[str, str]) -> str | None:
    """The owner has the login of `mcpgw login`, which is not for a service, nor for an application's users."""
    is_owner = context.may_see_config and context.user_values is None
    if server.settings.has_user_logins and not is_owner:
        return "it needs each user's own login, so it is only for users who have signed in, and pass no `variables`"
    missing = missing_values(server, values)
    if not missing:
        return None
    lack = f"it needs its user's `{missing[0]}`. Pass that in `variables=`"
    return f"{lack}, or set {VARIABLE_PREFIX}{missing[0].upper()}" if is_owner else lack
