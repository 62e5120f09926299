"""A model in memory: what it expects, and its predictions in one shape."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from explain.errors import PredictionFailed, UnusableModel, listed
from explain.models.adapters.base import Inputs, ModelAdapter
from explain.models.adapters.estimator import estimator_outputs
from explain.models.adapters.registry import adapter_for, native_format_of, parent_adapter_for
from explain.models.adapters.sklearn.pair_scores import class_scores, scores_pairs
from explain.models.adapters.sklearn.structure import members, starts_by_casting_text, unwrap
from explain.models.binding.expectations import DistinctValues, Expectation
from explain.models.binding.stated_types import with_stated_dtype
from explain.models.hashing import content_hash
from explain.models.hints import NO_HINTS, ModelHints
from explain.models.info import Scale
from explain.models.offsets import OffsetRule
from explain.models.outputs import bounded, checked, model_errors_reported
from explain.models.pipelines.copying import single_threaded_copy
from explain.models.pipelines.description import decision_threshold, describe, require_predictor
from explain.models.pipelines.hinting import hinted_estimator, hinted_info
from explain.models.pipelines.inputs import input_columns
from explain.models.pipelines.user_code import has_user_code
from explain.models.single_thread import overriding_settings, quietly
from explain.values import Floats, Ints


class Model:
    """A whole model of any library, with any steps around it. Make one with `of`.

    It never changes, so threads may share it.
    """

    def __init__(
        self, estimator: Any, original: Any, hash: str, sample: pd.DataFrame | None, hints: ModelHints
    ) -> None:
        import sklearn

        self.estimator = estimator
        """The single-threaded copy that methods run. For a function or a bare Booster, its adapter."""
        self.original = original
        """The user's untouched model, or a file's as it was loaded, in the same form. It serves to check the copy."""
        self.hints = hints
        self.chain = unwrap(estimator)
        self.adapter = adapter_for(self.chain.final)
        """The adapter of the model that ends the chain."""

        self.column_names, self._expectations = input_columns(estimator, sample)
        columns = self._expectations.columns
        self.n_columns = len(columns)
        """How many columns it was fitted on, including any that it drops."""
        is_feature = [bool(column.uses) or self.column_names is None for column in columns]
        self.feature_positions: Ints = np.flatnonzero(is_feature)
        """The positions of its features among those columns. Without names, every column counts as a feature."""

        self._given_names = self.column_names
        """The columns that it is given. Those that it drops are among them, and those that it never reads are not."""
        self.placeholders: Sequence[str] = ()
        """The columns that the user's own code needs to find, but whose values it ignores when it predicts."""

        self._stated_dtypes: dict[int, np.dtype[Any] | None] = {}
        """By a column's position, its dtype in the model's signature."""

        n_features = len(self.feature_positions)
        features = None
        if self.column_names is not None:
            features = [self.column_names[position] for position in self.feature_positions]
        self.info = hinted_info(describe(self.chain, features, n_features, hash), self.adapter, hints)
        self.labels = pd.Index(self.info.features or range(n_features))
        """The column labels of the frames that it takes."""
        self.threshold = decision_threshold(self.chain)
        """For a threshold classifier, the second class's output from which it predicts that class."""

        self.has_user_code = has_user_code(estimator)
        self._scores_pairs = self.info.scale == "score" and scores_pairs(estimator)
        # An ensemble may hold the user's own code.
        self._final_may_write_to_input = self.adapter.is_user_code or bool(members(self.chain.final))
        # This setting decides what steps hand each other. It belongs to a thread, and other threads will predict.
        self._transform_output = sklearn.get_config()["transform_output"]

    @classmethod
    def of(
        cls, estimator: Any, hash: str | None = None, sample: pd.DataFrame | None = None, hints: ModelHints = NO_HINTS
    ) -> Self:
        """From a fitted model that has an adapter or scikit-learn's interface. `live.as_model` takes any other.

        If it starts with a class of the user's own that records no column names, it takes frames like `sample`.
        """
        if isinstance(estimator, type):
            raise UnusableModel(f"{estimator.__name__} is a class. Make a model of it, and call its fit method first.")
        with quietly():
            given = estimator
            estimator = hinted_estimator(given, hints)
            require_predictor(unwrap(estimator))
            hash = hash or content_hash(*adapter_for(estimator).hashed_contents())
            original = estimator.calling(given) if native_format_of(given) else estimator
            return cls(single_threaded_copy(estimator), original, hash, sample, hints)

    @property
    def possibly_unread(self) -> list[str]:
        """The features that go straight to the user's own code, which does not say whether it reads them."""
        if self.column_names is None or self.drops_columns or self.hints.features or not self.has_user_code:
            return []
        pairs = zip(self.column_names, self._expectations.columns, strict=True)
        return [name for name, expected in pairs if expected.uses == {"unknown"}]

    def without_features(self, unread: Sequence[str], placeholders: Sequence[str] = ()) -> Self:
        """The same model without these of `possibly_unread`. It is still given the `placeholders`, as zeros."""
        is_read = ~self.labels.isin([*unread, *placeholders])
        model = copy(self)
        model.placeholders = placeholders
        model.feature_positions = self.feature_positions[is_read]
        model.labels = self.labels[is_read]
        features = [str(label) for label in model.labels]
        model._given_names = [str(label) for label in self.labels if label not in unread]
        model.info = self.info.model_copy(update={"features": features, "n_features": len(features)})
        return model

    def with_stated_dtypes(self, dtypes: Sequence[np.dtype[Any] | None]) -> Self:
        """The same model, to be given each feature in the dtype that its signature states, if any."""
        model = copy(self)
        model._stated_dtypes = dict(zip(self.feature_positions.tolist(), dtypes, strict=True))
        return model

    def expectations(self, distinct_values: DistinctValues) -> list[Expectation]:
        """What it expects of each feature. `distinct_values` gives the dataset's values of a feature, by position."""

        def values_of_column(column: int) -> pd.Index:
            return distinct_values(int(np.searchsorted(self.feature_positions, column)))

        by_column = self._expectations.for_dataset(values_of_column)
        return [
            with_stated_dtype(by_column[column], self._stated_dtypes.get(column)) for column in self.feature_positions
        ]

    def predict(self, frame: pd.DataFrame) -> Floats:
        """`[row, output]`, from a frame of its features."""
        try:
            return self.predict_from(self.training_layout(frame), self.chain.steps)
        except PredictionFailed as error:
            cause = self._cause_of_failure(frame, str(error))
            if cause is None:
                raise
            raise PredictionFailed(f"The model cannot predict rows with {cause}") from error

    def predict_directly(self, frame: pd.DataFrame) -> Floats:
        """Like `predict`, but in one call to the outermost estimator's own method, and not step by step."""
        with self.running():
            outputs = respond(self.estimator, self.info.scale, self.training_layout(frame.copy()))
        return self._checked(outputs, len(frame))

    def predict_original(self, inputs: Inputs, passes_frames: bool = False) -> Floats:
        """`[row, output]`, from one call to the untouched model, with inputs as it takes them."""
        with self._running_original(passes_frames):
            outputs = respond(self.original, self.info.scale, inputs.copy())
        return self._checked(outputs, len(inputs))

    def predict_original_classes(self, inputs: Inputs, passes_frames: bool = False) -> Ints:
        """Like `predict_classes`, from the untouched model."""
        with self._running_original(passes_frames):
            return self._classes_from(self.original, inputs)

    def predict_classes(self, frame: pd.DataFrame) -> Ints:
        """The position in `info.classes` of the label that the model itself gives each row."""
        if not len(frame):
            return np.empty(0, dtype=np.int64)
        with self.running():
            return self._classes_from(self.estimator, self.training_layout(frame))

    def _classes_from(self, estimator: Any, inputs: Inputs) -> Ints:
        labels = adapter_for(estimator).predict_labels(inputs.copy())
        positions = pd.Index(self.adapter.classes).get_indexer(pd.Index(np.ravel(labels)))
        if len(positions) != len(inputs) or (positions < 0).any():
            raise PredictionFailed("The model's predict method must give each row one of the labels in its classes_.")
        return np.asarray(positions, dtype=np.int64)

    def training_layout(self, frame: pd.DataFrame) -> Inputs:
        """The features laid out as in training: as a bare array, or among the columns that the model drops."""
        if self.column_names is None:
            is_numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes)
            return frame.to_numpy() if is_numeric else frame.set_axis(self.labels, axis=1)
        if not frame.columns.equals(self.labels):
            has_every_label = self.labels.isin(frame.columns).all()
            frame = frame[self.labels] if has_every_label else frame.set_axis(self.labels, axis=1)
        if self._casts_to_array and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
            frame = frame.astype(np.result_type(*frame.dtypes))
        if self.drops_columns:
            return frame.reindex(columns=self._given_names, fill_value=0.0)
        return frame

    @cached_property
    def _casts_to_array(self) -> bool:
        """Whether a wrapper, which the chain leaves out, gives all columns one dtype before the steps get them."""
        return bool(self.chain.steps) and starts_by_casting_text(self.chain)

    @cached_property
    def offset_rule(self) -> OffsetRule:
        """How an offset changes what `predict` gives."""
        return parent_adapter_for(self.chain.final).offset_rule()

    @property
    def drops_columns(self) -> bool:
        return len(self.feature_positions) < self.n_columns

    def predict_from(self, inputs: Inputs, steps: Sequence[Any]) -> Floats:
        """`[row, output]`, from inputs that have only these last steps of the chain still to go through."""
        n_rows = inputs.shape[0]
        n_outputs = len(self.info.outputs)
        if not n_rows:
            return np.empty((0, n_outputs))
        with self.running():
            outputs = self.adapter.predict(self._run_steps(steps, inputs))
        return self._checked(self.invert_target(outputs), n_rows)

    def _checked(self, outputs: Floats, n_rows: int) -> Floats:
        n_outputs = len(self.info.outputs)
        return checked(class_scores(outputs, n_outputs) if self._scores_pairs else outputs, n_rows, n_outputs)

    def log_odds_from(self, inputs: Inputs, steps: Sequence[Any]) -> Floats:
        """Like `predict_from`, but a classifier's scores before its link: one column for two classes, or one for each.

        They cannot be recovered from probabilities that have rounded to 0 or 1.
        """
        with self.running():
            margins = self.adapter.margins(self._run_steps(steps, inputs))
            return bounded(np.diff(margins) if margins.shape[1] == 2 else margins)

    def invert_target(self, values: Floats) -> Floats:
        """Undo any transformation of the target, element by element."""
        if not values.size or not self.chain.target_transformers:
            return values
        with self.running():
            return bounded(self.chain.invert_target(values))

    @contextmanager
    def running(self) -> Iterator[None]:
        """The context for any call into the estimator: silent, on one thread, and with its errors reported."""
        import sklearn

        with model_errors_reported(), sklearn.config_context(transform_output=self._transform_output):
            yield

    @contextmanager
    def _running_original(self, passes_frames: bool) -> Iterator[None]:
        import sklearn

        transform_output = "pandas" if passes_frames else None
        with self.running(), overriding_settings(), sklearn.config_context(transform_output=transform_output):
            yield

    def _run_steps(self, steps: Sequence[Any], inputs: Inputs) -> Inputs:
        if steps or self._final_may_write_to_input:
            inputs = inputs.copy()  # The user's own code may write into what it is given.
        for step in steps:
            inputs = step.transform(inputs)
        return inputs

    def _cause_of_failure(self, frame: pd.DataFrame, message: str) -> str | None:
        """What a library's error message is about, in terms of the user's columns, and the way out."""
        if re.search(r"\binf", message):
            names = frame.columns[frame.isin([np.inf, -np.inf]).any()].tolist()
            if names:
                return f"infinite values, which occur in {listed(names)}. Replace or drop them as in training."
        if "unknown categories" in message:
            for (name, column), position in zip(frame.items(), self.feature_positions, strict=False):
                known = self._expectations.columns[position].levels
                if not known:
                    continue
                new = [level for level in column.dropna().unique().tolist() if level not in known]
                if new:
                    return (
                        f"levels that are new to it, such as {listed(new, 5)} in {name!r}. "
                        "Drop those rows, or fit its encoder with a `handle_unknown` that accepts them."
                    )
        if "nan" in message.lower():
            names = frame.columns[frame.isna().any()].tolist()
            if names:
                return (
                    f"missing values, which occur in {listed(names)}. "
                    "Fill or drop them as in training, or make an imputer a step of the model's pipeline."
                )
        return None


def respond(estimator: Any, scale: Scale, inputs: Inputs) -> Floats:
    """`[row, output]`, from a whole estimator or from the adapter that stands in its place."""
    if isinstance(estimator, ModelAdapter):
        return estimator.predict(inputs)
    return estimator_outputs(estimator, scale, inputs)
