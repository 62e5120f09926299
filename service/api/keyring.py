"""The keys that a running server accepts: making them, recognizing them and revoking them."""

import asyncio
import secrets
import time
from datetime import UTC, datetime
from typing import NamedTuple

from explain.resources import ApiKey, KeyRequest, NewApiKey
from service.api.keys import current_key, key_file, new_key, required_key
from service.errors import Conflict, DatabaseUnavailable
from service.settings import Settings
from service.storage.keys import KeyStore, hash_of

# How long a key that was read from the database is accepted without reading it again.
CACHE_SECONDS = 1.0

OPERATOR_KEY = ApiKey(id="environment", name="EXPLAIN_API_KEY", scope="admin", created_at=datetime.now(UTC))


class _Cached(NamedTuple):
    key: ApiKey
    expires: float


class Keyring:
    """Whether keys are required is settled at the start, so no request can open a server or lock its users out."""

    def __init__(self, settings: Settings, store: KeyStore) -> None:
        self._store = store
        self._cache: dict[str, _Cached] = {}
        self._operator_hash = ""
        key = required_key(settings, has_named_keys=store.has_named_keys())
        self.is_required = key is not None
        if key is None:
            return
        sha256 = hash_of(key.encode())
        if settings.api_key:
            self._operator_hash = sha256
        elif not store.add_own(sha256):  # it has been revoked
            key_file(settings).unlink()
            store.add_own(hash_of(current_key(settings).encode()))

    async def find(self, secret: bytes, *, may_be_stale: bool = False) -> ApiKey | None:
        """The valid key with this text. With `may_be_stale`, what was last read will do while the database is down."""
        sha256 = hash_of(secret)
        if secrets.compare_digest(sha256, self._operator_hash):
            return OPERATOR_KEY
        now = time.monotonic()  # before the read, so that a slow one cannot keep a revoked key for longer
        cached = self._cache.get(sha256)
        if cached and now < cached.expires:
            return cached.key
        try:
            key = await asyncio.to_thread(self._store.find, sha256)
        except DatabaseUnavailable:
            if cached and may_be_stale:
                return cached.key
            if cached:
                raise
            # The error's own message names the database's host and user, and this caller may be anyone.
            raise DatabaseUnavailable("The key cannot be checked, as the database cannot be used just now.") from None
        if key:
            self._cache[sha256] = _Cached(key, now + CACHE_SECONDS)
        else:
            self._cache.pop(sha256, None)
        return key

    async def create(self, request: KeyRequest) -> NewApiKey:
        if not self.is_required:
            raise Conflict(
                "This server asks for no key, so a named key would restrict nobody. "
                "Start it with EXPLAIN_API_KEY set to a long random text, and make keys with that."
            )
        secret = new_key()
        key = await asyncio.to_thread(self._store.add, request.name, request.scope, hash_of(secret.encode()))
        return NewApiKey(**key.model_dump(), key=secret)

    async def revoke(self, id: str) -> None:
        """Returns once no replica accepts the key any more."""
        await asyncio.to_thread(self._store.revoke, id)
        await asyncio.sleep(CACHE_SECONDS)
