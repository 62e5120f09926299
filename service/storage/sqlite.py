"""What only SQLite needs: its settings, and erasing from its files what has been deleted."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from service.errors import CannotStart

# The first with RETURNING.
MIN_VERSION = (3, 35)
BUSY_MILLISECONDS = 30_000
# How long writers are held up while the log waits for its readers. A backup may read for minutes.
LOG_BUSY_MILLISECONDS = 200
# A database up to this size is rebuilt after deletions. A larger one would hold up writers for too long.
MAX_REBUILT_BYTES = 32 * 2**20
# The `user_version` of a database that has been rebuilt once. Release 0.1.0 left deleted rows in its pages.
REBUILT = 1

PRAGMAS = [
    f"busy_timeout={BUSY_MILLISECONDS}",
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",
    f"journal_size_limit={64 * 2**20}",
]


class SqliteFile:
    """An engine's database file. Whoever calls `erase_deleted` or `empty_log` must keep writers out meanwhile."""

    def __init__(self, engine: sa.Engine) -> None:
        if sqlite3.sqlite_version_info < MIN_VERSION:
            raise CannotStart(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the service needs 3.35 or later. Use a newer "
                "Python, such as conda-forge's or uv's, or set EXPLAIN_DATABASE_URL to a PostgreSQL database."
            )
        self._engine = engine
        self._path = Path(str(engine.url.database))
        self._path.touch(0o600)
        # The last process may have died between a deletion and its erasure.
        self._has_deleted_rows = True
        self._is_log_stale = True
        sa.event.listen(engine, "connect", _configure)
        sa.event.listen(engine, "after_cursor_execute", self._note_deletion, named=True)

    @property
    def free_bytes(self) -> int:
        return shutil.disk_usage(self._path).free

    def erase_deleted(self, reserve_bytes: int) -> None:
        """Leave nothing of deleted rows in the file or its log. `reserve_bytes` of the disk must stay free.

        `secure_delete` overwrites a row where it lies. But the log has earlier versions of its page, and now and then
        a page keeps a piece of a row that has moved to another. Only rebuilding the database removes those pieces.
        """
        if self._has_deleted_rows:
            self._is_log_stale = True
        if self._is_log_stale and not self.empty_log():
            return  # a rebuild would only add to a log that cannot be emptied
        if self._has_deleted_rows:
            self._rebuild(reserve_bytes)
            self._has_deleted_rows = False
            self.empty_log()

    def empty_log(self) -> bool:
        """Move the log into the database. False if a reader is in the way."""
        with self._engine.connect() as connection, _waiting_briefly(connection):
            is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        self._is_log_stale = bool(is_busy)
        return not is_busy

    def _rebuild(self, reserve_bytes: int) -> None:
        size = self._path.stat().st_size
        if self.free_bytes < reserve_bytes + 2 * size:  # it is written to a temporary file, and then to the log
            return
        with self._engine.connect() as connection:
            was_rebuilt = connection.exec_driver_sql("PRAGMA user_version").scalar() == REBUILT
            if size <= MAX_REBUILT_BYTES or not was_rebuilt:
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql(f"PRAGMA user_version={REBUILT}")

    def _note_deletion(self, cursor: sqlite3.Cursor, statement: str, **_: object) -> None:
        # With RETURNING, rows are counted only once they have been fetched.
        if statement.startswith("DELETE") and (cursor.rowcount or cursor.description):
            self._has_deleted_rows = True


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `Database.write` begins transactions itself
    is_new = connection.execute("PRAGMA page_count").fetchone() == (0,)
    if is_new:
        connection.execute("PRAGMA auto_vacuum=FULL")  # it cannot be turned on later
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _waiting_briefly(connection: sa.Connection) -> Iterator[None]:
    connection.exec_driver_sql(f"PRAGMA busy_timeout={LOG_BUSY_MILLISECONDS}")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_MILLISECONDS}")
