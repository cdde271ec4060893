"""The call log's table. A row holds a batch of calls: a row for each call would cost more than relaying it."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Integer, LargeBinary, Table, delete, func, insert, select

from registry.store.tables import metadata

_ROW_OVERHEAD = 24
_PAGE_BYTES = 2**20

call_batches = Table(
    "call_batches",
    metadata,
    # The id of its first call; the others count up from it. It is also when the batch was made, in microseconds.
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("size", Integer, nullable=False),
    Column("calls", LargeBinary, nullable=False),  # a JSON array
)
_id, _size, _calls = call_batches.c.id, call_batches.c.size, call_batches.c.calls


class Batch(NamedTuple):
    id: int
    calls: bytes

    @property
    def size(self) -> int:
        return len(self.calls) + _ROW_OVERHEAD


def add(connection: Connection, batches: Sequence[Batch]) -> None:
    connection.execute(insert(call_batches), [{**batch._asdict(), "size": batch.size} for batch in batches])


def page(connection: Connection, lowest: int, below: int) -> list[Batch]:
    """The next few batches of those with `lowest <= id < below`, the newest first."""
    batches, size = [], 0
    with connection.execute(select(_id, _calls).where(_id >= lowest, _id < below).order_by(_id.desc())) as rows:
        for row in rows:
            batches.append(Batch(*row))
            if (size := size + batches[-1].size) > _PAGE_BYTES:
                break
    return batches


def prune(connection: Connection, lowest: int, most_bytes: int) -> int:
    """Delete the batches below the id `lowest`, and the oldest past `most_bytes`. Returns the size that is left."""
    connection.execute(delete(call_batches).where(_id < lowest))
    if _total(connection) > most_bytes:
        running = select(_id, func.sum(_size).over(order_by=_id.desc()).label("size")).subquery()
        newest_to_go = select(func.max(running.c.id)).where(running.c.size > most_bytes).scalar_subquery()
        connection.execute(delete(call_batches).where(_id <= newest_to_go))
    return _total(connection)


def _total(connection: Connection) -> int:
    return int(connection.scalar(select(func.sum(_size))) or 0)
