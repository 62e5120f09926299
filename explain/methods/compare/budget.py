"""How many rows are explained for the features' shares, and against what background. Slow models get fewer of both."""

from dataclasses import dataclass
from typing import Literal

from explain.methods.shap.algorithms import CELL_COST, MIXED_ROW_COST, count_predictions
from explain.methods.shap.gap_plan import BLACK_BOX_COST
from explain.methods.shap.prepared import USUAL_N_BACKGROUND

Count = int | Literal["auto"] | None

# `auto` explains as many rows of each side as take about `USUAL_COST` nanoseconds, up to `MAX_CASES`.
USUAL_COST = 0.4e9
MAX_CASES = 5000
# Fewer rows than this give noisy shares, so they may take up to `LONGEST_COST`.
ENOUGH_CASES = 1000
LONGEST_COST = 3e9
MIN_CASES = 32
# The sizes of a sampled background.
MAX_BACKGROUND = 100
USUAL_BACKGROUND = 8
MIN_BACKGROUND = 2


@dataclass(frozen=True)
class ShapCosts:
    """Roughly, nanoseconds."""

    pair: float
    """For one case and one background row."""
    whole_table: float | None
    """For one case against the whole table. None if SHAP would not take that by default."""
    n_table: int
    """How many rows the whole table has."""


@dataclass(frozen=True)
class Budget:
    n_cases: int
    """At most how many rows of each side are explained."""
    n_background: int | None
    """How many rows each group of cases is compared with; None for the whole table."""
    case_cost: float


def black_box_costs(n_features: int, n_table: int) -> ShapCosts:
    """Those of a model that can only be asked to predict."""
    pair = count_predictions(n_features, 1) * (BLACK_BOX_COST + MIXED_ROW_COST + CELL_COST * n_features)
    return ShapCosts(pair, pair * n_table if n_table <= USUAL_N_BACKGROUND else None, n_table)


def choose_budget(costs: list[ShapCosts], n_rows: int, n_explained: Count, n_background: Count) -> Budget:
    """One for both sides, so that their errors cancel. `n_rows` are those of the larger side."""
    n_table = costs[0].n_table
    pair_cost = max(max(cost.pair for cost in costs), 1)
    whole_cost = max(cost.whole_table or pair_cost * n_table for cost in costs)
    if n_background == "auto":
        n_wanted = min(n_rows, ENOUGH_CASES)
        has_whole = all(cost.whole_table is not None for cost in costs)
        is_whole_cheap = has_whole and whole_cost * n_wanted <= LONGEST_COST
        n_background = None if is_whole_cheap else _background_size(pair_cost, n_wanted)
    case_cost = whole_cost if n_background is None else pair_cost * min(n_background, n_table)
    if n_explained == "auto":
        n_affordable = max(USUAL_COST / case_cost, min(ENOUGH_CASES, LONGEST_COST / case_cost))
        n_explained = int(min(max(n_affordable, MIN_CASES), MAX_CASES))
    return Budget(min(n_explained or n_rows, n_rows), n_background, case_cost)


def _background_size(pair_cost: float, n_cases: int) -> int:
    if pair_cost * USUAL_BACKGROUND * MIN_CASES > LONGEST_COST:
        return MIN_BACKGROUND
    return int(min(max(USUAL_COST / (pair_cost * n_cases), USUAL_BACKGROUND), MAX_BACKGROUND))
