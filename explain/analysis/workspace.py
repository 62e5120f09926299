"""What a part is given: a table and one model, with everything that is worth keeping warm between jobs."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from explain.analysis.outputs import Outputs
from explain.analysis.sampling import Sample, draw_sample
from explain.analysis.study import Study
from explain.analysis.truth import Truth, read_truth
from explain.errors import InvalidRequest
from explain.tables.table import Table
from explain.values import LARGEST, Floats

if TYPE_CHECKING:
    from explain.engines.bound import BoundModel
    from explain.models.binding import Binding
    from explain.models.model import Model


class Workspace:
    """It depends only on the table, the model and the study's roles, so those three may key a cache of them."""

    def __init__(self, study: Study, table: Table, model: "Model | None") -> None:
        self.roles = study.roles
        self.table = table
        self._model = model

    @property
    def model(self) -> "Model":
        assert self._model is not None, "This part named no model."
        return self._model

    @cached_property
    def binding(self) -> "Binding":
        from explain.models.binding import bind

        return bind(self.model, self.table, self.roles.reserved)

    @cached_property
    def bound(self) -> "BoundModel":
        from explain.engines.choice import choose_engine

        return choose_engine(self.model, self.binding, self.weights > 0)

    @cached_property
    def outputs(self) -> Outputs:
        return Outputs(self.model.info.scale, self.model.info.classes, self.roles.class_order, self.model.threshold)

    @cached_property
    def truth(self) -> Truth:
        assert self.roles.target is not None, "A method that needs a target checks for one."
        return read_truth(self.table, self.roles.target, self.outputs)

    @cached_property
    def weights(self) -> Floats:
        if self.roles.weights is None:
            return np.ones(self.table.info.n_rows)
        weights = self.table.column(self.roles.weights).to_numpy(np.float64)
        if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
            message = f"Weights must be finite and not negative, but row {bad[0]} has {weights[bad[0]]:g}."
            raise InvalidRequest(message, "weights")
        if weights.any() and not 1 / LARGEST <= weights.max() <= LARGEST:
            raise InvalidRequest(f"The largest weight is {weights.max():g}. Divide all of them by that.", "weights")
        return weights

    @cached_property
    def ties(self) -> list[tuple[str, str]]:
        from explain.analysis.ties import find_ties

        return find_ties(self)

    def sample(self, n_rows: int | None, seed: int, *, labelled: bool = False) -> Sample:
        return draw_sample(self.weights, ~np.isnan(self.truth.observed) if labelled else None, n_rows, seed)
