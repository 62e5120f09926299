"""The options of `Interactions`, and its stages. `stats.h_statistic` has the formula."""

from math import comb
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from explain.core.correlation import correlation_notes
from explain.core.dimensions import Dimensions
from explain.core.h_statistic import ModelStatistics, count_predictions, h_statistics
from explain.core.method import FeatureMethod, RowLimit, no_details
from explain.core.plan import ModelPlan, common_notes
from explain.core.scales import ScaleOption, scale_name, scaled_outputs
from explain.core.screening import USUAL_LIMIT, choose_features
from explain.core.stages import Stages
from explain.core.study import Study
from explain.methods.interactions.result import InteractionsResult, ModelInteractions, Overall, Pair
from explain.models.info import ModelInfo


class Interactions(FeatureMethod[InteractionsResult]):
    """Measure how much each feature's effect depends on other features, and on which (Friedman's H²).

    For a feature, H² is the share of the predictions' variance that is left after subtracting the partial dependence on
    that feature and the partial dependence on all the others. For a pair, it is the share of the variance of their
    joint partial dependence that their separate ones leave. It is 0 where effects simply add up.

    References
    ----------
    Friedman and Popescu (2008). Predictive learning via rule ensembles. The Annals of Applied Statistics, 2(3).

    Examples
    --------
    >>> from explain import Explainer, Interactions, demo
    >>> def rent(flats):
    ...     return 12 * flats["area"] + 60 * flats["floor"] * flats["elevator"]
    >>> flats = demo.flats(200)[["area", "floor", "elevator"]]
    >>> model = Explainer(rent, flats).run(Interactions()).models[0]
    >>> sorted((row.feature, round(row.h2["prediction"], 2)) for row in model.overall)
    [('area', 0.0), ('elevator', 0.07), ('floor', 0.07)]
    >>> model.pairs[0].features
    ('floor', 'elevator')
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "interactions", "n_top": 4}]})

    method: Literal["interactions"] = "interactions"
    n_rows: RowLimit = 500
    n_top: Annotated[int, Field(ge=0, le=100)] = 5
    """Pairs are measured among this many features: those that interact most with all the others."""
    scale: ScaleOption = "link"

    breaks_correlations = True
    has_several_long_stages = True

    def check(self, study: Study) -> None:
        super().check(study)
        n_features = USUAL_LIMIT.count(study, self.features)
        n_pairs = comb(min(n_features, self.n_top), 2)
        # Each row is predicted with the values of every other row.
        n_rows = min(study.dataset.n_rows, self.n_rows or study.dataset.n_rows)
        self.check_size(study, n_rows * (n_features + n_pairs), "n_rows or n_top")

    def n_predictions(self, dimensions: Dimensions) -> float:
        n_rows = dimensions.rows_up_to(self.n_rows)
        features = USUAL_LIMIT.expected(dimensions, self.features)
        n_screening = USUAL_LIMIT.n_screening_predictions(dimensions, self.features, n_rows)
        return n_screening + count_predictions(dimensions, features, n_rows, self.n_top)

    def stages(self, study: Study) -> Stages[InteractionsResult]:
        on_link = self.scale == "link"
        chosen, left_out_notes = yield from choose_features(self, study, on_link=on_link)
        features = chosen or study.features
        plans = yield from self.plan_models(study, no_details)
        sample = plans[0].sample

        statistics = yield from h_statistics(plans, features, sample, n_top=self.n_top, on_link=on_link)

        notes = common_notes(sample, plans) + left_out_notes
        notes += correlation_notes(plans, ([feature] for feature in features))
        return InteractionsResult(
            n_rows=len(sample),
            notes=notes,
            provenance=self.provenance(study),
            models=[_model_result(plan, study.models[plan.index], statistics[plan.index], on_link) for plan in plans],
        )


def _model_result(
    plan: ModelPlan[None], model: ModelInfo, statistics: ModelStatistics, on_link: bool
) -> ModelInteractions:
    by_name = scaled_outputs(plan.outputs, model, on_link).by_name
    overall = [
        Overall(feature=statistic.features[0], h2=by_name(statistic.h2), strength=by_name(statistic.strength))
        for statistic in statistics.overall
    ]
    pairs = []
    for statistic in statistics.pairs:
        first, second = statistic.features
        pairs.append(Pair(features=(first, second), h2=by_name(statistic.h2), strength=by_name(statistic.strength)))
    return ModelInteractions(
        name=plan.name,
        engine=plan.engine,
        scale=scale_name(model, on_link),
        overall=overall,
        pairs=pairs,
        link_is_unknown=on_link and model.link_source == "unknown",
    )
