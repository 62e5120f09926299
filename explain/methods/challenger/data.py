"""The rows that the contenders are fitted and scored on. Each worker encodes them once, for all its fits."""

from functools import cached_property

import numpy as np
import pandas as pd

from explain.core.sampling import Sample, draw_sample
from explain.core.target import class_positions, read_truth
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest, listed
from explain.methods.challenger.candidates import Candidate
from explain.methods.challenger.features import select_features
from explain.methods.challenger.groups import groups_of_duplicates, groups_of_values, join_groups
from explain.methods.challenger.metrics import DEVIANCES
from explain.methods.challenger.options import Setup
from explain.methods.challenger.splits import ENOUGH_VALIDATION_ROWS, FEWER_VALIDATION_ROWS, Splitter
from explain.stats.deviance import NO_POWER, power_of, target_fault
from explain.values import Bools, Cell, Floats, Ints, Note
from explain.whitebox.features import Design, Feature, as_cell

MIN_ROWS = 30
MIN_CLASS_ROWS = 5
# A class with fewer rows than this makes AUC noisy.
RARE_CLASS_ROWS = 30


def prepared_data(setup: Setup, workspace: Workspace) -> "ChallengerData":
    """The data for this setup. The latest is kept in the workspace."""
    data = workspace.prepared.get("challenger")
    if not isinstance(data, ChallengerData) or data.setup != setup:
        data = ChallengerData(setup, workspace)
        workspace.prepared["challenger"] = data
    return data


