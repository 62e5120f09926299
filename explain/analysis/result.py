"""What every result has in common."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from explain.analysis.display.choice import Choice, Offer
from explain.analysis.display.sheet import as_csv
from explain.analysis.study import Roles
from explain.engines.base import EngineName
from explain.errors import InvalidRequest
from explain.models.info import Scale
from explain.values import Note, Value

if TYPE_CHECKING:
    from explain.views.chart import Chart, Figure
    from explain.views.page import Listing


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
    if TYPE_CHECKING:
        models: Sequence[Entry]

    heading: ClassVar[str] = ""
    """What a page calls it."""

    @abstractmethod
    def records(self) -> list[dict[str, Any]]:
        """The result as rows of one flat table."""

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.records())

    def to_csv(self) -> str:
        """The table of `to_frame`. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        return as_csv(self.records())

    @abstractmethod
    def findings(self) -> list[str]:
        """What it shows, in a few plain sentences."""

    @abstractmethod
    def figures(self, choice: Choice) -> "list[Figure]":
        """What draws it. A figure without panels is passed over."""

    def listings(self) -> "list[Listing]":
        """Tables for its page."""
        return []

    def digest(self) -> "list[Listing]":
        """Tables that stand in for its chart, where there is only text."""
        return self.listings()

    def offer(self) -> Offer:
        """What its chart can be narrowed to."""
        return Offer.of_records(self.records())

    def chapters(self) -> "Sequence[Result]":
        """The results that its page shows."""
        return [self]

    def chart(
        self,
        *,
        features: str | Sequence[str] | None = None,
        models: str | Sequence[str] | None = None,
        output: object = None,
    ) -> "Chart":
        """Its picture: by default of every model, the leading features, and the output that says most."""
        from explain.views.chart import Chart

        choice = Choice.of(features, models, output)
        if choice != Choice():
            choice.check(self.offer())
        if not (figures := [figure for figure in self.figures(choice) if figure.panels]):
            raise InvalidRequest("There is nothing to draw for this choice of features, models and output.")
        return Chart(figures)

    def to_html(self) -> str:
        """A page with the findings, charts and notes, and what repeats them. It needs no script and no network."""
        from explain.analysis.display.document import page_of

        return page_of(self).html()

    def _repr_html_(self) -> str:
        from explain.analysis.display.document import page_of

        return page_of(self).html(whole=False)

    def estimator(self) -> Any | None:
        """The fitted model that the method made, if it makes one. This imports scikit-learn."""
        return None


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("explain-service", "numpy", "pandas")}
