"""A model split in two: the leading steps that treat each column alone, and the rest.

The leading steps need to run only once for each value, so engines work on their output.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from explain.models.adapters.base import Inputs
from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.sklearn.shortcuts import output_container, run_steps
from explain.models.adapters.sklearn.steps import SCALERS, output_sources
from explain.models.adapters.sklearn.structure import Chain, flatten
from explain.models.model import Model
from explain.tables.frames import as_pandas
from explain.values import Floats, Ints

# The source of a column that the model was fitted on, but drops.
_NOT_A_FEATURE = -1


@dataclass(frozen=True, eq=False)
class SplitPipeline:
    """`predict(transform(frame))` equals the model's `predict(frame)`."""

    model: Model
    n_steps: int
    """How many of the model's steps `transform` runs."""
    sources: Ints
    """For each column that `transform` puts out, the position of the one feature that it comes from."""

    @property
    def final(self) -> Any:
        """The final estimator, if it gets the output of `transform` directly. None if other steps come between."""
        return None if self._remaining_steps else self.model.chain.final

    @property
    def inverse_target(self) -> Callable[[Floats], Floats] | None:
        """What turns the final estimator's predictions into the model's, if the target was transformed."""
        return self.model.invert_target if self.model.chain.target_transformers else None

    def transform(self, frame: pd.DataFrame) -> Inputs:
        """Run the leading steps on a frame of the features."""
        if self.keeps_frame:
            return frame
        with self.model.running():
            inputs = run_steps(self.model.chain.steps[: self.n_steps], self.model.training_layout(frame))
        return as_pandas(inputs)  # A step may be set to put out polars frames.

    def predict(self, inputs: Inputs) -> Floats:
        """`[row, output]`, from what `transform` puts out."""
        if self.keeps_frame:
            return self.model.predict(inputs)
        return self.model.predict_from(inputs, self._remaining_steps)

    def log_odds(self, inputs: Inputs) -> Floats:
        """A classifier's scores before its link, from what `transform` puts out."""
        if self.keeps_frame:
            inputs = self.model.training_layout(inputs)
        return self.model.log_odds_from(inputs, self._remaining_steps)

    @property
    def _remaining_steps(self) -> list[Any]:
        return self.model.chain.steps[self.n_steps :]

    @property
    def keeps_frame(self) -> bool:
        """Whether `transform` does nothing. It runs no step that drops columns, so those are added on predicting."""
        return self.n_steps == 0 and self.model.drops_columns


def split_pipeline(model: Model) -> SplitPipeline:
    """Split after as many steps as possible."""
    features = np.arange(len(model.feature_positions))
    split = SplitPipeline(model, 0, features)
    sources = np.full(model.n_columns, _NOT_A_FEATURE)
    sources[model.feature_positions] = features

    parts = [*model.chain.steps, model.chain.final]
    for n_steps, step in enumerate(model.chain.steps, start=1):
        following = output_sources([step], sources)
        if following is None:
            break
        # A width that the next part was not fitted on means that this step was misread.
        if getattr(parts[n_steps], "n_features_in_", len(following)) != len(following):
            break
        # Engines hand on pandas frames, and the user's next step may be written for those of polars.
        if model.has_user_code and _puts_out_polars(step, model):
            break
        sources = following
        if _NOT_A_FEATURE not in sources:
            split = SplitPipeline(model, n_steps, sources)
    return split


def only_rescales_target(chain: Chain) -> bool:
    """Whether undoing the transformation of the target is affine."""
    steps = [step for transformer in chain.target_transformers for step in flatten(transformer)]
    return all(sklearn_type(step) in SCALERS for step in steps)


def _puts_out_polars(step: Any, model: Model) -> bool:
    with model.running():
        return output_container(step) == "polars"
