"""Who is calling, from where, and what they may do. A listener builds it, and nothing changes it."""

from dataclasses import dataclass, replace

from gateway.servers.context import Context
from registry.config.rule_settings import OWNER_NAME
from registry.secrets.tokens import Token
from registry.tools.view import View
from registry.users import User

ClientKey = tuple[str | None, str | None, str | None]  # the account, the profile and the session name


@dataclass(frozen=True, slots=True)
class Rights:
    manage: bool = False  # use the management methods
    attach: bool = False  # narrow its view, once
    resolve: bool = False  # use `mcpgw/resolve` and `mcpgw/search`
    define_servers: bool = False  # name a server by its URL or its command
    give_roots: bool = False  # to a server that has no `roots` setting
    see_config: bool = False  # learn what a server's `allow` and `deny` leave out
    see_stderr: bool = False
    mask: bool = False  # use `mcpgw/mask`, which tells whether a text is one of a server's secrets


OWNER = Rights(
    manage=True,
    attach=True,
    resolve=True,
    define_servers=True,
    give_roots=True,
    see_config=True,
    see_stderr=True,
    mask=True,
)
REMOTE_CLIENT = Rights(attach=True, resolve=True)  # ours, with a token or a sign-in
_OWNER_IN_A_PROFILE = Rights(resolve=True, see_stderr=True, mask=True)


@dataclass(frozen=True, slots=True)
class Caller:
    listener: str
    context: Context
    rights: Rights = Rights()
    token: str | None = None  # its name
    profile: str | None = None
    chosen_profile: str | None = None  # one of a user's. It narrows the view, and all of them still set the rules
    view: View | None = None  # the refs that it attached
    server: str | None = None  # the one server that it sees, as that server is
    session_name: str | None = None
    wants_search: bool = False
    wants_code: bool = False
    max_result_tokens: int | None = None  # in place of the config's; 0 is no budget
    # It is told which servers keep state for it, and so can tell the next daemon what it has lost.
    tracks_state: bool = False
    # The connection carries one request, and says nothing about whether the client stays.
    is_stateless: bool = False
    approves: bool = False  # it takes requests for approval by a method of their own, and not by elicitation

    @classmethod
    def with_token(cls, token: Token) -> "Caller":
        context = Context(token.folder_name, token.cwd, may_see_config=False, token_id=token.id)
        return cls("http", context, token=token.name, profile=token.profile)

    @classmethod
    def with_user(cls, user: User, profile: str) -> "Caller":
        """`profile` joins all those that the user is a member of."""
        return cls("http", Context(user.folder_name, may_see_config=False, user=user), profile=profile)

    @property
    def user(self) -> User | None:
        return self.context.user

    @property
    def account(self) -> str | None:
        """What its session names, quota and approvals belong to: a user, or a token's id, which holds no colon."""
        return self.user.principal if self.user else self.context.token_id or self.token

    @property
    def client_key(self) -> ClientKey:
        # A user stays the same client when their memberships change.
        return self.account, None if self.user else self.profile, self.session_name

    @property
    def principal(self) -> str:
        """Whom rates count, and approvers are shown."""
        if self.user:
            return self.user.principal
        if self.token:
            return f"token:{self.token}"
        return OWNER_NAME if self.listener in ("socket", "dashboard") else "anonymous"

    @property
    def is_remote(self) -> bool:
        return self.listener == "http"

    @property
    def is_anyone(self) -> bool:
        """Nothing tells its requests from those of other agents with the same token."""
        return self.is_stateless and self.session_name is None

    def in_session(self, name: str | None) -> "Caller":
        return replace(self, session_name=name) if name else self

    def in_profile(self, profile: str | None) -> "Caller":
        if profile is None:
            return self
        if self.is_remote:
            return replace(self, chosen_profile=profile, rights=self._narrowed_rights())
        return replace(self, profile=profile, rights=_OWNER_IN_A_PROFILE)

    def at_server(self, name: str | None) -> "Caller":
        return self if name is None else replace(self, server=name, rights=self._narrowed_rights())

    def in_view(self, view: View | None) -> "Caller":
        return self if view is None else replace(self, view=view, rights=self._narrowed_rights())

    def _narrowed_rights(self) -> Rights:
        return replace(self.rights, manage=False, attach=False)
