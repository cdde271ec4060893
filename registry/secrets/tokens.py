"""Bearer tokens. Only their hashes are kept, in a file of their own, so that they outlast a corrupt database."""

import hashlib
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Protocol

import msgspec

from mcpgw.errors import ConfigError
from mcpgw.locations import Location, private_folder
from registry.files import read_text, write_atomically

PREFIX = "mcpgw_"  # lets secret scanners recognize a token
_ID_DIGITS = 12


class Token(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    profile: str | None
    created: str
    sha256: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]
    cwd: str | None = None

    @property
    def id(self) -> str:
        """A name is free again once its token is revoked, so what a token owns goes by this."""
        return f"{self.name}-{self.sha256[:_ID_DIGITS]}"

    @property
    def principal(self) -> str:
        return f"token:{self.name}"

    @property
    def folder_name(self) -> str:
        return f"token-{self.id}"


def digest(secret: bytes) -> bytes:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret).digest()


class TokenSource(Protocol):
    """The tokens, as a daemon follows them."""

    def stamp(self) -> object:
        """It changes when they may have."""

    def read(self) -> list[Token]: ...


class TokenStore(ABC):
    """The tokens, as a command edits them."""

    @abstractmethod
    def read(self) -> list[Token]: ...

    @abstractmethod
    def edit(self, change: Callable[[list[Token]], list[Token]]) -> None:
        """One editor at a time."""

    def create(self, name: str, profile: str | None, cwd: str | None = None) -> str:
        secret = PREFIX + secrets.token_urlsafe(32)

        def add(tokens: list[Token]) -> list[Token]:
            if any(token.name == name for token in tokens):
                raise ConfigError(f"There is a token `{name}` already. Pick another name, or revoke that one first.")
            created = datetime.now(UTC).isoformat(timespec="seconds")
            return [*tokens, Token(name, profile, created, digest(secret.encode()).hex(), cwd)]

        self.edit(add)
        return secret

    def revoke(self, name: str) -> Token:
        revoked: list[Token] = []

        def remove(tokens: list[Token]) -> list[Token]:
            revoked.extend(token for token in tokens if token.name == name)
            if not revoked:
                raise ConfigError(f"There is no token `{name}`. `mcpgw token list` shows the names.")
            return [token for token in tokens if token.name != name]

        self.edit(remove)
        return revoked[0]


class TokenFile(TokenStore):
    def __init__(self, location: Location) -> None:
        self.path: Path = location.folder / "tokens.json"

    def stamp(self) -> object:
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def read(self) -> list[Token]:
        if not self.path.exists():
            return []
        try:
            return msgspec.json.decode(read_text(self.path), type=list[Token])
        except msgspec.DecodeError as error:
            raise ConfigError(f"{self.path}: damaged ({error}). Remove it, and create the tokens again.") from None

    def edit(self, change: Callable[[list[Token]], list[Token]]) -> None:
        from filelock import FileLock

        with FileLock(private_folder(self.path.parent) / "tokens.lock", mode=0o600):
            tokens = change(self.read())
            try:
                write_atomically(self.path, msgspec.json.format(msgspec.json.encode(tokens)) + b"\n")
            except OSError as error:
                raise ConfigError(f"{self.path}: cannot be written ({error.strerror}). Nothing was changed.") from None
