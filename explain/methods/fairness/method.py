"""The options of `Fairness`, and its stages."""

from functools import partial
from math import prod
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field

from explain.core.dimensions import Dimensions
from explain.core.forecast import Options, round_numbers_below
from explain.core.method import Method, RowLimit, check_scored_target, no_details
from explain.core.parts import Part, divide
from explain.core.plan import ModelPlan, common_notes
from explain.core.predictions import MIN_PART_ROWS, PREDICT_COST
from explain.core.references import ColumnName
from explain.core.scales import ScaleOption
from explain.core.stages import Stages, run_both, run_concurrently, run_part, run_parts
from explain.core.study import Study
from explain.core.subgroups import MAX_GROUPS, QUARTILES
from explain.core.threshold import Threshold, check_threshold
from explain.errors import InvalidRequest
from explain.methods.fairness.default_class import with_positive_class
from explain.methods.fairness.exposure import read_exposures, weighted_by
from explain.methods.fairness.group_metrics import measure_groups, select
from explain.methods.fairness.groupings import MAX_INTERSECTIONS, Grouping, make_groupings, small_group_notes
from explain.methods.fairness.model_result import Contributions, model_result
from explain.methods.fairness.result import FairnessResult, ModelFairness
from explain.methods.shap.gap_plan import MAX_PLAYERS, MIN_PAIRS, likely_n_pairs
from explain.methods.shap.gaps import count_gap_predictions, gaps_and_predictions
from explain.tables.info import ColumnInfo
from explain.values import Bools, Note

MAX_COLUMNS = 6


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str | int) else given


Columns = Annotated[
    list[ColumnName],
    Field(min_length=1, max_length=MAX_COLUMNS),
    BeforeValidator(_as_list, json_schema_input_type=list[str] | str),
]


