"""A check that a row's prediction depends on that row alone.

Every method predicts made-up rows in batches of its own, so its results mean nothing for a model that fails this.

Rounding depends on a batch's size and a row's place in it, and can break a tie the other way. It never depends on what
the other rows hold. So batches of one size are compared, and one row that differs between them is proof.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from explain.errors import PredictionFailed, UnusableModel
from explain.models.agreement import ROUNDING, Difference, differing_rows
from explain.models.binding.bind import Binding
from explain.models.model import Model
from explain.values import Floats, Ints

_N_ROWS_TRIED_ALONE = 8
# Code may also depend on the batch's size or the row's place. Ties explain that for this many of the rows tried alone,
# and rounding for this share of the predictions' range.
_MAX_TIED_ROWS = 2
_TOLERANCE_OF_RANGE = 1e-2


def require_batch_invariance(model: Model, binding: Binding, rows: Ints) -> None:
    """Refuse the user's own code if a row's prediction depends on the other rows. It is tried on the table's `rows`."""
    if not model.has_user_code:
        return
    frame = binding.frame(rows)
    for difference in (*_differences_among_others(model, binding, frame), *_differences_alone(model, binding, frame)):
        raise UnusableModel(
            "The model predicts something else for a row alone than among other rows, or as those rows change, so it "
            f"cannot be explained. For row {rows[difference.position]} it gave {difference.found}, and then "
            f"{difference.expected}. Look for code that draws at random, reorders rows, or takes means, medians, "
            "quantiles, ranks or category codes from the rows that it is given. Have it keep what it learnt in "
            "training."
        )


def _differences_among_others(model: Model, binding: Binding, frame: pd.DataFrame) -> Iterator[Difference]:
    """Put other rows between the frame's, and enough of them to decide any median or mode.

    Every batch holds all of the frame's rows, so code that fails without some level still answers.
    """
    n_rows = len(frame)
    # The frame's rows are at the odd places.
    order = np.empty(2 * n_rows + 1, dtype=np.int64)
    order[0::2] = n_rows + np.arange(n_rows + 1)
    order[1::2] = np.arange(n_rows)

    first = None
    for others in _other_rows(frame):
        predictions = _predict(model, binding, pd.concat([frame, others]).iloc[order])
        if predictions is None:
            continue
        if first is None:
            first = predictions
        difference = Difference.between(first[1::2], predictions[1::2], model.info.classes)
        if difference:
            yield difference


def _other_rows(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Three frames with one row more: of rows drawn at random, of each column's lowest value, and of its highest."""
    n_others = len(frame) + 1
    yield frame.iloc[np.random.default_rng(0).integers(len(frame), size=n_others)]
    columns = [column for _, column in frame.items()]
    ends = [_lowest_and_highest(column) for column in columns]
    for rows in zip(*ends, strict=True):
        cells = [column.iloc[[row]].reset_index(drop=True) for column, row in zip(columns, rows, strict=True)]
        one_row = pd.concat(cells, axis=1).set_axis(frame.columns, axis=1).set_axis(frame.index[:1])
        yield one_row.iloc[np.zeros(n_others, dtype=np.int64)]


def _lowest_and_highest(column: pd.Series) -> tuple[int, int]:
    """The rows of the extremes. Of levels, those of the first and the last to appear."""
    if column.dtype.kind in "iufmM" and column.count():
        return int(column.argmin()), int(column.argmax())
    codes, _ = pd.factorize(column)
    return int((codes == 0).argmax()), int(codes.argmax())


def _differences_alone(model: Model, binding: Binding, frame: pd.DataFrame) -> Iterator[Difference]:
    """Predict some rows alone. That changes what further rows cannot: a batch's range, and the levels that it has."""
    together = model.predict(frame)
    beyond_ties = _TOLERANCE_OF_RANGE * np.ptp(together, axis=0) + ROUNDING * np.abs(together).max()
    n_tied = 0
    spread_rows = np.linspace(0, len(frame) - 1, _N_ROWS_TRIED_ALONE).astype(np.int64).tolist()
    for row in dict.fromkeys([*spread_rows, *_unusual_rows(frame, together)]):
        alone = _predict(model, binding, frame.iloc[[row]])
        if alone is not None and not differing_rows(alone, together[[row]]).any():
            continue
        among_copies = _predict(model, binding, frame.iloc[np.full(len(frame), row)])
        difference = _difference_in_row(model, together, row, None if among_copies is None else among_copies[row])
        if difference is None and row in spread_rows and alone is not None:
            n_tied += bool((np.abs(alone[0] - together[row]) > beyond_ties).any())
            if n_tied > _MAX_TIED_ROWS:
                difference = _difference_in_row(model, together, row, alone[0])
        if difference:
            yield difference


def _unusual_rows(frame: pd.DataFrame, predictions: Floats) -> list[int]:
    """The rows with the lowest and the highest prediction, and some that each miss another column's value."""
    is_missing = frame.isna().to_numpy()
    incomplete_rows = np.unique(is_missing.argmax(axis=0)[is_missing.any(axis=0)])
    last_output = predictions[:, -1]
    return [int(last_output.argmin()), int(last_output.argmax()), *incomplete_rows[:_N_ROWS_TRIED_ALONE].tolist()]


def _difference_in_row(model: Model, together: Floats, row: int, outputs: Floats | None) -> Difference | None:
    if outputs is None:
        return None
    changed = together.copy()
    changed[row] = outputs
    return Difference.between(changed, together, model.info.classes)


def _predict(model: Model, binding: Binding, batch: pd.DataFrame) -> Floats | None:
    """None if the model fails, as after `squeeze` on a single row. That at least gives no wrong number."""
    try:
        return binding.call(model.predict, batch)
    except PredictionFailed:
        return None
