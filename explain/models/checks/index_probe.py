"""Finding out whether the user's code reads the index of its frame, as in `X.index.month` or a lookup by id.

Methods predict many variants of a row at once. Most code is best given a fresh index for them, since labels that repeat
or leave gaps break `join` and `pd.concat`. So the user's labels are passed on only where predictions show the need.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from explain.errors import PredictionFailed, UnusableModel
from explain.models.agreement import differing_rows
from explain.models.binding.bind import Binding
from explain.models.binding.row_index import Predict, RowIndex
from explain.models.model import Model
from explain.values import Bools, Floats, Ints

# Labels may matter in only a few rows, so up to this many are predicted both with and without them.
N_PROBED_ROWS = 20_000
# A batch that repeats labels is tried on this many rows, each in this many variants.
N_REPEATED_ROWS = 256
N_REPEATS = 4
# Rounding can break a tie the other way in another batch, for at most this share of the rows.
MAX_TIED_SHARE = 0.02


def index_read_by(model: Model, binding: Binding, labels: pd.Index, is_used: Bools) -> RowIndex | None:
    """The index for the model's rows, or None if a fresh one serves. `labels` is the index of the user's frame."""
    if not model.has_user_code:
        return None
    probe = _Probe(model, binding, labels)
    for rows in _usable_rows(binding, is_used):
        probed = probe.shuffled(rows, N_PROBED_ROWS)
        labelled, fresh = probe.both_ways(probed)
        if _share_differing(labelled, fresh) == 0:
            return None
        # The difference may come from code that needs an index without gaps. The user's own call decides.
        own = _attempt(model.predict, probe.labelled_frame(rows))
        if own is not None:
            return probe.index_that_reproduces(own, rows)
    return None


def _usable_rows(binding: Binding, is_used: Bools) -> Iterator[Ints]:
    """All rows; and for a model that refuses some, those that have weight, and then the complete ones among those."""
    yield np.arange(binding.n_rows)
    is_complete = np.logical_and.reduce([binding.column(feature).notna().to_numpy() for feature in binding.features])
    for is_usable in (is_used, is_used & is_complete):
        if 0 < is_usable.sum() < binding.n_rows:
            yield np.flatnonzero(is_usable)


class _Probe:
    def __init__(self, model: Model, binding: Binding, labels: pd.Index) -> None:
        self._model = model
        self._binding = binding
        self._labels = labels
        self._random = np.random.default_rng(0)

    def shuffled(self, rows: Ints, most: int) -> Ints:
        """In random order, so that labels differ from positions even in a frame with the default index."""
        return self._random.choice(rows, min(most, len(rows)), replace=False)

    def labelled_frame(self, rows: Ints) -> pd.DataFrame:
        return self._binding.frame(rows).set_axis(self._labels.take(rows))

    def both_ways(self, rows: Ints) -> tuple[Floats | None, Floats | None]:
        """The predictions with the rows' own labels, and with a fresh index. None where the model fails."""
        frame = self._binding.frame(rows)
        labelled = frame.set_axis(self._labels.take(rows))
        return _attempt(self._model.predict, labelled), _attempt(self._model.predict, frame)

    def index_that_reproduces(self, own: Floats, rows: Ints) -> RowIndex | None:
        """`own` holds the predictions for all the `rows`, in their order and with their labels."""
        chosen = self.shuffled(np.arange(len(rows)), N_PROBED_ROWS)
        labelled, fresh = self.both_ways(rows[chosen])
        if fresh is not None and _share_differing(fresh, own[chosen]) <= _share_differing(labelled, own[chosen]):
            return None

        # Half of the rows show whether those with related labels affect each other.
        half = chosen[::2]
        among_half = _attempt(self._model.predict, self.labelled_frame(rows[half]))
        if _share_differing(among_half, own[half]) > MAX_TIED_SHARE:
            raise UnusableModel(
                "The model reads the frame's index, and does not give a row the same prediction once other rows are "
                "left out or reordered, so it cannot be explained. Look for code that shifts, rolls, sorts or groups "
                "by the index. Compute such features beforehand, and give them as columns."
            )
        return RowIndex(self._labels, self._allows_repeats(rows[chosen[:N_REPEATED_ROWS]]))

    def _allows_repeats(self, rows: Ints) -> bool:
        """Whether a batch in which each label has several rows' values gives what separate calls do."""
        donors = np.concatenate([self._random.permutation(rows) for _ in range(N_REPEATS)])
        frame = self._binding.frame(donors).set_axis(self._labels.take(np.tile(rows, N_REPEATS)))
        one_at_a_time = RowIndex(self._labels, allows_repeats=False)
        apart = _attempt(lambda batch: one_at_a_time.call(self._model.predict, batch), frame)
        return _share_differing(_attempt(self._model.predict, frame), apart) == 0


def _attempt(predict: Predict, frame: pd.DataFrame) -> Floats | None:
    try:
        return predict(frame)
    except PredictionFailed:
        return None


def _share_differing(found: Floats | None, expected: Floats | None) -> float:
    """Infinite if either call failed."""
    if found is None or expected is None:
        return np.inf
    return float(differing_rows(found, expected).mean())
