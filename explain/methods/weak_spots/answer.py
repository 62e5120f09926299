"""What the part that searches one model's rows is given, and what it returns. Neither needs Numba to unpickle."""

from dataclasses import dataclass

from explain.methods.weak_spots.result import ModelWeakSpots
from explain.values import Note


@dataclass(frozen=True)
class Request:
    features: list[str]
    """Those on which there may be conditions."""
    identifying_columns: list[str]
    """Those in which a row and its copies agree."""
    max_conditions: int
    max_spots: int
    is_loss_named: bool
    n_models: int
    seed: int


@dataclass(frozen=True)
class Answer:
    model: ModelWeakSpots
    notes: list[Note]
    n_search_rows: int
    n_confirming_rows: int
    n_measuring_rows: int
