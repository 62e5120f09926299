"""What a part of a method's work is given: the tables, the roles of their columns, and at most one model."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from functools import cached_property
from threading import RLock
from typing import TYPE_CHECKING, Self, TypeVar, cast

import numpy as np

from explain.core.binder import Binder
from explain.core.exposure import N_COMPARED_ROWS, check_offset_scale
from explain.core.offsets import check_takes_offset, checked_offsets
from explain.core.reference import about_reference, reference_roles
from explain.core.roles import Roles
from explain.core.row_ids import RowIds
from explain.core.sampling import Sample, draw_sample, within_float_range
from explain.core.study import DATASET, REFERENCE
from explain.core.target import check_codes, check_not_scores, could_be_scores, read_truth
from explain.core.where import Where, matched_where
from explain.core.where_rows import kept_rows
from explain.engines.offset import OFFSET
from explain.errors import InvalidRequest, Mismatch, listed
from explain.stats.dependence import MAX_ROWS, dependent_pairs
from explain.stats.factorized import Factorized
from explain.stats.outputs import Outputs
from explain.stats.truth import Truth
from explain.tables.info import TableInfo
from explain.tables.table import Table
from explain.values import Bools, Floats, Ints, Note

if TYPE_CHECKING:
    from explain.engines.bound import BoundModel
    from explain.models.binding.bind import Binding
    from explain.models.model import Model

T = TypeVar("T")

# Of each kind of thing that `keep` holds. Some take hundreds of megabytes.
N_KEPT = 3


class Workspace:
    """Each property is computed on first use and kept, so parts that share a workspace share that work.

    `binder` joins the model to the dataset, and may serve several workspaces. Work on the tables alone has none.
    `reference_binder` does the same for a reference table; by default one is made here.

    Arrays have an entry for each row of the whole dataset. A row that `where` drops has no weight and no target.
    """

    def __init__(
        self,
        tables: Mapping[str, Table],
        roles: Roles,
        binder: Binder | None = None,
        reference_binder: Binder | None = None,
    ) -> None:
        self.tables = tables
        self.dataset = tables[DATASET]
        self.roles = roles
        self.prepared: dict[str, object] = {}
        """By method, any copy of the dataset that it keeps for its later parts."""
        self._binder = binder
        self._reference_binder = reference_binder
        if reference_binder is None and binder is not None and REFERENCE in tables:
            self._reference_binder = Binder(binder.model, tables[REFERENCE])
        self._kept: dict[str, dict[Hashable, object]] = {}
        self._lock = RLock()

    @property
    def model(self) -> "Model":
        return self._require_binder().model

    @cached_property
    def binding(self) -> "Binding":
        """The dataset's columns as the model takes them."""
        # The study's check may have seen the description that an older release stored.
        check_takes_offset(self.model.info.estimator, self.model.info, self.roles)
        return self._require_binder().binding(self.roles.reserved, self.weights > 0)

    @cached_property
    def without_offset(self) -> "BoundModel":
        """The model with its fastest engine, ready for the dataset's rows."""
        return self._require_binder().bound_model(self.roles.reserved, self.weights > 0)

    @cached_property
    def bound(self) -> "BoundModel":
        """The same, with any offset in its predictions."""
        bound = self.without_offset
        if self.roles.offset is None:
            return bound
        bound = bound.with_offsets(checked_offsets(self.dataset, self.roles.offset, self.is_kept))
        bound.notes = bound.notes + self._check_offset_scale(bound)
        return bound

    @cached_property
    def at_zero_offset(self) -> Self:
        """The same with an offset of 0 in every row, for methods that credit all variation to the features."""
        if self.roles.offset is None:
            return self
        bound = self.bound.with_fixed(OFFSET, np.zeros(self.dataset.info.n_rows))
        workspace = copy(self)
        workspace.bound = bound
        return workspace

    @cached_property
    def reference(self) -> "Workspace | None":
        """The model on the whole reference table, if there is one. It has been checked there too."""
        return self._on_reference(None)

    @cached_property
    def filtered_reference(self) -> "Workspace | None":
        """The same, with `where` applied to the reference table too, for methods that compare the two tables."""
        return self.reference if self.roles.where is None else self._on_reference(self.roles.where)

    @cached_property
    def is_kept(self) -> Bools | None:
        """Whether `where` keeps each of the dataset's rows. None without `where`."""
        return None if self.roles.where is None else kept_rows(self.dataset, self.roles.where)

    @cached_property
    def subset(self) -> TableInfo | None:
        """The description of the rows that `where` keeps."""
        return None if self.is_kept is None else self.dataset.info_of_rows(np.flatnonzero(self.is_kept))

    def with_where(self, where: Where | None) -> "Workspace":
        """A workspace for other rows of the dataset. The model stays bound."""
        return Workspace(
            self.tables, self.roles.model_copy(update={"where": where}), self._binder, self._reference_binder
        )

    @cached_property
    def row_ids(self) -> RowIds:
        assert self.roles.id_column is not None, "A request with ids is checked for their column."
        return RowIds(self.dataset, self.roles.id_column, self.is_kept)

    @cached_property
    def outputs(self) -> Outputs:
        info = self.model.info
        order = self.roles.class_order
        return Outputs(info.scale, info.classes, order, self.model.threshold, deviance_power=info.deviance_power)

    @cached_property
    def truth(self) -> Truth:
        assert self.roles.target is not None, "A method that needs a target checks for one."
        check_codes(self.dataset.info.column(self.roles.target), self.model.info, is_scored=True)
        truth = read_truth(self.dataset, self.roles.target, self.outputs, self.is_kept)
        if could_be_scores(self.model.info, truth):
            sample = draw_sample(self.weights, ~np.isnan(truth.observed), N_COMPARED_ROWS, seed=0)
            check_not_scores(self.model.predict(self.binding.frame(sample.rows)), truth, self.roles.target)
        return truth

    @cached_property
    def weights(self) -> Floats:
        """The weight of each of the dataset's rows: 1 without a column of weights, and 0 if `where` drops it."""
        if self.roles.weights is None:
            return np.ones(self.dataset.info.n_rows) if self.is_kept is None else self.is_kept.astype(np.float64)
        weights = self.dataset.column(self.roles.weights).to_numpy(np.float64, na_value=np.nan)
        if self.is_kept is not None:
            weights = np.where(self.is_kept, weights, 0)
        is_invalid = ~np.isfinite(weights) | (weights < 0)
        if is_invalid.any():
            row = is_invalid.argmax()
            message = f"Weights must be finite and not negative, but row {row} has {weights[row]:g}."
            raise InvalidRequest(message, "weights")
        return within_float_range(weights)

    @cached_property
    def correlated_pairs(self) -> list[tuple[str, str]]:
        """Pairs of the model's features that depend strongly on each other, judged on a fixed sample."""
        sample = self.sample(MAX_ROWS, seed=0)
        names = self.binding.features
        columns = [self.factorized(name, sample) for name in names]
        return [(names[first], names[second]) for first, second in dependent_pairs(columns)]

    def sample(self, n_rows: int | None, seed: int, *, labelled: bool = False) -> Sample:
        """At most `n_rows` of the rows that `where` keeps, and that have weight and, if `labelled`, a target."""
        has_target = ~np.isnan(self.truth.observed) if labelled else None
        return draw_sample(self.weights, has_target, n_rows, seed, self.is_kept)

    def named_rows(self, rows: Sequence[int], option: str) -> Ints:
        """The positions that an option of the request names. Refuses any that `where` drops."""
        positions = np.array(rows, dtype=np.int64)
        if self.is_kept is not None and not self.is_kept[positions].all():
            dropped = positions[~self.is_kept[positions]].tolist()
            raise InvalidRequest(
                f"{option} names {listed(dropped)}, which where leaves out. Rows are counted in the whole dataset, "
                f"and the first that it keeps are {listed(np.flatnonzero(self.is_kept)[:3].tolist())}.",
                f"analysis.{option}",
            )
        return positions

    def factorized(self, feature: str, sample: Sample) -> Factorized:
        """A feature's values in the sample, as codes of its distinct values."""
        values = self.binding.column(feature).take(sample.rows)
        return Factorized.of(values, self.binding.kind(feature), sample.weights)

    def keep(self, kind: str, make: Callable[[], T], key: Hashable = None) -> T:
        """What `make` returns, kept for later parts and requests. `key` holds the options on which it depends."""
        with self._lock:
            kept = self._kept.setdefault(kind, {})
            if key not in kept:
                if len(kept) >= N_KEPT:
                    del kept[next(iter(kept))]
                kept[key] = make()
            kept[key] = kept.pop(key)  # The most recently used comes last.
            return cast(T, kept[key])

    def release_copies(self) -> None:
        """Free the copies of the dataset, and what was kept. No part may be running."""
        self.prepared.clear()
        self._kept.clear()
        if self._binder is not None:
            self._binder.release_rows()

    def _on_reference(self, where: Where | None) -> "Workspace | None":
        table = self.tables.get(REFERENCE)
        if table is None:
            return None
        with about_reference():
            where = matched_where(where, table.info.names)
            roles = reference_roles(self.roles, table.info).model_copy(update={"where": where})
            workspace = Workspace({DATASET: table}, roles, self._reference_binder)
            if where is not None:
                # A level may be new since the reference table was made.
                workspace.is_kept = kept_rows(table, where, allow_absent=True)
            if self._reference_binder is not None:
                workspace.binding  # noqa: B018
        return workspace

    def _check_offset_scale(self, bound: "BoundModel") -> list[Note]:
        sample = self.sample(N_COMPARED_ROWS, seed=0)
        try:
            observed = self.truth.observed[sample.rows] if self.roles.target else None
        except Mismatch:
            observed = None  # A method that needs the target refuses it itself.
        return check_offset_scale(bound, sample, observed)

    def _require_binder(self) -> Binder:
        assert self._binder is not None, "This part named no model."
        return self._binder
