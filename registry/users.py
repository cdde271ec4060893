"""A person who has signed in, as the team's provider last described them."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class User:
    id: str  # a digest of the issuer and the subject: it outlasts tokens and a change of name
    name: str  # usually an email address
    groups: tuple[str, ...] = ()
    is_admin: bool = False

    @property
    def principal(self) -> str:
        return f"user:{self.id}"

    @property
    def folder_name(self) -> str:
        return f"user-{self.id}"

    def is_among(self, members: Iterable[str]) -> bool:
        """Each of `members` is `user:NAME` or `group:NAME`."""
        return any(map(self._is, members))

    def _is(self, member: str) -> bool:
        kind, _, name = member.partition(":")
        if kind == "group":
            return name in self.groups
        # Only ASCII is folded, or another person's name might fold into this one.
        return kind == "user" and name.encode().lower() == self.name.encode().lower()
