"""What every result has in common."""

from abc import abstractmethod
from functools import cache
from importlib.metadata import version
from typing import Any

import pandas as pd

from explain.analysis.study import Roles
from explain.engines.base import EngineName
from explain.models.info import Scale
from explain.values import Note, Value


class ModelProvenance(Value):
    hash: str
    estimator: str
    versions: dict[str, str]


class Provenance(Roles):
    """All that is needed to get the same numbers again."""

    options: dict[str, Any]
    """The analysis, with every default filled in."""
    dataset_hash: str
    models: list[ModelProvenance]
    versions: dict[str, str]


class Entry(Value):
    """One model's share of a result."""

    name: str
    engine: EngineName
    """How the predictions were made. Every engine gives the same answer."""
    scale: Scale
    """What the model predicts: a regressor's response, probabilities, or decision scores."""


class Result(Value):
    method: str
    n_rows: int
    """How many rows were used."""
    notes: list[Note]
    provenance: Provenance

    @abstractmethod
    def records(self) -> list[dict[str, Any]]:
        """The result as rows of one flat table."""

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.records())


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("explain-service", "numpy", "pandas")}
