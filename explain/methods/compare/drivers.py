"""What a model relies on: each feature's share of the mean absolute SHAP values, and how the shares changed.

    driver change = half the sum, over the features, of |share after - share before|

Both sides have the same background, which comes from the table before. The explained rows are dealt into random
groups. A sampled background is drawn anew for each group, so its errors average out. How the groups differ shows how
much of the driver change is noise.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from explain.core.parts import Part
from explain.core.plan import ModelPlan
from explain.core.sampling import generator
from explain.core.stages import Stages, run_batches
from explain.core.workspace import Workspace
from explain.methods.compare.budget import MIN_BACKGROUND, Budget, Count, ShapCosts
from explain.methods.compare.sides import Side
from explain.methods.shap.permutations import PERMUTATIONS_PER_ROUND
from explain.methods.shap.prepared import PreparedShap, ShapSettings
from explain.stats.intervals import Z_95, t_quantiles
from explain.values import Floats

N_GROUPS = 16
N_NOISE_DRAWS = 1000
# At most about so many SHAP values are held at once.
MAX_VALUES = 1_000_000
# SHAP values below this share of the predictions' size are rounding errors.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Drivers:
    shares: Floats
    """`[side, feature]`. A side's shares are all 0 if its predictions never vary."""
    noise: float | None
    n_explained: list[int]

    @property
    def change(self) -> float:
        before, after = self.shares
        if before.any() != after.any():
            return 1.0  # One side relies on nothing, so it has no driver in common with the other.
        return min(float(np.abs(after - before).sum() / 2), 1.0)


def shap_costs(on_link: bool, workspace: Workspace) -> ShapCosts:
    by_default = PreparedShap(_settings("auto", on_link, 0), _against_before(workspace)).details
    sampled = PreparedShap(_settings(MIN_BACKGROUND, on_link, 0), _against_before(workspace)).details
    whole_table = None if by_default.samples_background else by_default.case_cost
    n_table = len((workspace.filtered_reference or workspace).sample(None, seed=0))
    return ShapCosts(sampled.case_cost / sampled.n_background, whole_table, n_table)


def measure_drivers(
    sides: Sequence[Side],
    plans: Sequence[ModelPlan[object]],
    features: list[str],
    budget: Budget,
    on_link: bool,
    seed: int,
) -> Stages[Drivers]:
    """`features` are those of both models."""
    n_explained = [min(budget.n_cases, len(side.sample)) for side in sides]
    n_groups = min(N_GROUPS, *n_explained)
    batches = [_parts(side, n_groups, budget, on_link, seed) for side in sides]
    by_side = yield from run_batches(batches)

    position_of = {feature: position for position, feature in enumerate(features)}
    sums = np.zeros((len(sides), n_groups, len(features)))
    for side, groups, side_sums in zip(sides, by_side, sums, strict=True):
        side_sums[:, [position_of[feature] for feature in plans[side.model].features]] = groups
    totals = sums.sum(axis=(1, 2), keepdims=True)
    parts_of_total = sums / np.where(totals > 0, totals, 1)
    noise = _noise(parts_of_total, seed) if n_groups == N_GROUPS else None
    return Drivers(parts_of_total.sum(axis=1), noise, n_explained)


def _parts(side: Side, n_groups: int, budget: Budget, on_link: bool, seed: int) -> list[Part[Floats]]:
    """One for each group. Two models get the same groups and backgrounds."""
    cases = generator(seed, "explained").permutation(len(side.sample))[: budget.n_cases]
    is_sampled = budget.n_background is not None
    seeds = generator(seed, "backgrounds").integers(2**31, size=n_groups).tolist()
    parts = []
    for group, group_seed in zip(np.array_split(cases, n_groups), seeds, strict=True):
        settings = _settings(budget.n_background, on_link, group_seed if is_sampled else seed)
        rows = replace(side, sample=side.sample[np.sort(group)])
        parts.append(Part(side.model, partial(_absolute_sums, settings, rows)))
    return parts


def _settings(n_background: Count, on_link: bool, seed: int) -> ShapSettings:
    """With one round of permutations for each background row, since more rows reduce the error more."""
    return ShapSettings(n_background, PERMUTATIONS_PER_ROUND, on_link, (), seed)


def _absolute_sums(settings: ShapSettings, side: Side, of_dataset: Workspace) -> Floats:
    """`[feature]`: the weighted sum of absolute SHAP values, over the rows and the model's outputs."""
    workspace = side.workspace(of_dataset)
    prepare = partial(PreparedShap, settings, _against_before(workspace))
    # Only the whole table serves more than one group.
    prepared = workspace.keep("compare", prepare, key=settings) if settings.n_background is None else prepare()

    n_outputs = len(workspace.model.info.outputs)  # without an expected rank
    sums = np.zeros(len(workspace.binding.features))
    block_size = max(MAX_VALUES // (workspace.bound.n_columns * n_outputs), 1)
    for start in range(0, len(side.sample), block_size):
        block = side.sample[start : start + block_size]
        found = prepared.attribute(workspace.bound.passing_rows(block.rows), block.shares)
        sizes = np.abs(found.values[..., :n_outputs])
        sizes[sizes < ROUNDING * np.abs(found.predictions).max()] = 0
        sums += block.weights @ sizes.sum(axis=2)
    return sums


def _against_before(workspace: Workspace) -> Workspace:
    """SHAP takes its background from the whole reference table. Here, `where` applies to that table too."""
    filtered = copy(workspace)
    filtered.reference = workspace.filtered_reference
    return filtered


def _noise(parts_of_total: Floats, seed: int) -> float:
    """The 95th percentile of the driver change that the groups' own deviations make, with random normal factors.

    `parts_of_total` is `[side, group, feature]`, and adds up to 1 on each side.
    """
    shares = parts_of_total.sum(axis=1, keepdims=True)
    before, after = parts_of_total - shares * parts_of_total.sum(axis=2, keepdims=True)
    factors = generator(seed, "noise").standard_normal((N_NOISE_DRAWS, N_GROUPS))
    changes = np.abs(factors @ (after - before)).sum(axis=1) / 2
    # Few groups give a rough variance, for which Student's t allows.
    [quantile] = t_quantiles(np.array([N_GROUPS - 1.0]))
    widening = quantile / Z_95 * np.sqrt(N_GROUPS / (N_GROUPS - 1))
    return min(float(widening * np.quantile(changes, 0.95)), 1.0)
