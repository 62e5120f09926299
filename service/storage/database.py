"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from service.errors import DatabaseUnavailable, StorageFull

ADVISORY_LOCK = 0x6578706C  # any number that the replicas share
POSTGRESQL_DISK_FULL = "53100"


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        self._is_sqlite = sa.make_url(url).get_backend_name() == "sqlite"
        self.engine = sa.create_engine(
            url, hide_parameters=True, pool_size=8, max_overflow=32, pool_pre_ping=not self._is_sqlite
        )
        # SQLite's own writers take turns by sleeping for milliseconds; a lock passes the turn on at once.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self._is_sqlite else nullcontext()
        if self._is_sqlite:
            Path(str(self.engine.url.database)).touch(0o600)
            sa.event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with _failures_explained(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, which is on disk when the block ends."""
        with _failures_explained(), self._turn, self.engine.begin() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[sa.Connection]:
        """A transaction that overlaps no other of its kind on any replica, for checking first and then writing."""
        with self.write() as connection:
            if not self._is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(ADVISORY_LOCK)))
            yield connection

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.exclusive() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def page(
        self, query: sa.Select[*tuple[Any, ...]], serial: sa.Column[Any], limit: int, cursor: str | None
    ) -> tuple[Sequence[sa.Row[*tuple[Any, ...]]], str | None]:
        """The newest rows before `cursor`, and the cursor of the page after them."""
        if cursor is not None:
            query = query.where(serial < sa.literal(int(cursor), sa.BigInteger))
        with self.read() as connection:
            rows = connection.execute(query.order_by(serial.desc()).limit(limit + 1)).all()
        return rows[:limit], str(rows[limit - 1].serial) if len(rows) > limit else None

    def close(self) -> None:
        self.engine.dispose()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `write` begins transactions itself
    pragmas = ["busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"]
    for pragma in [*pragmas, f"journal_size_limit={2**26}"]:
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _failures_explained() -> Iterator[None]:
    try:
        yield
    except sa.exc.OperationalError as error:
        sqlite_code, state = getattr(error.orig, "sqlite_errorcode", None), getattr(error.orig, "sqlstate", None)
        if sqlite_code == sqlite3.SQLITE_FULL or state == POSTGRESQL_DISK_FULL:
            raise StorageFull from error
        raise DatabaseUnavailable(f"The database cannot be used just now: {error.orig}") from error