class ChallengerData:
    """The sample's targets, weights, encoded features and splits.

    Its arrays have one entry for each row of the sample, and `sample.rows` gives those rows' positions in the table.
    """

    def __init__(self, setup: Setup, workspace: Workspace) -> None:
        self.setup = setup
        self.target = setup.target
        self.notes: list[Note] = []

        observed = self._read_targets(workspace)
        self.sample = self._draw_sample(observed, workspace)
        self.weights: Floats = self.sample.weights / self.sample.weights.mean()
        self.observed: Floats = observed[self.sample.rows]
        """Each row's target: a number, or the position of its class."""
        self._check_targets()
        self.labels = self._class_labels(workspace)
        """The classes as the winner is to predict them."""

        selected = select_features(setup, workspace, self.sample.rows)
        self.notes += selected.notes
        self.columns = selected.columns
        self.features = selected.features
        self._recoded_designs: dict[str, Design] = {}

        self.splitter = Splitter(
            seed=setup.options.seed,
            test_size=setup.options.test_size,
            max_splits=setup.n_splits,
            targets=self.observed,
            n_classes=len(self.target.classes),
            times=self._times(workspace),
            is_testable=self._testable_rows(),
            groups=self._groups(workspace),
            n_validation_rows=self._n_validation_rows(),
        )

    @cached_property
    def design(self) -> Design:
        return Design.of(zip(self.features, self.columns.values(), strict=True))

    def release_design(self) -> None:
        """Free it until it is next used."""
        vars(self).pop("design", None)

    @cached_property
    def classes(self) -> Ints:
        """What a classifier is fitted to: the position of each row's class."""
        return self.observed.astype(np.int64)

    @cached_property
    def numbers(self) -> Floats:
        """What a regressor is fitted to: each row's number, or the value of its rank."""
        if self.target.class_order:
            return self.target.regressor_outputs.rank_values[self.classes]
        return self.observed

    def design_for(self, candidate: Candidate) -> Design:
        """The encoded features, after the candidate's `exclude` and `recode`."""
        if not candidate.exclude and not candidate.recode:
            return self.design
        # For each feature that is left: a design that holds it, and its position there.
        sources: list[tuple[Design, int]] = []
        excluded = set(candidate.exclude)
        for position, name in enumerate(self.columns):
            if name in excluded:
                continue
            if name in candidate.recode:
                sources.append((self._recoded_design(name, candidate.recode[name]), 0))
            else:
                sources.append((self.design, position))
        if not sources:
            raise InvalidRequest(f"{candidate.name} is left with no feature. Exclude fewer.", "analysis.candidates")
        return Design(
            [design.features[position] for design, position in sources],
            np.array([design.values[position] for design, position in sources]),
            np.array([design.order[position] for design, position in sources]),
        )

    def _recoded_design(self, name: str, numbers: dict[str, float]) -> Design:
        """A design of one feature, whose levels are replaced by these numbers."""
        key = repr((name, numbers))
        if key not in self._recoded_designs:
            column = self.columns[name]
            self._recoded_designs[key] = Design.of([(Feature.recoded(name, column, numbers), column)])
        return self._recoded_designs[key]

    def _note(self, code: str, message: str) -> None:
        self.notes.append(Note(code=code, message=message))

    def _read_targets(self, workspace: Workspace) -> Floats:
        """For every row of the table. The dropped classes have the positions after those of the kept ones."""
        column = str(workspace.roles.target)
        if not self.target.classes:
            return read_truth(workspace.dataset, column, self.target.regressor_outputs, workspace.is_kept).observed
        return class_positions(workspace.dataset, column, self.target.classes + self.target.dropped, workspace.is_kept)

    def _draw_sample(self, observed: Floats, workspace: Workspace) -> Sample:
        is_dropped = np.zeros(len(observed), dtype=bool)
        if self.target.dropped:
            is_dropped = observed >= len(self.target.classes)
        if is_dropped.any():
            self._note("dropped-classes", f"{is_dropped.sum():,} rows of {listed(self.target.dropped)} were left out.")
        kept = np.flatnonzero(~is_dropped if workspace.is_kept is None else workspace.is_kept & ~is_dropped)
        has_target = ~np.isnan(observed[kept])
        sample = draw_sample(workspace.weights[kept], has_target, self.setup.options.n_rows, self.setup.options.seed)
        return Sample(kept[sample.rows], sample.weights, sample.notes)

    def _check_targets(self) -> None:
        n_rows = len(self.sample)
        if n_rows < MIN_ROWS:
            raise InvalidRequest(f"challenger needs at least {MIN_ROWS} rows with a target, and there are {n_rows}.")
        if self.target.classes:
            self._check_class_sizes()
        elif (self.observed == self.observed[0]).all():
            raise InvalidRequest("The target is the same in every row, so there is nothing to predict.", "target")
        elif self.setup.metric in DEVIANCES:
            self._check_deviance()

    def _check_deviance(self) -> None:
        metric = self.setup.metric
        power = power_of(metric, self.setup.deviance_power)
        fault = NO_POWER if power is None else target_fault(self.observed, power)
        if fault:
            raise InvalidRequest(f"{metric} is not defined here: {fault}. Choose another metric.", "analysis.metric")

    def _check_class_sizes(self) -> None:
        classes = self.target.classes
        counts = np.bincount(self.classes, minlength=len(classes))
        rarest = classes[counts.argmin()]
        too_rare = [name for name, count in zip(classes, counts, strict=True) if count < MIN_CLASS_ROWS]
        if too_rare:
            raise InvalidRequest(
                f"Each class needs at least {MIN_CLASS_ROWS} rows, and {rarest!r} has {counts.min()}. "
                f"Merge {listed(too_rare)} with other classes, or use drop_classes.",
                "target",
            )
        if counts.min() < RARE_CLASS_ROWS and self.setup.metric in ("auc", "auc_labels"):
            message = f"The class {rarest!r} has {counts.min()} rows, yet AUC weighs all classes alike."
            self._note("rare-class", f"{message} That widens its intervals.")

    def _class_labels(self, workspace: Workspace) -> list[Cell]:
        """The classes in the type that they have in the table, or as text if two would then be equal."""
        if not self.target.classes:
            return []
        _, first_of_each = np.unique(self.classes, return_index=True)
        labels = workspace.dataset.column(str(workspace.roles.target)).take(self.sample.rows[first_of_each])
        if labels.nunique() < len(labels):
            return list(self.target.classes)
        return [as_cell(label) for label in labels]

    def _times(self, workspace: Workspace) -> Floats | None:
        name = self.setup.options.order_by
        if name is None:
            return None
        column = workspace.dataset.column(name).take(self.sample.rows)
        times = Feature.of(name, column).encode(column)
        if not np.isfinite(times).all():
            message = f"{name!r} is missing or infinite in some rows. Fill it in, or remove them."
            raise InvalidRequest(message, "analysis.order_by")
        return times

    def _n_validation_rows(self) -> int:
        """Refining makes many close choices, so it always gets the usual number."""
        refines = any(candidate.refine for candidate in self.setup.candidates())
        return FEWER_VALIDATION_ROWS if self.setup.has_slow_fits and not refines else ENOUGH_VALIDATION_ROWS

    def _testable_rows(self) -> Bools:
        if not self.setup.options.complete_test_rows:
            return np.ones(len(self.sample), dtype=bool)
        is_incomplete = np.asarray(self.design.is_missing.any(axis=0))
        if is_incomplete.all():
            raise InvalidRequest("No row is complete. Turn off complete_test_rows.", "analysis.complete_test_rows")
        if is_incomplete.any():
            self._note("incomplete-test-rows", f"{is_incomplete.sum():,} incomplete rows were never test rows.")
        return ~is_incomplete

    def _groups(self, workspace: Workspace) -> Ints:
        options = self.setup.options
        rows = self.sample.rows
        groups = np.arange(len(rows))
        if options.group_duplicates is not False:
            frame = workspace.binding.frame(rows) if self.setup.has_model else pd.DataFrame(self.columns)
            groups, notes = groups_of_duplicates(frame, self.observed, all_identical=bool(options.group_duplicates))
            self.notes += notes
        if options.group_by is not None:
            column = workspace.dataset.column(options.group_by).take(rows)
            groups = join_groups(groups, groups_of_values(column))
        return groups
