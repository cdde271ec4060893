"""Users and their grants. A grant is one sign-in, of a client or of a browser. No token is stored."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct, structs
from sqlalchemy import JSON, Column, Connection, Float, Integer, String, Table, delete, insert, select, update

from registry.store.database import take_turn
from registry.store.tables import metadata

MOST_GRANTS = 100  # of one user; the one that was refreshed longest ago is evicted

users = Table(
    "users",
    metadata,
    Column("id", String, primary_key=True),
    Column("name", String, nullable=False),
    Column("groups", JSON, nullable=False),
    Column("signed_in", Float, nullable=False),
    Column("revoked_by", String),
)

grants = Table(
    "grants",
    metadata,
    Column("id", String, primary_key=True),
    Column("user_id", String, nullable=False, index=True),
    Column("client_id", String),
    Column("client_name", String, nullable=False),
    Column("server", String),
    Column("created", Float, nullable=False),
    Column("expires", Float, nullable=False, index=True),
    Column("generation", Integer, nullable=False),
    Column("rotated", Float, nullable=False),
)


class StoredUser(Struct, frozen=True):
    id: str
    name: str
    groups: list[str]
    signed_in: float
    revoked_by: str | None = None


class Grant(Struct, frozen=True, kw_only=True):
    id: str
    user_id: str
    client_id: str | None  # None for a browser
    client_name: str
    server: str | None  # the only one that its tokens reach
    created: float
    expires: float
    generation: int = 0  # of its code, which is 0, or of its newest refresh token
    rotated: float


class Standing(NamedTuple):
    """A user, and those of their grants that are not revoked."""

    user: StoredUser
    grants: dict[str, Grant]


def load(connection: Connection, ids: Collection[str] | None = None) -> dict[str, Standing]:
    """With no `ids`, every user."""
    people, granted = select(users), select(grants).order_by(grants.c.created)
    if ids is not None:
        people, granted = people.where(users.c.id.in_(ids)), granted.where(grants.c.user_id.in_(ids))
    found = {row["id"]: Standing(StoredUser(**row), {}) for row in connection.execute(people).mappings()}
    for row in connection.execute(granted).mappings():
        if standing := found.get(row["user_id"]):
            standing.grants[row["id"]] = Grant(**row)
    return found


def revoked(connection: Connection) -> set[str]:
    return set(connection.scalars(select(users.c.id).where(users.c.revoked_by.is_not(None))))


def hold_standing(connection: Connection, user_id: str) -> bool:
    """False if the user is revoked. Nobody changes that, or what is theirs, until this transaction ends."""
    take_turn(connection, f"user {user_id}")
    return not connection.scalar(select(users.c.revoked_by).where(users.c.id == user_id))


def sign_in(connection: Connection, user: StoredUser, grant: Grant) -> bool:
    """False if the user is revoked."""
    if not hold_standing(connection, user.id):
        return False
    if not connection.execute(update(users).where(users.c.id == user.id).values(structs.asdict(user))).rowcount:
        connection.execute(insert(users), structs.asdict(user))
    connection.execute(delete(grants).where(grants.c.expires < grant.created))
    own = select(grants.c.id).where(grants.c.user_id == user.id).order_by(grants.c.rotated.desc())
    connection.execute(delete(grants).where(grants.c.id.in_(own.offset(MOST_GRANTS - 1))))
    connection.execute(insert(grants), structs.asdict(grant))
    return True


def rotate(connection: Connection, grant_id: str, generation: int, now: float) -> tuple[Grant | None, bool]:
    """The grant as it then is, and whether this call took it from `generation` to the next."""
    is_live = (grants.c.id == grant_id) & (grants.c.expires > now)
    step = update(grants).where(is_live, grants.c.generation == generation)
    has_moved = bool(connection.execute(step.values(generation=generation + 1, rotated=now)).rowcount)
    row = connection.execute(select(grants).where(is_live)).mappings().first()
    return Grant(**row) if row else None, has_moved


def end_grant(connection: Connection, user_id: str, grant_id: str) -> None:
    connection.execute(delete(grants).where(grants.c.id == grant_id, grants.c.user_id == user_id))


def set_revoked(connection: Connection, user_id: str, by: str | None) -> bool:
    """None lets them sign in again. False if there is no such user."""
    take_turn(connection, f"user {user_id}")
    if by:
        connection.execute(delete(grants).where(grants.c.user_id == user_id))
    return bool(connection.execute(update(users).where(users.c.id == user_id).values(revoked_by=by)).rowcount)
