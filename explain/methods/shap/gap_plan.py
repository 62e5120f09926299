"""Whether a gap's contributions are exact or sampled, and from how many pairs of rows."""

from dataclasses import dataclass

import numpy as np

from explain.core.parts import check_hours
from explain.core.workspace import Workspace
from explain.methods.shap.algorithms import CELL_COST, MIXED_ROW_COST
from explain.methods.shap.gap_rows import Output, output_model

# Roughly, the nanoseconds that a contrast takes by default: so many for each gap, within these limits.
COST_PER_GAP = 0.1e9
MIN_COST = 0.3e9
MAX_COST = 2e9
# Exact values are worth more time than a sample, which gets only this share of it.
SAMPLING_SHARE = 0.4
MIN_PAIRS = 128
MAX_AUTO_PAIRS = 20_000
# Pairs tell at most so many features apart.
MAX_PLAYERS = 50
# Roughly, the nanoseconds for one row of a model that has no engine of its own.
BLACK_BOX_COST = 2000


@dataclass(frozen=True)
class GapPlan:
    """What the first stage learns of the model. Costs are roughly in nanoseconds."""

    model: int
    output: Output
    n_features: int
    players: list[int]
    """The positions of the features that have encoded columns."""
    row_cells: int
    prediction_cost: float
    exact_costs: list[float]
    """For each contrast; infinite where there is no exact algorithm."""

    @property
    def pair_cost(self) -> float:
        return _predictions_per_pair(len(self.players)) * self.prediction_cost


def count_gap_predictions(
    n_features: int, n_gaps: int, n_pairs: int | None = None, n_differing: float | None = None
) -> float:
    """About how many mixed rows one contrast has a model without an engine predict.

    Only features that differ within a pair take predictions. `n_differing` is their mean number; by default, all.
    """
    per_pair = _predictions_per_pair(n_features if n_differing is None else n_differing)
    return n_gaps * per_pair * (n_pairs or likely_n_pairs(n_features, n_gaps))


def likely_n_pairs(n_features: int, n_gaps: int) -> int:
    """The default for each gap of a contrast, for a model without an engine."""
    pair_cost = _predictions_per_pair(n_features) * _prediction_cost(BLACK_BOX_COST, n_features)
    return _usual_n_pairs(pair_cost, n_gaps)


def _predictions_per_pair(n_features: float) -> float:
    return 2 * (min(n_features, MAX_PLAYERS) + 1)


def _prediction_cost(engine_cost: float, n_columns: int) -> float:
    return engine_cost + MIXED_ROW_COST + CELL_COST * n_columns


def _usual_cost(n_gaps: int) -> float:
    return min(max(COST_PER_GAP * n_gaps, MIN_COST), MAX_COST)


def _usual_n_pairs(pair_cost: float, n_gaps: int) -> int:
    affordable = int(SAMPLING_SHARE * _usual_cost(n_gaps) / (pair_cost * max(n_gaps, 1)))
    return min(max(affordable, MIN_PAIRS), MAX_AUTO_PAIRS)


def plan_gaps(model: int, output: Output, sizes: list[tuple[int, int]], workspace: Workspace) -> GapPlan:
    """`sizes` has the number of rows in each contrast's base, and in its other sets."""
    explained = output_model(output, workspace)
    engine = explained.engine
    exact_costs = []
    for n_base_rows, n_other_rows in sizes:
        summary = explained.empty_summary(n_base_rows)
        cost = summary.row_cost * n_base_rows + summary.case_cost * n_other_rows if summary else np.inf
        exact_costs.append(0.0 if summary and engine.is_additive else cost)
    return GapPlan(
        model=model,
        output=output,
        n_features=explained.n_features,
        players=list(explained.columns),
        row_cells=max(explained.n_columns, engine.n_margins),
        prediction_cost=_prediction_cost(engine.margins_cost(), explained.n_columns),
        exact_costs=exact_costs,
    )


def count_pairs(plan: GapPlan, exact_cost: float, n_gaps: int, asked: int | None) -> int | None:
    """For each gap of a contrast. None if exact values take no longer."""
    count = asked or _usual_n_pairs(plan.pair_cost, n_gaps)
    sampled_cost = count * n_gaps * plan.pair_cost
    check_hours(min(exact_cost, sampled_cost), "Reduce n_pairs.", "analysis")
    return None if exact_cost <= max(sampled_cost, _usual_cost(n_gaps)) else count
