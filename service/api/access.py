"""Who may use the server: whoever has an API key or, where there is no key, programs on this machine."""

import re
from base64 import b64decode

from starlette.datastructures import Headers

from explain.resources import ApiKey
from service.api.keyring import Keyring
from service.errors import Forbidden, Unauthorized
from service.settings import Settings, is_loopback

PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


async def authenticate(headers: Headers, path: str, settings: Settings, keyring: Keyring) -> ApiKey | None:
    """The request's key, or None on a server that asks for none. Raises `Unauthorized` or `Forbidden`."""
    if not keyring.is_required:
        _check_not_forwarded(headers, settings)
        _check_host(headers, settings)
        _check_origin(headers, settings)
        return None
    secret = _sent_key(headers)
    # Metrics matter most while the database is down.
    key = await keyring.find(secret, may_be_stale=path == "/metrics") if secret else None
    if key is None:
        raise Unauthorized(
            "The API key is missing, wrong or revoked. Send one as `Authorization: Bearer KEY`. "
            "`explain key` prints the server's own."
        )
    # Another site's page cannot know a bearer key, but a browser sends a remembered password for any page.
    if not headers["authorization"].lower().startswith("bearer "):
        _check_origin(headers, settings)
    return key


def _check_not_forwarded(headers: Headers, settings: Settings) -> None:
    """A proxy or a tunnel opens a loopback server to others, and may replace `Host` with a loopback name."""
    if not settings.allowed_hosts and any(name in headers for name in PROXY_HEADERS):
        raise Forbidden(
            "Without a key, this server refuses requests that come through a proxy. Set EXPLAIN_API_KEY. "
            "If the proxy checks who may pass, name its host in EXPLAIN_ALLOWED_HOSTS instead."
        )


def _check_host(headers: Headers, settings: Settings) -> None:
    """Stop DNS rebinding. Another site can point its name at 127.0.0.1, but the browser then sends that name."""
    host = re.sub(r":\d+$", "", headers.get("host", "")).strip("[]").lower()
    if not is_loopback(host) and host not in map(str.lower, settings.allowed_hosts):
        raise Forbidden(
            "Without a key, this server answers only to localhost and loopback addresses. "
            "Set EXPLAIN_API_KEY, or name the host in EXPLAIN_ALLOWED_HOSTS."
        )


def _check_origin(headers: Headers, settings: Settings) -> None:
    """Stop cross-site request forgery."""
    origin = headers.get("origin")
    if origin is None or origin in settings.cors_origins or headers.get("sec-fetch-site") == "same-origin":
        return
    if origin.partition("://")[2] != headers.get("host"):
        raise Forbidden("A web page elsewhere may not use this server. Name its origin in EXPLAIN_CORS_ORIGINS.")


def _sent_key(headers: Headers) -> bytes:
    """A bearer token, or the password that a browser asked its user for. It is empty if there is neither."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    if scheme.lower() != "basic":
        return b""
    try:
        _user, _, password = b64decode(credentials).partition(b":")
    except ValueError:
        return b""
    return password
