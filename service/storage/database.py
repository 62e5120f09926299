"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from service.errors import CannotStart, DatabaseUnavailable, StorageFull, cluster_extra
from service.storage.sqlite import SqliteFile

ADVISORY_LOCK = 0x6578706C  # any number that the replicas share
POOL_SIZE = 8
MAX_CONNECTIONS = 20
POSTGRESQL_DISK_FULL = "53100"
# The free space that SQLite's disk must keep.
RESERVE_BYTES = 32 * 2**20
CHANNEL = "explain"

# A machine can vanish without closing its connections. With these, the other side soon gives up and frees its locks.
POSTGRESQL_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
# Set in each transaction, since a pooler refuses it as an option of the connection, and may share the session.
LIMIT_IDLE_TRANSACTION = "SET LOCAL idle_in_transaction_session_timeout = '60s'"

_notify = sa.select(sa.func.pg_notify(CHANNEL, sa.bindparam("message")))


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        self.engine = _engine(url)
        self._is_sqlite = self.engine.name == "sqlite"
        # A blocked SQLite writer sleeps for milliseconds before it tries again. With a lock, it goes on at once.
        self._write_lock: AbstractContextManager[Any] = threading.Lock() if self._is_sqlite else nullcontext()
        self._exclusive_lock = threading.Lock()  # so that those who wait for it hold no connection
        self._file = SqliteFile(self.engine) if self._is_sqlite else None

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with _database_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, which is on disk when the block ends."""
        with _database_errors(), self._write_lock, self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._is_sqlite else LIMIT_IDLE_TRANSACTION)
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[sa.Connection]:
        """A transaction that overlaps no other of its kind on any replica, for checking first and then writing."""
        with self._exclusive_lock, self.write() as connection:
            if not self._is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(ADVISORY_LOCK)))
            yield connection

    @property
    def is_shared(self) -> bool:
        """Whether other replicas may be using it."""
        return not self._is_sqlite

    def notify(self, connection: sa.Connection, message: str) -> None:
        """Send a message to every replica that listens, once the transaction has been committed."""
        if self.is_shared:
            connection.execute(_notify, {"message": message})

    def listen(self) -> Iterator[str]:
        """Every message from now on, until the connection breaks."""
        with self.read() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(f"LISTEN {CHANNEL}")
            try:
                driver: Any = connection.connection.driver_connection
                yield from (notice.payload for notice in driver.notifies())
            except self.engine.dialect.loaded_dbapi.OperationalError:
                return
            finally:
                connection.invalidate()

    def require_space(self, size: int = 0) -> None:
        """Refuse to add `size` bytes to a disk that is nearly full, since SQLite needs space even to delete."""
        if self._file is None:
            return
        needed = RESERVE_BYTES + 2 * size  # it is written to the log, and then to the database
        if self._file.free_bytes >= needed:
            return
        with _database_errors(), self._write_lock:
            self._file.empty_log()  # this frees the space of what has been deleted
        if self._file.free_bytes < needed:
            raise StorageFull

    def erase_deleted(self) -> None:
        """Remove from SQLite's files what is left of deleted rows. PostgreSQL's files are its operator's to clear."""
        if self._file is not None:
            with _database_errors(), self._write_lock:
                self._file.erase_deleted(RESERVE_BYTES)

    def migrate(self) -> None:
        """Create the tables, or bring them up to date."""
        from alembic import command
        from alembic.config import Config

        config = Config()
        folder = str(Path(__file__).with_name("migrations"))
        config.set_main_option("script_location", folder.replace("%", "%%"))  # Alembic would interpolate a single %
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
        has_more = len(rows) > limit
        next_cursor = str(rows[limit - 1].serial) if has_more else None
        return rows[:limit], next_cursor

    def close(self) -> None:
        self.engine.dispose()


def _engine(address: str | sa.URL) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):  # their messages may quote the password
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql", "postgres"):
        raise CannotStart("EXPLAIN_DATABASE_URL must look like postgresql://user:password@host/name.")
    is_postgresql = url.get_backend_name() != "sqlite"
    if is_postgresql:
        url = url.set(drivername="postgresql+psycopg", query=POSTGRESQL_TIMEOUTS | dict(url.query))
    with cluster_extra("PostgreSQL"):
        return sa.create_engine(
            url,
            hide_parameters=True,
            pool_size=POOL_SIZE,
            max_overflow=MAX_CONNECTIONS - POOL_SIZE,
            pool_pre_ping=is_postgresql,
            # Behind a pooler, a prepared statement may be missing from the session that runs the next transaction.
            connect_args={"prepare_threshold": None} if is_postgresql else {},
        )


@contextmanager
def _database_errors() -> Iterator[None]:
    """Turn the database's operational errors into `StorageFull` or `DatabaseUnavailable`."""
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise DatabaseUnavailable("The database is too busy just now. Try again shortly.") from error
    except sa.exc.OperationalError as error:
        sqlite_code = getattr(error.orig, "sqlite_errorcode", None)
        postgresql_code = getattr(error.orig, "sqlstate", None)
        if sqlite_code == sqlite3.SQLITE_FULL or postgresql_code == POSTGRESQL_DISK_FULL:
            raise StorageFull from error
        raise DatabaseUnavailable(f"The database cannot be used just now: {error.orig}") from error
