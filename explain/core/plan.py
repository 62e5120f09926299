"""What a method's first stage learns of each model, from which it lays out the rest of the work."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from explain.core.sampling import Sample
from explain.engines.base import EngineName
from explain.stats.outputs import Outputs
from explain.values import Note

Details_co = TypeVar("Details_co", covariant=True)


@dataclass(frozen=True)
class ModelPlan(Generic[Details_co]):
    index: int
    """The model's position in the study."""
    name: str
    features: list[str]
    engine: EngineName
    cost: float
    """Roughly, the nanoseconds that it takes to predict one row with a changed value."""
    grid_cost: float
    """The same, for one point of a long grid, which some engines do faster."""
    outputs: Outputs
    sample: Sample
    """The rows to use. They are the same for every model."""
    notes: list[Note]
    """On how the table was bound to the model, and on its engine."""
    correlated_pairs: list[tuple[str, str]]
    """Empty unless the method `breaks_correlations`."""
    details: Details_co
    """What the method itself prepared, such as its grids."""

    def features_among(self, features: Iterable[str]) -> list[str]:
        """Those of the features that this model takes, in the order given."""
        taken = set(self.features)
        return [feature for feature in features if feature in taken]

    def note(self, code: str, message: str) -> Note:
        """A note that names this model."""
        return Note(code=code, message=f"{self.name}: {message}")

    def named(self, notes: Iterable[Note]) -> list[Note]:
        return [self.note(note.code, note.message) for note in notes]


def common_notes(sample: Sample, plans: Sequence[ModelPlan[object]]) -> list[Note]:
    """The notes with which every result begins: on the rows that were used, and then on each model."""
    on_models = [note for plan in plans for note in plan.named(plan.notes)]
    return [*sample.notes, *on_models]
