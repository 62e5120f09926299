"""A worker's side of a gap: one output of a model, for rows of the dataset or of the reference table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from explain.core.offsets import read_offsets
from explain.core.reference import about_reference
from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.engines.capabilities.shapley import BackgroundSummary, HasShapleyValues
from explain.engines.offset import OFFSET
from explain.methods.shap.players import Players
from explain.methods.shap.prepared import BATCH_CELLS, MAX_SUMMARY_BYTES, encode_reference, explained_model
from explain.models.links import apply_linear_part
from explain.values import Floats, Ints

# A row's predictions: on the explained scale without its offset, the same with it, and as the model gives them.
AT_ZERO_OFFSET, EXPLAINED, RESPONSE = range(3)


class Output(NamedTuple):
    """Which of a model's outputs is explained, and on which scale."""

    position: int
    on_link: bool


@dataclass(frozen=True)
class Contrast:
    """Sets of the dataset's rows, each of which is compared with the same base."""

    base: Sample
    others: list[Sample]
    is_base_in_reference: bool = False
    """Whether the base's rows are positions in the reference table."""


class OutputModel:
    """Rows are encoded at an offset of 0, so that the features are compared on equal terms."""

    def __init__(self, output: Output, workspace: Workspace) -> None:
        self._workspace = workspace
        self._position = output.position
        self._explained = explained_model(workspace, Players.of(workspace.binding.features, ()), output.on_link)
        self.engine = self._explained.engine
        self.n_features = self._explained.n_players
        self.columns = self._explained.columns
        """The encoded columns of each feature that has any, by its position."""
        self.n_columns = workspace.bound.n_columns + len(workspace.bound.fixed)

    def encode(self, rows: Ints, in_reference: bool = False, checked: bool = False) -> Floats:
        """If the reference table's rows are `checked`, the engine must predict for them what the model does."""
        workspace = self._workspace
        if not in_reference:
            return workspace.at_zero_offset.bound.rows(rows)
        assert workspace.reference is not None
        with about_reference():
            if checked:
                features = encode_reference(workspace, workspace.reference, rows)
            else:
                features = workspace.without_offset.encode_features(workspace.reference.binding.frame(rows))
        return features if workspace.roles.offset is None else np.column_stack([features, np.zeros(len(rows))])

    def predict(self, encoded: Floats) -> Floats:
        return self._explained.predict(encoded)[:, self._position].copy()

    def predict_rows(self, rows: Ints, in_reference: bool) -> Floats:
        """`[kind, row]`. The kinds are `AT_ZERO_OFFSET`, `EXPLAINED` and `RESPONSE`."""
        encoded = self.encode(rows, in_reference, checked=True)
        table = self._workspace.reference if in_reference else self._workspace
        assert table is not None
        at_zero = None
        if table.roles.offset is not None:
            at_zero = self.predict(encoded)
            offsets = table.keep("offsets", partial(read_offsets, table.dataset, table.roles.offset))
            encoded[:, self._workspace.bound.fixed_column(OFFSET)] = offsets[rows]
        explained, responses = (each[:, self._position] for each in self._explained.predict_on_both_scales(encoded))
        return np.stack([explained if at_zero is None else at_zero, explained, responses])

    def empty_summary(self, n_rows: int) -> BackgroundSummary | None:
        """For a base of so many rows. None if the engine has no exact algorithm on this scale."""
        engine = self.engine
        if not isinstance(engine, HasShapleyValues) or engine.link.name != "identity":
            return None
        return engine.background_summary(list(self.columns.values()), n_rows, MAX_SUMMARY_BYTES)

    def exact_contributions(self, contrast: Contrast) -> Floats:
        """`[other set, feature]`: each set's mean SHAP values against a summary of the whole base."""
        summary = self.empty_summary(len(contrast.base))
        assert summary is not None
        is_linear = self.engine.name == "linear"
        for rows, shares in self.batches(contrast.base, contrast.is_base_in_reference, as_mean=is_linear):
            summary.add(rows, shares)
        summary.finish()

        margins_to_output = apply_linear_part(self._explained.outputs_of, np.eye(self.engine.n_margins))
        contributions = np.zeros((len(contrast.others), self.n_features))
        for position, other in enumerate(contrast.others):
            for rows, shares in self.batches(other, as_mean=is_linear):
                of_margins = np.tensordot(shares, summary.shapley_values(rows), axes=1)
                contributions[position, list(self.columns)] += of_margins @ margins_to_output[:, self._position]
        return contributions

    def batches(
        self, sample: Sample, in_reference: bool = False, as_mean: bool = False
    ) -> Iterator[tuple[Floats, Floats]]:
        """Encoded rows with their shares of the weight. With `as_mean`, each batch's mean row."""
        size = max(1, BATCH_CELLS // (self.n_columns * (1 if as_mean else self.engine.n_margins)))
        all_shares = sample.shares
        for start in range(0, len(sample), size):
            rows = self.encode(sample.rows[start : start + size], in_reference)
            shares = all_shares[start : start + size]
            if as_mean:
                # Measuring from one row keeps a constant column exactly as it is.
                rows = rows[:1] + shares @ (rows - rows[0]) / shares.sum()
                shares = shares.sum(keepdims=True)
            yield rows, shares


def output_model(output: Output, workspace: Workspace) -> OutputModel:
    return workspace.keep("gap model", partial(OutputModel, output, workspace), key=output)
