"""The options of `Compare`, and its stages."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from explain.core.case_method import DrawnRows
from explain.core.dimensions import Dimensions
from explain.core.forecast import Options, round_numbers_below
from explain.core.method import MIN_SUGGESTED_ROWS, Method, RowLimit
from explain.core.parts import Part, check_hours
from explain.core.plan import common_notes
from explain.core.scales import ScaledModelResult, ScaleOption, scale_name, scaled_outputs
from explain.core.stages import Stages, run_both, run_part
from explain.core.study import REFERENCE, Study
from explain.methods.compare.budget import Budget, black_box_costs, choose_budget
from explain.methods.compare.drivers import measure_drivers
from explain.methods.compare.feature_drift import feature_stabilities, is_beyond_noise, rare_level_notes
from explain.methods.compare.features import between_models, between_tables, driver_notes, gap_notes
from explain.methods.compare.plan import ComparePlan, plan_comparison, sides_of
from explain.methods.compare.predictions import (
    most_shifted_class,
    predict_sides,
    prediction_stability,
    row_changes,
    summarize,
)
from explain.methods.compare.psi import Stability
from explain.methods.compare.result import CompareResult
from explain.methods.compare.shift import mean_shift
from explain.methods.compare.sides import (
    Side,
    absent_role_notes,
    check_sides,
    output_position,
    scale_notes,
    share_a_link,
)
from explain.methods.shap.algorithms import count_predictions
from explain.methods.shap.gaps import Contrast, Gap, count_gap_predictions, share_out_gaps


class Compare(Method[CompareResult]):
    """Show what changed between two versions of a model, or between two periods of data.

    Give two models, of which the first is "before"; or one model and a reference table, which is "before". The result
    has the shift in the mean prediction, the population stability index (PSI) of the prediction, and the change in the
    features' shares of the SHAP values. Between two tables it also has each feature's PSI and its part of the shift.
    Between two models it says how far single predictions move, and how many decisions change.

    References
    ----------
    Lundberg and Lee (2017). A unified approach to interpreting model predictions. Advances in Neural Information
    Processing Systems, 30.

    Examples
    --------
    >>> from explain import Compare, Explainer, demo
    >>> last_year = demo.flats()
    >>> this_year = last_year.assign(area=last_year["area"] + 10)
    >>> result = Explainer(demo.models()["linear"], this_year, reference=last_year).run(Compare())
    >>> round(result.prediction_shift, -1)
    130.0
    >>> area = result.features[0]
    >>> area.feature, round(area.contribution, -1), area.psi > 0.25
    ('area', 130.0, True)
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "compare"}]})

    method: Literal["compare"] = "compare"
    n_rows: RowLimit = 100_000
    n_bins: Annotated[int, Field(ge=2, le=100)] = 10
    """For PSI, how many bins divide a number or a date. They end at its quantiles before."""
    scale: ScaleOption = "link"
    n_explained: DrawnRows = "auto"
    """On how many rows of each side the features' shares rest; null for all. `auto` is up to 5,000, and fewer for a
    slow model."""
    n_background: DrawnRows = "auto"
    """With how many rows from before each of those is compared; null for all. `auto` is all where that is cheap, as for
    boosters and linear models, and otherwise a sample."""
    n_pairs: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    """Where contributions are estimated, from how many pairs of rows. By default it follows from the model's speed."""

    uses_reference = True
    has_several_long_stages = True
    gated_field = "driver_change"
    n_models_in_example = 2

    def check(self, study: Study) -> None:
        check_sides(study)
        super().check(study)

    def n_predictions(self, dimensions: Dimensions) -> float:
        n_features = len(dimensions.features)
        sizes, budget = self._likely_work(dimensions.study, dimensions.n_rows, n_features)
        n_cases = sum(min(budget.n_cases, size) for size in sizes)
        n_background = min(budget.n_background or sizes[0], sizes[0])
        count: float = sum(sizes) + n_cases * n_background * max(count_predictions(n_features, 1), 1)
        if REFERENCE in dimensions.study.tables:
            count += sum(sizes) + count_gap_predictions(n_features, 1, self.n_pairs)
        return count

    def smaller_options(self, study: Study) -> list[Options]:
        """Fewer explained rows, which take most of the time; and then fewer rows in all."""
        _, budget = self._likely_work(study, study.dataset.n_rows, len(study.features))
        smaller: list[Options] = [{"n_explained": n} for n in round_numbers_below(budget.n_cases, MIN_SUGGESTED_ROWS)]
        fewest = smaller[-1] if smaller else {}
        return smaller + [{**fewest, **options} for options in super().smaller_options(study)]

    def _likely_work(self, study: Study, n_dataset_rows: int, n_features: int) -> tuple[list[int], Budget]:
        """The rows of each table that one model predicts, and the budget of a model without an engine."""
        reference = study.tables.get(REFERENCE)
        whole = [n_dataset_rows] if reference is None else [reference.n_rows, n_dataset_rows]
        sizes = [min(n_rows, self.n_rows or n_rows) for n_rows in whole]
        costs = [black_box_costs(n_features, whole[0])]
        return sizes, choose_budget(costs, max(sizes), self.n_explained, self.n_background)

    def stages(self, study: Study) -> Stages[CompareResult]:
        on_link = self.scale == "link" and share_a_link(study.models) and study.models[0].link != "identity"
        plans = yield from self.plan_models(study, partial(plan_comparison, self.n_rows, self.seed, on_link))
        sides = sides_of(plans)
        are_tables = sides[0].is_reference
        n_rows = max(len(side.sample) for side in sides)
        budget = choose_budget([plan.details.costs for plan in plans], n_rows, self.n_explained, self.n_background)
        check_hours(2 * budget.n_cases * budget.case_cost, "Reduce n_explained or n_background.", "analysis")

        output, n_candidates = yield from _choose_output(study, plans, sides, on_link)
        (before, after), drivers = yield from run_both(
            predict_sides(sides, plans, output, on_link=on_link, with_classes=not are_tables),
            measure_drivers(sides, plans, study.features, budget, on_link, self.seed),
        )
        measure_stability = partial(prediction_stability, before.responses, after.responses, sides, self.n_bins)
        # It needs no model, but without one a worker that is short of memory would drop the binding.
        stability = yield from run_part(Part(sides[1].model, measure_stability))
        shift = mean_shift(before.scaled, after.scaled, sides)
        notes = common_notes(plans[0].sample, plans) + scale_notes(study, self.scale == "link")

        if are_tables:
            stabilities, gap = yield from self._table_changes(plans[0], sides, output, on_link)
            # The same up to rounding, but this is what the contributions add up to.
            shift = replace(shift, value=gap.total)
            features = between_tables(study.features, drivers, stabilities, gap)
            notes += plans[0].details.reference_notes + absent_role_notes(study)
            notes += rare_level_notes(study.features, stabilities) + gap_notes(gap)
        else:
            features = between_models(study.features, drivers)

        outputs = plans[0].outputs
        scale = scale_name(study.models[0], on_link)
        return CompareResult(
            n_rows=len(plans[0].sample),
            notes=notes + driver_notes(drivers, budget, n_rows),
            provenance=self.provenance(study),
            compared="tables" if are_tables else "models",
            output=output,
            scale=scale,
            before=summarize(sides[0], before, outputs.names, drivers.n_explained[0]),
            after=summarize(sides[1], after, outputs.names, drivers.n_explained[1]),
            prediction_shift=shift.value,
            prediction_shift_interval=shift.interval(n_candidates),
            response_shift_interval=mean_shift(before.responses, after.responses, sides).interval(n_candidates),
            offset_contribution=gap.offset if are_tables and study.roles.offset else None,
            rest=gap.rest if are_tables else 0,
            prediction_psi=stability.psi,
            prediction_psi_is_beyond_noise=is_beyond_noise(stability.p_value, n_candidates),
            prediction_bins=stability.bins or [],
            row_changes=None if are_tables else row_changes(before, after, plans[0].sample.shares, outputs.names),
            driver_change=drivers.change,
            driver_change_noise=drivers.noise,
            features=features,
            response_scale=outputs.scale,
            models=[ScaledModelResult(name=plan.name, engine=plan.engine, scale=scale) for plan in plans],
        )

    def _table_changes(
        self, plan: ComparePlan, sides: tuple[Side, Side], output: str, on_link: bool
    ) -> Stages[tuple[list[Stability], Gap]]:
        """Each feature's stability, and the shift shared out among the features."""
        before, after = sides
        contrast = Contrast(before.sample, [after.sample], is_base_in_reference=True)
        stabilities, [[gap]] = yield from run_both(
            feature_stabilities(before, after, len(plan.features), self.n_bins),
            share_out_gaps(plan.index, output_position(output, plan), [contrast], self.seed, on_link, self.n_pairs),
        )
        return stabilities, gap


def _choose_output(
    study: Study, plans: list[ComparePlan], sides: tuple[Side, Side], on_link: bool
) -> Stages[tuple[str, int]]:
    """The output that the shift speaks of, and among how many it was chosen by its shift."""
    outputs = scaled_outputs(plans[0].outputs, study.models[0], on_link)
    if outputs.positive is not None:
        return outputs.names[outputs.positive], 1
    if outputs.classes is None or outputs.has_expected_rank:
        return outputs.names[-1], 1
    most_shifted = yield from most_shifted_class(sides, plans)
    return most_shifted, len(outputs.classes)
