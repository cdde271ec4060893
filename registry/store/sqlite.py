"""The SQLite file, used from one thread so that the daemon's loop never waits for a disk."""

import asyncio
import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError

from registry.store.database import Database, StoreError, T, migrate

_BUSY_SECONDS = 2
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
log = logging.getLogger("mcpgw")


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_current = False
        self._thread = ThreadPoolExecutor(1, "store")
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _prepare)
        # The driver would not begin a transaction for a migration's statements.
        event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))

    def loss(self) -> str | None:
        kept = sorted(self.path.parent.glob(f"{self.path.name}.corrupt-*[0-9]"))
        if not kept:
            return None
        return f"The database was corrupt and was begun anew, so the earlier call log is lost. It is kept as {kept[-1]}"

    async def run(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, work)

    async def run_and_erase(self, work: Callable[[Connection], None]) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._run_and_erase, work)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._engine.dispose)
        self._thread.shutdown()

    def _run(self, work: Callable[[Connection], T]) -> T:
        try:
            try:
                result = self._transact(work)
            except DBAPIError as error:
                if getattr(error.orig, "sqlite_errorcode", 0) & 0xFF not in _CORRUPT:
                    raise
                self._set_aside()
                result = self._transact(work)
        except (DBAPIError, OSError, StoreError) as error:
            reason = f"{self.path} cannot be used: {error.orig if isinstance(error, DBAPIError) else error}"
            if reason != self.error:
                log.warning("%s. Calls go on, and catalogs are kept in memory meanwhile.", reason)
            self.error = reason
            raise StoreError(reason) from None
        self.error = None
        return result

    def _run_and_erase(self, work: Callable[[Connection], None]) -> None:
        def erasing(connection: Connection) -> None:
            before = connection.exec_driver_sql("PRAGMA secure_delete").scalar()
            connection.exec_driver_sql("PRAGMA secure_delete = 1")
            try:
                work(connection)
            finally:
                connection.exec_driver_sql(f"PRAGMA secure_delete = {before}")

        self._run(erasing)
        # The change itself is stored, so a reader that blocks this is no failure.
        with contextlib.suppress(sqlite3.Error), contextlib.closing(self._engine.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _transact(self, work: Callable[[Connection], T]) -> T:
        if not self._is_current:
            self.path.touch(0o600)
            with self._engine.begin() as connection:
                migrate(connection)
            self._is_current = True
        with self._engine.begin() as connection:
            return work(connection)

    def _set_aside(self) -> None:
        self._engine.dispose()
        aside = f"{self.path}.corrupt-{time.time_ns()}"
        for suffix in ("", "-wal", "-shm"):
            if (part := Path(f"{self.path}{suffix}")).exists():
                part.rename(aside + suffix)
        log.warning("The database was corrupt. It is kept as %s, and a new one is begun.", aside)
        self._is_current = False
        self.resets += 1


def _prepare(connection: sqlite3.Connection, _: object) -> None:
    # For a new file only. Each page costs four system calls, which is most of the work of storing the call log.
    connection.execute("PRAGMA page_size = 16384")
    connection.execute("PRAGMA wal_autocheckpoint = 500")  # in pages, so at most 8 MB
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
