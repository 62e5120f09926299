"""API keys in the database, which holds only their hashes."""

import hashlib
import time
from typing import Any

import sqlalchemy as sa

from explain.resources import ApiKey, KeyScope, Page
from service.errors import Conflict, NotFound
from service.storage.database import Database
from service.storage.ids import new_id
from service.storage.schema import api_keys

_is_valid = api_keys.c.revoked_at.is_(None)
_is_named = api_keys.c.owner.is_(None)  # made on request, and not by a server for itself


def hash_of(secret: bytes) -> str:
    """A stored key is 256 random bits, which cannot be guessed, so its hash needs no salt and need not be slow."""
    return hashlib.sha256(secret).hexdigest()


class KeyStore:
    """`owner` names this server. With `has_operator_key`, the keys that servers made for themselves do not count."""

    def __init__(self, database: Database, owner: str, *, has_operator_key: bool) -> None:
        self._database = database
        self._owner = owner
        self._has_operator_key = has_operator_key
        self._valid_keys = sa.select(api_keys).where(_is_valid & _is_named if has_operator_key else _is_valid)
        self._by_hash = self._valid_keys.where(api_keys.c.sha256 == sa.bindparam("sha256"))

    def add(self, name: str, scope: KeyScope, sha256: str) -> ApiKey:
        with self._database.write() as connection:
            return _insert(connection, name, scope, sha256, owner=None)

    def add_own(self, sha256: str) -> bool:
        """Store the key that this server made, in place of any that it made before. False if it has been revoked."""
        is_replaced = api_keys.c.owner == self._owner if self._database.is_shared else ~_is_named
        with self._database.exclusive() as connection:
            _revoke(connection, is_replaced & (api_keys.c.sha256 != sha256))
            stored = connection.execute(sa.select(api_keys).where(api_keys.c.sha256 == sha256)).first()
            if stored:
                return stored.revoked_at is None
            _insert(connection, f"server {self._owner}", "admin", sha256, self._owner)
        return True

    def find(self, sha256: str) -> ApiKey | None:
        with self._database.read() as connection:
            row = connection.execute(self._by_hash, {"sha256": sha256}).first()
        return _key_of(row) if row else None

    def has_named_keys(self) -> bool:
        with self._database.read() as connection:
            return connection.execute(self._valid_keys.where(_is_named).limit(1)).first() is not None

    def page(self, limit: int, cursor: str | None) -> Page[ApiKey]:
        rows, next_cursor = self._database.page(self._valid_keys, api_keys.c.serial, limit, cursor)
        return Page[ApiKey](items=[_key_of(row) for row in rows], next_cursor=next_cursor)

    def revoke(self, id: str) -> None:
        other_admins = self._valid_keys.where(api_keys.c.scope == "admin", api_keys.c.id != id)
        with self._database.exclusive() as connection:
            key = connection.execute(self._valid_keys.where(api_keys.c.id == id)).first()
            if key is None:
                raise NotFound("No key has this id. GET /v1/keys, or `explain keys list`, gives each key's id.")
            if key.scope == "admin" and not self._has_operator_key and not connection.execute(other_admins).first():
                raise Conflict(
                    "This is the last admin key, and nobody could manage keys without it. Make another first."
                )
            _revoke(connection, api_keys.c.id == id)


def _insert(connection: sa.Connection, name: str, scope: KeyScope, sha256: str, owner: str | None) -> ApiKey:
    values = {"id": new_id("key"), "name": name, "scope": scope, "created_at": time.time()}
    connection.execute(sa.insert(api_keys).values(**values, sha256=sha256, owner=owner))
    return ApiKey.model_validate(values)


def _revoke(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """The row stays, so that a server that still has the key in its data directory does not store it again."""
    connection.execute(sa.update(api_keys).where(_is_valid, condition).values(revoked_at=time.time()))


def _key_of(row: sa.Row[*tuple[Any, ...]]) -> ApiKey:
    return ApiKey(id=row.id, name=row.name, scope=row.scope, created_at=row.created_at)
