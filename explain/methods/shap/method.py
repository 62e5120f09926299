"""The options of `Shap`, and its stages."""

from functools import partial
from typing import Literal

from pydantic import ConfigDict

from explain.core.case_data import new_level_notes
from explain.core.cases import check_records
from explain.core.feature_groups import ungrouped
from explain.core.method import FeatureMethod
from explain.core.stages import Stages
from explain.core.study import Study
from explain.errors import InvalidRequest, LimitExceeded
from explain.methods.shap.base import ShapleyMethod, ShapPlan, leading_notes, permutation_notes, values_per_case
from explain.methods.shap.blocks import explain_block, model_result
from explain.methods.shap.result import ShapResult

MAX_VALUES = 50_000_000


class Shap(ShapleyMethod[ShapResult], FeatureMethod[ShapResult]):
    """Split single predictions into a contribution from each feature (SHAP values).

    A case's contributions add up to its prediction minus the mean prediction over background rows. They are
    interventional Shapley values: a feature is left out by giving it the background rows' values. For boosters, shallow
    forests and linear models, the background is the whole table and the values are exact. Otherwise they are estimates,
    with standard errors.

    References
    ----------
    Lundberg and Lee (2017). A unified approach to interpreting model predictions. Advances in Neural Information
    Processing Systems, 30.

    Examples
    --------
    >>> from explain import Explainer, Shap, demo
    >>> explainer = Explainer(demo.models()["linear"], demo.flats())
    >>> shap = explainer.run(Shap(rows=[0], features=["area", "district"])).models[0]
    >>> shap.feature_values[0]
    [49, 'Harbour']
    >>> [round(value, -1) for value in shap.values["prediction"][0]]
    [-170.0, 120.0]
    >>> round(shap.base_value["prediction"], -1), round(shap.predictions["prediction"][0], -1)
    (930.0, 1010.0)
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "shap", "rows": [0, 1, 2]}]})

    method: Literal["shap"] = "shap"

    def check(self, study: Study) -> None:
        super().check(study)
        check_records(study, self.records)
        alone = ungrouped(self.features or [], self.groups)
        for feature in self.features or []:
            if feature not in alone:
                message = f"{feature!r} is in a group, so it has no value of its own. Leave it out of features."
                raise InvalidRequest(message, "analysis.features")
        n_values = self._n_cases(study) * values_per_case(study)
        if n_values > MAX_VALUES:
            message = f"This needs {n_values:,} values, and the limit is {MAX_VALUES:,}. Explain fewer rows at a time."
            raise LimitExceeded(message, "analysis.n_rows")

    def stages(self, study: Study) -> Stages[ShapResult]:
        return self._with_n_rows(study)._explain(study)

    def _explain(self, study: Study) -> Stages[ShapResult]:
        plans = yield from self._plans(study)
        by_model = yield from self._blocks(plans, lambda _: partial(explain_block, self._settings))
        models = []
        notes = leading_notes(plans)
        for plan, info, blocks in zip(plans, study.models, by_model, strict=True):
            models.append(model_result(plan, info, blocks, self._listed(plan), self.scale == "link", not self._n_named))
            notes += plan.named(new_level_notes(level for block in blocks for level in block.new_levels))
            errors = [block.found.errors.total.max() for block in blocks if block.found.errors]
            notes += permutation_notes(plan, max(errors, default=0))
        return ShapResult(
            n_rows=len(plans[0].sample),
            notes=notes,
            provenance=self.provenance(study),
            n_background=min(plan.details.n_background for plan in plans),
            models=models,
        )

    def _listed(self, plan: ShapPlan) -> list[str]:
        players = plan.details.players
        return [*plan.features_among(self.features), *players.groups] if self.features else players.names
