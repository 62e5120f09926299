"""The options of `Shap`, and its stages."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field

from explain.core.by_case import by_case, by_output_and_case
from explain.core.cases import Records, Rows, check_cases
from explain.core.dimensions import Dimensions
from explain.core.forecast import Options, round_numbers_below
from explain.core.method import MIN_SUGGESTED_ROWS, FeatureMethod
from explain.core.parts import Part, check_hours, divide
from explain.core.plan import ModelPlan, common_notes
from explain.core.sampling import Sample
from explain.core.scales import ScaleOption, scale_name, scaled_outputs
from explain.core.stages import Stages, run_batches
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.engines.offset import OFFSET
from explain.errors import InvalidRequest, LimitExceeded
from explain.methods.shap.algorithms import count_predictions
from explain.methods.shap.attributions import Attributions, CaseCost, ShapSettings, attribute, estimate_case_cost
from explain.methods.shap.background import background_notes, draw_background
from explain.methods.shap.permutations import PERMUTATIONS_PER_ROUND, count_rounds
from explain.methods.shap.result import MeanAbsolute, ModelShap, ShapResult
from explain.methods.shap.standard_errors import variance_from_cases
from explain.models.binding.row_index import INDEX
from explain.models.info import ModelInfo
from explain.values import Floats, Note
from explain.wording import number

MAX_VALUES = 10_000_000
MAX_BACKGROUND_CELLS = 50_000_000
MIN_PART_CASES = 4

USUAL_N_ROWS = 100
MIN_AUTO_N_ROWS = 10
# `auto` explains fewer rows if the result would hold more values than this, which is about 45 MB of JSON.
MAX_AUTO_VALUES = 1_000_000


@dataclass(frozen=True)
class ShapDetails:
    settings: ShapSettings
    n_usable_rows: int
    background_notes: list[Note]
    case_cost: CaseCost


class Shap(FeatureMethod[ShapResult]):
    """Split single predictions into a contribution from each feature (SHAP values).

    A case's contributions add up to its prediction minus the mean prediction over background rows. They are
    interventional Shapley values: a feature is left out by giving it the background rows' values. With the whole table
    as the background, they are exact for trees, linear models and any model with few features. Otherwise they are
    estimates, with standard errors.

    References
    ----------
    Lundberg and Lee (2017). A unified approach to interpreting model predictions. Advances in Neural Information
    Processing Systems, 30.

    Examples
    --------
    >>> from explain import Explainer, Shap, demo
    >>> explainer = Explainer(demo.models()["linear"], demo.flats())
    >>> shap = explainer.run(Shap(rows=[0], features=["area", "district"], n_background=None)).models[0]
    >>> shap.feature_values[0]
    [49, 'Harbour']
    >>> [round(value, -1) for value in shap.values["prediction"][0]]
    [-170.0, 120.0]
    >>> round(shap.base_value["prediction"], -1), round(shap.predictions["prediction"][0], -1)
    (930.0, 1010.0)
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "shap", "rows": [0, 1, 2]}]})

    method: Literal["shap"] = "shap"
    n_rows: Annotated[int, Field(ge=1)] | Literal["auto"] | None = "auto"  # type: ignore[assignment]
    """How many rows, drawn at random, are explained; null for every row. `auto` is 100, or fewer with very many
    features times classes."""
    rows: Rows | None = None
    """The positions of rows to explain, counted from 0, in place of `n_rows`."""
    records: Records | None = None
    """New cases to explain, in place of rows. Each gives a value for every feature."""
    n_background: Annotated[int, Field(ge=1)] | None = 100
    """How many rows, drawn at random, make the background with which cases are compared; null for every row."""
    n_permutations: Annotated[int, Field(ge=4, le=1_000_000)] = 800
    """Where values are estimated, how many permutations of the features are sampled. It is rounded up to a multiple of
    4 for each background row."""
    scale: ScaleOption = "link"

    def check(self, study: Study) -> None:
        super().check(study)
        check_cases(study, self.rows, self.records, "rows")
        if self.rows == []:
            raise InvalidRequest("rows is empty. Name some, or leave it out for a sample.", "analysis.rows")
        self._check_limits(study)

    def n_predictions(self, dimensions: Dimensions) -> float:
        n_cases = len(self.records or self.rows or []) or dimensions.rows_up_to(self._resolve_n_rows(dimensions.study))
        n_background = dimensions.rows_up_to(self.n_background)
        per_pair = count_predictions(len(dimensions.features), count_rounds(self.n_permutations, n_background))
        return n_cases * n_background * max(per_pair, 1)

    def smaller_options(self, study: Study) -> list[Options]:
        """Fewer cases, unless the request names them, and then a smaller background with fewer permutations."""
        smaller: list[Options] = []
        if not self.records and not self.rows:
            n_cases = min(self._resolve_n_rows(study) or study.dataset.n_rows, study.dataset.n_rows)
            smaller = [{"n_rows": n_rows} for n_rows in round_numbers_below(n_cases, 1)]
        fewest_cases = smaller[-1] if smaller else {}
        for n_background in round_numbers_below(self.n_background or study.dataset.n_rows, MIN_SUGGESTED_ROWS):
            n_permutations = min(self.n_permutations, PERMUTATIONS_PER_ROUND * n_background)
            smaller.append({**fewest_cases, "n_background": n_background, "n_permutations": n_permutations})
        return smaller

    def stages(self, study: Study) -> Stages[ShapResult]:
        return self.model_copy(update={"n_rows": self._resolve_n_rows(study)})._explain(study)

    def _resolve_n_rows(self, study: Study) -> int | None:
        if self.n_rows != "auto":
            return self.n_rows
        return max(MIN_AUTO_N_ROWS, min(MAX_AUTO_VALUES // _values_per_case(study), USUAL_N_ROWS))

    def _explain(self, study: Study) -> Stages[ShapResult]:
        plans = yield from self.plan_models(study, self._prepare)
        cases = self._cases(plans[0].sample)
        settings = plans[0].details.settings
        nanoseconds = len(cases) * sum(plan.details.case_cost.nanoseconds for plan in plans)
        check_hours(nanoseconds, "Reduce n_rows, n_background or n_permutations.", "analysis")

        blocks = yield from run_batches([self._parts(plan, settings, cases) for plan in plans])

        models = []
        notes = common_notes(cases, plans)
        notes += [note for note in plans[0].details.background_notes if note not in cases.notes]
        for plan in plans:
            attributions = Attributions.concatenate(blocks[plan.index])
            model = self._model_result(plan, study.models[plan.index], attributions, cases)
            models.append(model)
            if plan.details.case_cost.samples_permutations:
                notes.append(_sampling_note(plan, model))
        return ShapResult(
            n_rows=len(cases),
            notes=notes,
            provenance=self.provenance(study),
            n_background=len(settings.background),
            models=models,
        )

    def _check_limits(self, study: Study) -> None:
        n_all = study.dataset.n_rows
        n_features = len(study.features)
        named_cases = self.records or self.rows
        n_cases = len(named_cases) if named_cases else min(self._resolve_n_rows(study) or n_all, n_all)
        n_values = n_cases * _values_per_case(study)
        if n_values > MAX_VALUES:
            message = f"This needs {n_values:,} values, and the limit is {MAX_VALUES:,}. Explain fewer rows at a time."
            raise LimitExceeded(message, "analysis.n_rows")
        n_cells = min(self.n_background or n_all, n_all) * n_features
        if n_cells > MAX_BACKGROUND_CELLS:
            message = (
                f"The background would have {n_cells:,} cells, and the limit is {MAX_BACKGROUND_CELLS:,}. "
                "Reduce n_background."
            )
            raise LimitExceeded(message, "analysis.n_background")

    def _prepare(self, workspace: Workspace, sample: Sample) -> ShapDetails:
        all_rows = workspace.sample(None, self.seed)
        background = draw_background(all_rows, self.n_background, self.seed)
        settings = ShapSettings(
            background=background,
            on_link=self.scale == "link",
            n_rounds=count_rounds(self.n_permutations, len(background)),
            seed=self.seed,
        )
        notes = background_notes(all_rows, background)
        return ShapDetails(settings, len(all_rows), notes, estimate_case_cost(settings, workspace))

    def _cases(self, drawn: Sample) -> Sample:
        """The cases that the request names, or else the drawn rows. Named cases all have a weight of 1."""
        if self.records:
            return Sample(np.arange(len(self.records)), np.ones(len(self.records)))
        if self.rows:
            return Sample(np.array(self.rows), np.ones(len(self.rows)))
        return drawn

    def _dataset_rows(self, cases: Sample) -> list[int]:
        """The cases' rows in the dataset. Records have none."""
        return [] if self.records else cases.rows.tolist()

    def _parts(self, plan: ModelPlan[ShapDetails], settings: ShapSettings, cases: Sample) -> list[Part[Attributions]]:
        """One part for each block of cases."""
        shares = cases.shares
        parts = []
        for block in divide(len(cases), plan.details.case_cost.nanoseconds, MIN_PART_CASES):
            records = self.records[block] if self.records else None
            rows = self._dataset_rows(cases[block])
            parts.append(Part(plan.index, partial(attribute, settings, rows, records, shares[block])))
        return parts

    def _model_result(
        self, plan: ModelPlan[ShapDetails], model: ModelInfo, attributions: Attributions, cases: Sample
    ) -> ModelShap:
        on_link = plan.details.settings.on_link
        outputs = scaled_outputs(plan.outputs, model, on_link)
        features = plan.features_among(self.features or plan.features)
        listed = [plan.features.index(feature) for feature in features]
        values = attributions.values[:, listed]
        unlisted_values = np.delete(attributions.values, listed, axis=1)

        mean_absolute = np.tensordot(cases.shares, np.abs(values), axes=1)
        # Summed over the model's own outputs, which leaves out an expected rank.
        totals = mean_absolute[:, : len(model.outputs)].sum(axis=1)
        errors = self._errors_of_mean_absolute(plan, attributions, cases)[listed]
        importances = [
            MeanAbsolute(
                feature=features[index],
                mean_absolute=outputs.by_name(mean_absolute[index]),
                standard_error=outputs.by_name(errors[index]),
            )
            for index in np.argsort(-totals, kind="stable")
        ]
        by_output = partial(by_output_and_case, outputs.names)
        fixed_terms = {name: by_output(term) for name, term in attributions.fixed_terms.items()}
        return ModelShap(
            name=plan.name,
            engine=plan.engine,
            scale=scale_name(model, on_link),
            link=model.link if on_link and model.link != "identity" else None,
            exact=not (plan.details.settings.background.is_sampled or plan.details.case_cost.samples_permutations),
            rows=by_case(self._dataset_rows(cases)),
            features=features,
            feature_values=by_case([[case[index] for index in listed] for case in attributions.feature_values]),
            base_value=outputs.by_name(attributions.base_value),
            values=by_output(values),
            standard_errors=by_output(attributions.standard_errors[:, listed]),
            rest=by_output(unlisted_values.sum(axis=1)),
            offsets=fixed_terms.get(OFFSET),
            index_values=fixed_terms.get(INDEX),
            predictions=by_output(attributions.predictions),
            responses=by_output_and_case(plan.outputs.names, attributions.responses),
            importances=importances,
        )

    def _errors_of_mean_absolute(
        self, plan: ModelPlan[ShapDetails], attributions: Attributions, cases: Sample
    ) -> Floats:
        """`[feature, output]`. Named cases stand for themselves, and drawn ones for the whole table."""
        chance = 1 if self.records or self.rows else len(cases) / plan.details.n_usable_rows
        from_cases = variance_from_cases(np.abs(attributions.values), cases.shares, chance)
        from_background = np.square(attributions.size_deviations).sum(axis=0)
        # All cases get the same permutations, so at worst their errors do not cancel at all.
        from_permutations = np.tensordot(cases.shares, attributions.permutation_errors, axes=1) ** 2
        errors: Floats = np.sqrt(from_cases + from_background + from_permutations)
        return errors


def _values_per_case(study: Study) -> int:
    return len(study.features) * sum(len(model.outputs) for model in study.models)


def _sampling_note(plan: ModelPlan[ShapDetails], model: ModelShap) -> Note:
    largest = max(max(case, default=0) for errors in model.standard_errors.values() for case in errors)
    options = "n_background and n_permutations" if plan.details.settings.background.is_sampled else "n_permutations"
    message = (
        f"Permutations of the features were sampled. The values have standard errors of up to {number(largest, 2)}. "
        f"Raise {options} to reduce those."
    )
    return plan.note("shap-sampled", message)
