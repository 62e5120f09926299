"""The trial that every engine must pass: the model's own predictions for real rows, and for variants of them."""

import numpy as np
import pandas as pd

from explain.engines.base import FLOAT32_TOLERANCE, Swap
from explain.engines.bound import BoundModel
from explain.errors import PredictionFailed, UnusableModel, listed
from explain.models.agreement import Difference, differing_rows
from explain.models.binding.bind import Binding
from explain.models.model import Model
from explain.models.outputs import require_not_tiny
from explain.values import Floats, Ints

# The first features are varied one at a time, and any others in this many groups. A variant is a whole row, so a
# variant for each feature of a wide table would take memory in the square of its width.
N_SINGLE_FEATURES = 32
N_GROUPS = 32
# Each is varied in some of the rows: about this many for all features together, within these limits.
N_VARIED_CELLS = 2048
MIN_VARIED_ROWS = 8
MAX_VARIED_ROWS = 48
# With thousands of features, fewer rows are varied, so that their variants hold about this many cells.
MAX_VARIANT_CELLS = 1 << 22
FEWEST_VARIED_ROWS = 3
N_GRID_DONORS = 2
# The most that a model's ties, which rounding breaks by the size of a batch, may change of all the predictions.
MAX_TIED_SHARE = 0.25


class Trial:
    """The table's `rows`, and then for each group of features every varied row with that group from each donor."""

    def __init__(self, model: Model, binding: Binding, rows: Ints) -> None:
        self._model = model
        self._binding = binding
        self._rows = rows
        features = binding.features
        others = features[N_SINGLE_FEATURES:]
        self._groups = [[feature] for feature in features[:N_SINGLE_FEATURES]]
        self._groups += [others[start::N_GROUPS] for start in range(min(N_GROUPS, len(others)))]

        # These are positions among `rows`. Each varied row gets one donor of its own, and then the donors of a grid.
        random = np.random.default_rng(0)
        n_varied = np.clip(N_VARIED_CELLS // len(features), MIN_VARIED_ROWS, MAX_VARIED_ROWS)
        cells_per_row = len(self._groups) * (1 + N_GRID_DONORS) * len(features)
        n_varied = min(n_varied, max(FEWEST_VARIED_ROWS, MAX_VARIANT_CELLS // cells_per_row))
        self._varied = random.permutation(len(rows))[:n_varied]
        self._own_donors = random.integers(len(rows), size=(len(self._varied), 1))
        self._grid_donors = random.permutation(len(rows))[:N_GRID_DONORS]
        try:
            self._frame = self._with_variants()
            self._expected = binding.call(model.predict, self._frame)
        except PredictionFailed:
            # The model refuses some made-up rows, which a method need not ask for.
            self._groups = []
            self._frame = binding.frame(rows)
            self._expected = model.predict(self._frame)
        if model.info.classes is None:
            require_not_tiny(self._expected)

    def is_passed_by(self, bound: BoundModel) -> bool:
        """No shortcut passes if its variants could not be checked."""
        if not self._groups:
            return False
        try:
            found = self._predictions_of(bound)
        except PredictionFailed:
            return False
        share = FLOAT32_TOLERANCE if self._model.adapter.computes_in_float32 else bound.engine.tolerance
        tolerance = share * np.abs(self._expected).max()
        return found.shape == self._expected.shape and bool((np.abs(found - self._expected) <= tolerance).all())

    def require_passed_by_last_resort(self, bound: BoundModel) -> None:
        """Refuse the model if even its own `predict` gives other numbers once an engine has held the rows.

        Here rounding and ties must be allowed for. Neither differs in the very batch that the model was given.
        """
        found = bound.predict(bound.encode(self._frame, self._originals()))
        if not differing_rows(found, self._expected).any() and self._groups:
            in_own_batches = self._predictions_of(bound)
            if differing_rows(in_own_batches, self._expected).mean() > MAX_TIED_SHARE:
                found = in_own_batches
        difference = Difference.between(found, self._expected, self._model.info.classes)
        if difference:
            raise UnusableModel(
                f"For {self._describe(difference.position)}, your model predicts {difference.expected}, but "
                f"{difference.found} as it would be explained. Even the slowest engine changes its answer, so it is "
                "not explained. Look for a part that draws at random, as a stratified DummyClassifier does. Otherwise, "
                "please report this fault, with the dtypes of the model's columns."
            )

    def _predictions_of(self, bound: BoundModel) -> Floats:
        engine = bound.engine
        cases = bound.rows(self._rows)
        by_kind_of_donor = []
        for donors in (self._own_donors, self._grid_donors):
            swaps = [Swap(bound.columns(group), donors) for group in self._groups]
            by_kind_of_donor.append(engine.vary(cases[self._varied], cases, swaps))
        # `[group, row, variant, margin]`, in the order of `_with_variants`.
        variants = np.concatenate(by_kind_of_donor, axis=2)
        return engine.link.respond(np.vstack([engine.margins(cases), variants.reshape(-1, engine.n_margins)]))

    def _pairs(self) -> tuple[Ints, Ints]:
        """For each variant of one group, the table's row that is varied, and its donor."""
        donors = np.hstack([self._own_donors, np.tile(self._grid_donors, (len(self._varied), 1))])
        return np.repeat(self._rows[self._varied], donors.shape[1]), self._rows[donors.ravel()]

    def _originals(self) -> Ints:
        """For each row of the trial, the table's row that it is, or is a variant of."""
        originals, _ = self._pairs()
        return np.concatenate([self._rows, np.tile(originals, len(self._groups))])

    def _with_variants(self) -> pd.DataFrame:
        originals, donors = self._pairs()
        columns = {}
        for group in self._groups:
            blocks = [donors if other is group else originals for other in self._groups]
            rows = np.concatenate([self._rows, *blocks])
            for feature in group:
                columns[feature] = self._binding.column(feature).take(rows)
        return self._binding.assemble(columns, self._originals())

    def _describe(self, position: int) -> str:
        if position < len(self._rows):
            return f"row {self._rows[position]}"
        originals, donors = self._pairs()
        group, variant = divmod(position - len(self._rows), len(originals))
        return f"row {originals[variant]} with the {listed(self._groups[group], 3)} of row {donors[variant]}"