class Fairness(Method[FairnessResult]):
    """Compare what each model does to groups of rows, and find the features that carry each difference.

    A classifier gets each group's selection rate and, with a target, its true and false positive rates and precision.
    A regressor gets the mean prediction and error. Each has an interval, as has its ratio to the largest group's. The
    gap in mean prediction to that group is shared out among the features by SHAP values, so a feature that stands in
    for the group shows. It measures differences, and does not say whether they are fair or lawful.

    References
    ----------
    Hardt, Price and Srebro (2016). Equality of opportunity in supervised learning. NeurIPS.

    Examples
    --------
    >>> from explain import Explainer, Fairness, demo
    >>> result = Explainer(demo.models()["linear"], demo.flats(), target="rent").run(Fairness(by="elevator"))
    >>> [group] = [group for group in result.models[0].groups if not group.is_largest]
    >>> round(sum(group.contributions.values()), 6) == round(group.gap, 6)
    True
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "fairness", "by": ["district"]}]})

    method: Literal["fairness"] = "fairness"
    n_rows: RowLimit = None
    by: Columns | None = None
    """The column that holds the groups, or several, which are also crossed. The models need not use them. Required."""
    threshold: Threshold = None
    scale: ScaleOption = "link"
    n_pairs: Annotated[int, Field(ge=MIN_PAIRS, le=10_000_000)] | None = None
    """Where exact contributions would take longer, how many pairs of rows are sampled for each gap. By default, as many
    as the model predicts quickly."""

    def check(self, study: Study) -> None:
        super().check(study)
        if self.by is None:
            raise InvalidRequest("fairness compares groups. Give by: the column that holds them.", "analysis.by")
        study.require_columns(self.by, "analysis.by")
        for column in self.by:
            if self.by.count(column) > 1:
                raise InvalidRequest(f"by names the column {column!r} twice. Name it once.", "analysis.by")
        check_threshold(self.threshold, study)
        if study.roles.target is not None:
            check_scored_target(study)

    def n_predictions(self, dimensions: Dimensions) -> float:
        counts = self._likely_gap_counts(dimensions.study)
        n_features = len(dimensions.features)
        n_differing = _n_differing_features(dimensions, self.by or [])
        mixed = sum(count_gap_predictions(n_features, n_gaps, self.n_pairs, n_differing) for n_gaps in counts)
        n_passes = 2 if any(model.classes for model in dimensions.study.models) else 1
        return n_passes * dimensions.rows_up_to(self.n_rows) + mixed

    def smaller_options(self, study: Study) -> list[Options]:
        """Fewer pairs, which cost no metric any precision; and then fewer rows too."""
        most_gaps = max(self._likely_gap_counts(study), default=1)
        n_pairs = self.n_pairs or likely_n_pairs(len(study.features), most_gaps)
        smaller: list[Options] = [{"n_pairs": count} for count in round_numbers_below(n_pairs, MIN_PAIRS)]
        fewest = smaller[-1] if smaller else {}
        return smaller + [{**fewest, **options} for options in super().smaller_options(study)]

    def _likely_gap_counts(self, study: Study) -> list[int]:
        """For each column, and then for the intersections."""
        counts = [_likely_n_groups(study.dataset.column(column)) for column in self.by or []]
        if len(counts) > 1:
            counts.append(min(prod(counts), MAX_INTERSECTIONS))
        return [count - 1 for count in counts]

    def stages(self, study: Study) -> Stages[FairnessResult]:
        assert self.by is not None
        study, class_notes = yield from with_positive_class(study)
        plans = yield from self.plan_models(study, no_details)
        sample = plans[0].sample
        # It needs no model, but without one a worker that is short of memory would drop the binding.
        groupings = yield from run_part(Part(0, partial(make_groupings, self.by, sample)))
        by_model = yield from run_concurrently({plan.index: self._of_model(study, plan, groupings) for plan in plans})

        notes = [*common_notes(sample, plans), *class_notes]
        notes += [note for grouping in groupings for note in grouping.notes]
        notes += small_group_notes(groupings)
        for _, model_notes in by_model.values():
            notes += [note for note in model_notes if note not in notes]
        return FairnessResult(
            n_rows=len(sample),
            notes=notes,
            provenance=self.provenance(study),
            by=self.by,
            threshold=self.threshold,
            models=[model for model, _ in by_model.values()],
        )

    def _of_model(
        self, study: Study, plan: ModelPlan[None], groupings: list[Grouping]
    ) -> Stages[tuple[ModelFairness, list[Note]]]:
        positive = plan.outputs.positive
        if plan.outputs.classes and positive is None:
            message = f"{plan.name!r} has no class {study.roles.positive_class!r}. Name one that all the models have."
            raise InvalidRequest(message, "positive_class")
        on_link = self.scale == "link"
        exposures = None
        if study.roles.offset is not None:
            exposures = yield from run_part(Part(plan.index, partial(read_exposures, plan.sample)))
        weighted = weighted_by(exposures, plan.sample)
        contrasts = [grouping.contrast(weighted) for grouping in groupings]
        sharing_out = gaps_and_predictions(plan.index, positive or 0, contrasts, self.seed, on_link, self.n_pairs)
        is_selected, (gaps, predictions) = yield from run_both(self._selections(plan), sharing_out)
        measure = partial(measure_groups, plan.sample, groupings, positive, predictions[plan.sample.rows], is_selected)
        measured = yield from run_part(Part(plan.index, measure))

        has_offset = study.roles.offset is not None and exposures is None
        contributions = Contributions(plan.features, groupings, gaps, has_offset)
        result = model_result(plan, study.models[plan.index], groupings, measured, gaps, contributions, on_link)
        return result, [*_target_notes(measured.n_unlabelled), *plan.named(contributions.notes())]

    def _selections(self, plan: ModelPlan[None]) -> Stages[Bools]:
        """Whether each row is put in the positive class. Empty for a regressor."""
        positive = plan.outputs.positive
        if positive is None:
            return np.zeros(0, dtype=bool)
        rows = plan.sample.rows
        blocks = divide(len(rows), PREDICT_COST, MIN_PART_ROWS)
        parts = [Part(plan.index, partial(select, rows[block], positive, self.threshold)) for block in blocks]
        return np.concatenate((yield from run_parts(parts)))


def _n_differing_features(dimensions: Dimensions, by: list[str]) -> float:
    """How many features are expected to differ between two rows of different groups."""
    if len(dimensions.features) > MAX_PLAYERS:
        return MAX_PLAYERS
    return sum(1 if name in by else dimensions.n_distinct([name], 2) - 1 for name in dimensions.features)


def _likely_n_groups(column: ColumnInfo) -> int:
    if column.levels and len(column.levels) <= MAX_GROUPS:
        return len(column.levels) + bool(column.n_missing)
    return MAX_GROUPS if column.type == "text" else len(QUARTILES)


def _target_notes(n_unlabelled: int) -> list[Note]:
    if not n_unlabelled:
        return []
    message = f"{n_unlabelled:,} rows without a target were left out of the metrics that need one, but not of the rest."
    return [Note(code="missing-target", message=message)]
