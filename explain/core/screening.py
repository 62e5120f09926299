"""Choosing the features that matter most, where a result on all of them would be too large to compute or read.

With `f` the prediction, and the mean taken over pairs of rows:

    total effect of j = mean of (f(row with the other row's value of j) - f(row))², summed over the outputs

Up to a factor, this is Jansen's estimate of Sobol's total index. It counts a feature's interactions too, so it finds
one that has no effect on average. It needs no target.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from explain.core.dimensions import Dimensions
from explain.core.grids import vary_each
from explain.core.method import FeatureMethod, Result_co, no_details
from explain.core.parts import Part, divide
from explain.core.plan import ModelPlan
from explain.core.sampling import Sample, generator
from explain.core.scales import on_scale
from explain.core.stages import Stages, run_batches
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.engines.base import Swap
from explain.values import Floats, Note
from explain.wording import percent

N_DONORS = 2
# As many rows are used as fit in about this many nanoseconds, within these limits.
USUAL_COST = 2e9
MIN_ROWS = 200
MAX_ROWS = 2000
# Roughly, the nanoseconds that it takes to add one output of one prediction to the sums.
SUMMING_COST = 15
MIN_PART_FEATURES = 50


@dataclass(frozen=True)
class FeatureLimit:
    """How many features a method covers if the request names none."""

    max_features: int
    max_series: int
    """The most features times outputs, over all models. A classifier has an output for each class."""

    def count(self, study: Study, named: Sequence[str] | None) -> int:
        """How many features are covered. `named` are the request's."""
        if named:
            return len(named)
        n_outputs = sum(len(model.outputs) for model in study.models)
        # Two features are the fewest that can interact.
        return min(len(study.features), self.max_features, max(2, self.max_series // n_outputs))

    def expected(self, dimensions: Dimensions, named: Sequence[str] | None) -> list[str]:
        """Stand-ins for the features that will be covered, for counting predictions."""
        return dimensions.features_among(named, self.count(dimensions.study, named))

    def n_screening_predictions(self, dimensions: Dimensions, named: Sequence[str] | None, n_rows: int) -> float:
        """About how many predictions it takes to choose the features."""
        if named or self.count(dimensions.study, named) == len(dimensions.study.features):
            return 0
        n_changes = sum(dimensions.n_distinct([feature], N_DONORS + 1) - 1 for feature in dimensions.features)
        return min(n_rows, MIN_ROWS) * n_changes


USUAL_LIMIT = FeatureLimit(max_features=500, max_series=3000)


def choose_features(
    method: FeatureMethod[Result_co],
    study: Study,
    limit: FeatureLimit = USUAL_LIMIT,
    *,
    on_link: bool = False,
    required: Collection[str] = (),
) -> Stages[tuple[list[str] | None, list[Note]]]:
    """The features to cover, or None for all; and a note if any are left out. Those that are `required` never are."""
    features = study.features
    count = limit.count(study, method.features)
    if method.features or count == len(features):
        return method.features, []

    plans = yield from method.plan_models(study, no_details)
    answers = yield from run_batches([_parts(plan, method.seed, on_link) for plan in plans])
    shares = dict.fromkeys(features, 0.0)
    for plan, blocks in zip(plans, answers, strict=True):
        effects = np.concatenate(blocks)
        # Each model has an equal say, whatever the units of its predictions.
        for feature, share in zip(plan.features, effects / (effects.sum() or 1), strict=True):
            shares[feature] += share

    kept = {*sorted(features, key=lambda feature: -shares[feature])[:count], *required}
    return [feature for feature in features if feature in kept], [_left_out_note(shares, kept)]


def taken_features(workspace: Workspace, features: Sequence[str] | None) -> list[str]:
    """Those of the features that the model takes, in the order given. None stands for all that it takes."""
    taken = set(workspace.binding.features)
    return [feature for feature in features or workspace.binding.features if feature in taken]


def _left_out_note(shares: dict[str, float], kept: set[str]) -> Note:
    left_out = [share for feature, share in shares.items() if feature not in kept]
    share_left_out = sum(left_out) / (sum(shares.values()) or 1)
    message = (
        f"Only the {len(kept):,} of {len(shares):,} features that move the predictions most are covered. In a sample "
        f"of rows, the others made {percent(share_left_out)} of the squared changes from shuffling each feature. "
        "Name any in features to cover them."
    )
    return Note(code="features-left-out", message=message)


def _parts(plan: ModelPlan[None], seed: int, on_link: bool) -> list[Part[Floats]]:
    """One part for each block of features. All use the same rows."""
    row_cost = N_DONORS * (plan.cost + SUMMING_COST * len(plan.outputs.names))
    n_rows = int(np.clip(USUAL_COST / (row_cost * len(plan.features)), MIN_ROWS, MAX_ROWS))
    shuffled = plan.sample[generator(seed, "screening").permutation(len(plan.sample))[:n_rows]]
    blocks = divide(len(plan.features), row_cost * len(shuffled), MIN_PART_FEATURES)
    return [Part(plan.index, partial(_total_effects, plan.features[block], shuffled, on_link)) for block in blocks]


def _total_effects(features: list[str], shuffled: Sample, on_link: bool, workspace: Workspace) -> Floats:
    """`[feature]`. The rows are in random order, so each takes the values of those that follow it."""
    workspace = workspace.at_zero_offset
    engine, _ = on_scale(workspace, on_link)
    cases = workspace.bound.rows(shuffled.rows)
    donors = (np.arange(len(cases))[:, None] + np.arange(1, N_DONORS + 1)) % len(cases)
    pair_weights = shuffled.shares[:, None] * shuffled.shares[donors]
    predictions = engine.link.respond(engine.margins(cases))[:, None]

    swaps = [Swap(workspace.bound.columns([feature]), donors) for feature in features]
    effects = []
    for margins in vary_each(engine, cases, cases, swaps):
        squared_changes = np.square(engine.link.respond(margins) - predictions).sum(axis=2)
        effects.append(np.vdot(pair_weights, squared_changes))
    return np.array(effects)
