"""Which URLs may be called, and with which credentials. Only the operator decides either."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from explain.errors import InvalidRequest, UnusableModel

# Servers and proxies disagree on what `%2e`, `%2f`, `\`, `;` and `//` mean in a path, so none of them is accepted.
_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>[a-z0-9_.-]+|\[[0-9a-f:]+\])(:(?P<port>[0-9]{1,5}))?"
    r"(?P<path>(/([a-z0-9_.~:@=+-]|%20)+)*)/?",
    re.IGNORECASE | re.ASCII,
)
_DOT_SEGMENT = re.compile(r"(\.|%20)+")
_HEADER_VALUE = re.compile(r"[!-~]+( [!-~]+)*")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_PORT = 65535


class Address(NamedTuple):
    """A URL in the form in which it is compared."""

    scheme: str
    host: str
    port: int
    segments: tuple[str, ...]

    @classmethod
    def parse(cls, url: str) -> Self:
        """Raises `ValueError`, whose message leaves the URL out, since that may hold a password."""
        match = _URL.fullmatch(url)
        if match:
            scheme = match["scheme"].lower()
            port = int(match["port"] or _DEFAULT_PORTS[scheme])
            segments = tuple(match["path"].split("/")[1:])
            if 0 < port <= _MAX_PORT and not any(map(_DOT_SEGMENT.fullmatch, segments)):
                return cls(scheme, match["host"].lower(), port, segments)
        raise ValueError(
            "A model's URL must look like https://host:port/path, with no user info, query, fragment, backslash, "
            "semicolon, `..` or percent escape other than %20"
        )

    def is_under(self, prefix: "Address") -> bool:
        is_same_server = (self.scheme, self.host, self.port) == (prefix.scheme, prefix.host, prefix.port)
        return is_same_server and self.segments[: len(prefix.segments)] == prefix.segments


def parse_credentials(text: str) -> dict[Address, str]:
    """From JSON that gives an Authorization header for each prefix. Raises a `ValueError` that quotes none of it."""
    try:
        by_prefix = json.loads(text or "{}")
    except ValueError:
        by_prefix = None
    if not isinstance(by_prefix, dict) or not all(map(_is_header_value, by_prefix.values())):
        raise ValueError('Give JSON like {"https://host/path": "Bearer TOKEN"}')
    return {Address.parse(prefix): header for prefix, header in by_prefix.items()}


def _is_header_value(value: object) -> bool:
    return isinstance(value, str) and bool(_HEADER_VALUE.fullmatch(value))


@dataclass(frozen=True)
class UrlAccess:
    """The prefixes under which models may be called. By default there are none."""

    prefixes: tuple[Address, ...] = ()
    credentials: Mapping[Address, str] = field(default_factory=dict, repr=False)
    """The Authorization header for each prefix that has one."""

    @classmethod
    def of(cls, prefixes: Iterable[str], credentials_json: str = "") -> Self:
        return cls(tuple(map(Address.parse, prefixes)), parse_credentials(credentials_json))

    def allows(self, url: str) -> bool:
        return any(map(Address.parse(url).is_under, self.prefixes))

    def require(self, url: str) -> None:
        if not self.allows(url):
            raise UnusableModel(
                f"{url} is under none of the prefixes at which models may be called. Whoever runs this program can "
                "add the URL, or a prefix of it, to the environment variable EXPLAIN_MODEL_URLS.",
                "url",
            )

    def authorization(self, url: str) -> str | None:
        """The header of the longest prefix that has one."""
        prefix = self._credentials_prefix(url)
        return None if prefix is None else self.credentials[prefix]

    def only_for(self, url: str) -> "UrlAccess":
        """As much as the model at this URL needs, with no other model's credentials. Refuses a URL that is barred."""
        self.require(url)
        prefixes = tuple(filter(Address.parse(url).is_under, self.prefixes))
        prefix = self._credentials_prefix(url)
        return UrlAccess(prefixes, {} if prefix is None else {prefix: self.credentials[prefix]})

    def _credentials_prefix(self, url: str) -> Address | None:
        covering = filter(Address.parse(url).is_under, self.credentials)
        return max(covering, key=lambda prefix: len(prefix.segments), default=None)


_granted: ContextVar[UrlAccess | None] = ContextVar("granted_access", default=None)


@contextmanager
def granting(access: UrlAccess | None) -> Iterator[None]:
    """Let this thread's calls within the block use `access`. No model keeps it, so no cache holds a credential."""
    token = _granted.set(access)
    try:
        yield
    finally:
        _granted.reset(token)


def current_access() -> UrlAccess:
    """What has been granted, or else what the environment allows."""
    granted = _granted.get()
    if granted is not None:
        return granted
    prefixes = [prefix.strip() for prefix in os.environ.get("EXPLAIN_MODEL_URLS", "").split(",")]
    try:
        return UrlAccess.of(filter(None, prefixes), os.environ.get("EXPLAIN_MODEL_CREDENTIALS", ""))
    except ValueError as error:
        raise InvalidRequest(f"EXPLAIN_MODEL_URLS or EXPLAIN_MODEL_CREDENTIALS cannot be read. {error}.") from None
