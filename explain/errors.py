"""The errors that the library raises. Each message names the cause, and how to put it right."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import ClassVar, Self


class ExplainError(Exception):
    """Something that the caller can put right. `code` is stable; `field` is the request's key at fault."""

    code: ClassVar[str] = "error"

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field

    def without_causes(self) -> Self:
        """The error, ready for another process. Dask makes pickle keep causes, whose classes that process may lack."""
        self.__cause__ = None
        self.__context__ = None
        return self.with_traceback(None)


class InvalidRequest(ExplainError):
    """The options do not fit the models or the table."""

    code = "invalid-request"


class UnreadableTable(ExplainError):
    """A file or DataFrame cannot be read as a table."""

    code = "unreadable-table"


class UnusableModel(ExplainError):
    """A model cannot be loaded, or is not of a kind that can be explained."""

    code = "unusable-model"


class Mismatch(ExplainError):
    """The table does not hold what the model was trained on."""

    code = "model-data-mismatch"


class PredictionFailed(ExplainError):
    """The model itself raised an error, or predicted something that is not a finite number."""

    code = "prediction-failed"


class ModelUnavailable(ExplainError):
    """The server of a model behind a URL cannot be reached, turns requests away, or does not follow its protocol."""

    code = "model-unavailable"


class ModelChanged(ExplainError):
    """A model behind a URL no longer predicts what it did when the work began."""

    code = "model-changed"


class LimitExceeded(ExplainError):
    """The input is past a documented limit."""

    code = "limit-exceeded"


def listed(values: Iterable[object], most: int = 8) -> str:
    """Values for a message, such as `'a', 'b' and 12 more`."""
    texts = [repr(value) for value in values]
    shown = ", ".join(texts[:most])
    return f"{shown} and {len(texts) - most:,} more" if len(texts) > most else shown


def suggestion(name: str, known: Iterable[str], otherwise: str = "Choose from") -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_folded = {other.casefold(): other for other in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else f"{otherwise} {listed(by_folded.values())}."
