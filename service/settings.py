"""What an operator can set. Each field is also an environment variable, such as EXPLAIN_DATA_DIR."""

import re
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import psutil
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError, PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from explain.models.adapters.remote.access import Address, UrlAccess, parse_credentials
from explain.tables.reading import Limits

if TYPE_CHECKING:
    from sqlalchemy import URL

MB = 2**20
MIN_DEFAULT_WORKER_MEMORY = 1024 * MB
DEFAULT_SHUTDOWN_DELAY = 5.0
CGROUP_MEMORY_FILES = [Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")]


def _split_at_commas(value: object) -> object:
    """A variable's text as a list. An origin loses the final slash with which it may have been copied."""
    if not isinstance(value, str):
        return value
    items = [item.strip() for item in value.split(",")]
    return [item.rstrip("/") for item in items if item]


CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split_at_commas)]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@cache
def available_cores() -> int:
    """The cores that this process may use, within a container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def available_memory() -> int:
    """The machine's memory in bytes, or the container's limit if that is less."""
    limits = [psutil.virtual_memory().total]
    for path in CGROUP_MEMORY_FILES:
        text = path.read_text().strip() if path.exists() else ""
        if text.isdigit():  # and not "max", which means no limit
            limits.append(int(text))
    return min(limits)


class Settings(BaseSettings):
    """docs/operations.md describes each of these."""

    model_config = SettingsConfigDict(
        env_prefix="EXPLAIN_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*$")
    demo: bool = False

    api_key: SecretStr | None = None
    cors_origins: CommaSeparated = []
    allowed_hosts: CommaSeparated = []

    model_urls: CommaSeparated = []
    model_credentials: SecretStr = SecretStr("")

    data_dir: Path = Path("explain-data")
    database_url: SecretStr | None = None
    storage_url: str | None = None
    cache_mb: PositiveInt = 10_240
    job_retention_days: PositiveFloat | None = None

    cluster_url: str | None = None
    certificates_dir: Path | None = None

    workers: PositiveInt = Field(default_factory=available_cores)
    worker_memory_mb: PositiveInt | None = None
    job_timeout: PositiveFloat = 3600
    upload_timeout: PositiveFloat = 600
    view_timeout: PositiveFloat = 120
    body_timeout: PositiveFloat = 60
    drain_timeout: float = Field(7, ge=0)
    shutdown_delay: float | None = Field(None, ge=0)
    max_running_jobs: PositiveInt = 16
    max_queued_jobs: PositiveInt = 1000

    live_workers: PositiveInt = 2
    live_timeout: PositiveFloat = 5
    live_warm_up_timeout: PositiveFloat = 300

    max_upload_mb: PositiveInt = 2048
    max_rows: PositiveInt = Limits().rows
    max_columns: PositiveInt = Limits().columns
    max_cells: PositiveInt = Limits().cells
    max_unpacked_mb: PositiveInt = Limits().unpacked_bytes // MB

    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """For a Service called `explain`, Kubernetes sets EXPLAIN_PORT=tcp://10.0.0.1:80 in the namespace's pods."""
        if isinstance(port, str) and port.startswith(("tcp://", "udp://", "sctp://")):
            raise PydanticUseDefault
        return port

    @field_validator("data_dir")
    @classmethod
    def _make_absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()

    @field_validator("model_urls")
    @classmethod
    def _check_model_urls(cls, prefixes: list[str]) -> list[str]:
        for prefix in prefixes:
            Address.parse(prefix)
        return prefixes

    @field_validator("model_credentials")
    @classmethod
    def _check_model_credentials(cls, credentials: SecretStr) -> SecretStr:
        parse_credentials(credentials.get_secret_value())
        return credentials

    @field_validator("cluster_url")
    @classmethod
    def _check_cluster_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url and not re.fullmatch(r"tls://[^/@]+:[0-9]{1,5}", url):
            raise PydanticCustomError("cluster", "It must look like tls://host:8786")
        if url and not info.data.get("storage_url"):
            raise PydanticCustomError("cluster", "A cluster shares its files, so set EXPLAIN_STORAGE_URL as well")
        return url

    @property
    def shutdown_delay_seconds(self) -> float:
        """How long a server goes on answering after SIGTERM, even if it is idle."""
        if self.shutdown_delay is None:
            return min(DEFAULT_SHUTDOWN_DELAY, self.drain_timeout)
        return self.shutdown_delay

    def access_to(self, url: str | None) -> UrlAccess | None:
        """What a task needs to call the model at this URL, if there is one. Refuses a URL that is not allowed."""
        if url is None:
            return None
        return UrlAccess.of(self.model_urls, self.model_credentials.get_secret_value()).only_for(url)

    @property
    def cache_bytes(self) -> int:
        return self.cache_mb * MB

    @property
    def worker_memory(self) -> int:
        """Bytes that one worker may hold. By default the workers share four fifths of the memory."""
        if self.worker_memory_mb:
            return self.worker_memory_mb * MB
        return max(available_memory() * 4 // 5 // self.workers, MIN_DEFAULT_WORKER_MEMORY)

    @property
    def table_limits(self) -> Limits:
        unpacked = self.max_unpacked_mb * MB
        return Limits(rows=self.max_rows, columns=self.max_columns, cells=self.max_cells, unpacked_bytes=unpacked)

    @property
    def database(self) -> "str | URL":
        from sqlalchemy import URL

        if self.database_url:
            return self.database_url.get_secret_value()
        return URL.create("sqlite", database=str(self.data_dir / "explain.db"))

    @property
    def runtimes_dir(self) -> Path:
        return self.data_dir / "runtimes"
