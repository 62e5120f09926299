"""The stability of each feature between the reference table and the dataset."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explain.core.parts import Part, divide
from explain.core.stages import Stages, run_parts
from explain.core.workspace import Workspace
from explain.methods.compare.psi import BinnedColumn, Stability
from explain.methods.compare.sides import Side
from explain.stats.grids import FeatureType, cells, has_levels
from explain.values import Ints, Note
from explain.wording import cell, joined

MAX_BINNED_FEATURES = 20
# Stricter than the usual 5%, since a comparison is run again and again.
SIGNIFICANCE = 0.01
# Roughly, the nanoseconds that one feature takes for each row, and whatever its rows.
ROW_COST = 100
FEATURE_COST = 1e6
# A note is given where more than this share of both tables' weight is in the bin of rare levels.
MOSTLY_RARE = 0.5


def feature_stabilities(before: Side, after: Side, n_features: int, n_bins: int) -> Stages[list[Stability]]:
    """For each of the model's features, in its order."""
    cost = FEATURE_COST + ROW_COST * (len(before.sample) + len(after.sample))
    work = partial(_measure, before, after, n_features, n_bins)
    blocks = yield from run_parts(
        [Part(after.model, partial(work, block)) for block in divide(n_features, cost, 1, 500)]
    )
    stabilities = [stability for block in blocks for stability in block]
    leading = _leading([(stability.p_value, stability.psi) for stability in stabilities], n_features)
    return [own if index in leading else replace(own, bins=None) for index, own in enumerate(stabilities)]


def is_beyond_noise(p_value: float, n_features: int) -> bool:
    """Bonferroni's correction: of tables that do not differ, at most 1 in 100 has any such feature."""
    return p_value * n_features < SIGNIFICANCE


def rare_level_notes(features: Sequence[str], stabilities: Sequence[Stability]) -> list[Note]:
    names = [
        repr(name) for name, own in zip(features, stabilities, strict=True) if own.share_of_rare_levels > MOSTLY_RARE
    ]
    if not names:
        return []
    message = f"Most values of {joined(names)} are rare and share one bin, so PSI cannot see a change among them."
    return [Note(code="psi-rare-levels", message=message)]


def _measure(
    before: Side, after: Side, n_features: int, n_bins: int, block: slice, workspace: Workspace
) -> list[Stability]:
    row_shares = (before.sample.shares, after.sample.shares)
    stabilities: list[Stability] = []
    for position in range(n_features)[block]:
        values, is_ordered = _both_columns([before, after], position, workspace)
        column = BinnedColumn.of(values, row_shares, is_ordered, n_bins)
        # Describing the bins takes longer than counting them, so it is done only for those that lead so far.
        scores = [(stability.p_value, stability.psi) for stability in stabilities]
        may_lead = len(scores) in _leading([*scores, (column.p_value, column.psi)], n_features)
        stabilities.append(column.stability(with_bins=may_lead))
    return stabilities


def _leading(scores: Sequence[tuple[float, float]], n_features: int) -> set[int]:
    """The positions of the features whose bins are kept, from the p-value and the PSI of each."""
    p_values, psis = np.array(scores).T
    is_noise = [not is_beyond_noise(p_value, n_features) for p_value in p_values.tolist()]
    return set(np.lexsort((-psis, is_noise))[:MAX_BINNED_FEATURES].tolist())


def _both_columns(sides: Sequence[Side], position: int, workspace: Workspace) -> "tuple[pd.Series[Any], bool]":
    """A feature's values before and then after, and whether they have an order."""
    workspaces = [side.workspace(workspace) for side in sides]
    names = [own.binding.features[position] for own in workspaces]  # The tables may spell it differently.
    kinds = {_family(own.binding.kind(name)) for own, name in zip(workspaces, names, strict=True)}
    is_ordered = len(kinds) == 1 and not has_levels(next(iter(kinds)))
    read = _ordered_values if is_ordered else _level_texts
    columns = [read(own, name, side.sample.rows) for own, name, side in zip(workspaces, names, sides, strict=True)]
    return pd.concat(columns, ignore_index=True), is_ordered


def _family(kind: FeatureType) -> FeatureType:
    """Whole numbers in one table may be fractions in the other."""
    return "number" if kind == "integer" else kind


def _ordered_values(workspace: Workspace, feature: str, rows: Ints) -> "pd.Series[Any]":
    values = workspace.binding.column(feature).take(rows)
    if _family(workspace.binding.kind(feature)) == "number":
        return pd.Series(values.to_numpy(np.float64, na_value=np.nan))
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = values.dt.tz_convert(None)  # The tables may have different time zones.
    return values


def _level_texts(workspace: Workspace, feature: str, rows: Ints) -> "pd.Series[Any]":
    """As the model reads them, which is alike in both tables. A level that it reads as missing keeps its own name."""
    texts = _texts(workspace.binding.column(feature).take(rows))
    is_missing = pd.isna(texts)
    texts[is_missing] = _texts(workspace.dataset.column(feature).take(rows[is_missing]))
    return pd.Series(texts, dtype=object)


def _texts(values: "pd.Series[Any]") -> np.ndarray:
    codes, levels = pd.factorize(values)
    # A missing value's code is -1, which takes the last item.
    return np.array([*map(cell, cells(levels)), None], dtype=object)[codes]
