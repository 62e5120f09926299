"""The log: one line for each event, as JSON or as text. No line holds an API key or a value from a user's table."""

import json
import logging
import sys
import warnings
from contextvars import ContextVar
from datetime import UTC, datetime

from service.errors import trace_of
from service.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
trace_id: ContextVar[str | None] = ContextVar("trace_id", default=None)

# What a record has without any `extra`. The last is added by uvicorn.
_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "color_message"}


def _details(record: logging.LogRecord) -> dict[str, object]:
    """What is logged beside the message: the record's `extra`, the request's ids and any traceback."""
    details = {name: value for name, value in vars(record).items() if name not in _STANDARD_ATTRIBUTES}
    for variable in (request_id, trace_id):
        if variable.get():
            details[variable.name] = variable.get()
    if record.exc_info and record.exc_info[1]:
        details["trace"] = trace_of(record.exc_info[1])
    return details


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        heading = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        return json.dumps(heading | _details(record), default=str)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        details = _details(record)
        trace = details.pop("trace", None)
        heading = f"{self.formatTime(record, '%H:%M:%S')} {record.levelname:<7} {record.getMessage()}"
        line = "  ".join([heading, *(f"{name}={value}" for name, value in details.items())])
        return f"{line}\n{trace}" if trace else line


def _log_warning(message: object, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
    """Log only a warning's type and place, since its message may quote the user's data."""
    logging.getLogger(__name__).warning(category.__name__, extra={"place": f"{filename}:{lineno}"})


def configure_logs(settings: Settings) -> None:
    as_text = settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(TextFormatter() if as_text else JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("service").setLevel(settings.log_level.upper())
    warnings.showwarning = _log_warning  # type: ignore[assignment]
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes the bytes that it cannot parse
