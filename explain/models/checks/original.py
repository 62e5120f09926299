"""The last word belongs to the user's own model: the check of our copy and binding against the untouched object.

Engines are then checked against the copy, on the same rows, which covers the whole chain.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from explain.errors import ExplainError, Mismatch, PredictionFailed, UnusableModel, listed
from explain.models.adapters.base import Inputs
from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.sklearn.pair_scores import class_scores
from explain.models.adapters.sklearn.structure import all_chains
from explain.models.agreement import Difference
from explain.models.binding.bind import Binding
from explain.models.binding.conversions import is_documented_conversion
from explain.models.binding.markers import changed_markers
from explain.models.checks.batch_invariance import require_batch_invariance
from explain.models.checks.trial_rows import accepted_rows, covering_rows
from explain.models.model import Model
from explain.tables.frames import column_name
from explain.values import Bools, Floats, Ints


class UserFrame(NamedTuple):
    """The frame from which a table was made, with its own labels, dtypes and index."""

    frame: pd.DataFrame
    positions: dict[str, int]
    """Of each column, by the table's name for it."""
    has_own_nulls: bool
    """Whether None or NaN is the user's choice. polars and pyarrow have one null, which pandas turns into either."""

    @classmethod
    def of(cls, frame: pd.DataFrame, has_own_nulls: bool = True) -> Self:
        """pandas copies on write, so the user's later changes do not reach the frame that is kept."""
        positions = {column_name(label): position for position, label in enumerate(frame.columns)}
        return cls(frame.copy(deep=False), positions, has_own_nulls)

    def column(self, name: str) -> pd.Series:
        return self.frame.iloc[:, self.positions[name]]

    def changed_markers(self, own: pd.Series, values: pd.Series) -> Bools:
        """The rows of one of its columns in which the bound `values` have another marker than the user chose."""
        return changed_markers(own, values) & (self.has_own_nulls | own.notna().to_numpy())


def check_against_original(model: Model, binding: Binding, user: UserFrame | None, is_used: Bools) -> Ints:
    """Refuse the model unless its copy predicts for the bound rows what the original does for the user's own.

    A table from a file has no `user` frame, so there both get the bound rows. Returns the rows that were compared.
    """
    rows = covering_rows(_columns_to_cover(binding, user), is_used)
    try:
        found = model.predict(binding.frame(rows))
    except PredictionFailed:
        rows = rows[accepted_rows(model.predict, binding.frame(rows))]
        found = model.predict(binding.frame(rows))
    require_batch_invariance(model, binding, rows)
    # A baseline reads no column, so nothing can be misread, and it may draw its answers at random.
    if sklearn_type(model.chain.final) != "DummyClassifier":
        _Comparison(model, binding, user, rows, found).require_agreement()
    _require_scores_by_class(model, binding.frame(rows), found)
    return rows


def _require_scores_by_class(model: Model, frame: pd.DataFrame, scores: Floats) -> None:
    """Three classes make three pairs, so only the labels show whether the user's own code scores pairs."""
    if not model.has_user_code or model.info.scale != "score" or scores.shape[1] != 3:
        return
    labels = model.predict_classes(frame)
    n_right_as_pairs = (class_scores(scores, 3).argmax(axis=1) == labels).sum()
    if n_right_as_pairs == len(labels) > (scores.argmax(axis=1) == labels).sum():
        raise UnusableModel(
            "The model's decision_function scores pairs of classes, and methods need a score for each class. "
            'Set decision_function_shape="ovr" on the support vector classifier inside it.'
        )


def _columns_to_cover(binding: Binding, user: UserFrame | None) -> list[pd.Series]:
    """The user's own columns, in which binding has merged no levels, and the numbers that were read from text."""
    bound = [binding.column(feature) for feature in binding.features]
    if user is None:
        return bound
    given = [user.column(feature) for feature in binding.features]
    return given + [column for column, own in zip(bound, given, strict=True) if column.dtype.kind != own.dtype.kind]


def _with_markers_of(user: UserFrame, own: pd.Series, values: pd.Series) -> pd.Series:
    cells = np.where(user.changed_markers(own, values), own.to_numpy(object), values.to_numpy(object))
    return pd.Series(cells, own.index, dtype=object)


class _Reading(NamedTuple):
    """One way to hand the rows to the original."""

    converted: Collection[str] = ()
    """The features that it gets as they were bound. It gets the others as the user holds them."""
    is_whole_table: bool = False
    """Whether it gets every row, for code that relies on an index without gaps."""
    passes_frames: bool = False
    """Whether its steps are told to put out DataFrames, as under `set_config(transform_output="pandas")`."""
    keeps_markers: Collection[str] = ()
    """The converted features in which it still gets the user's own markers of missing values."""


class _Comparison:
    """`found` holds the copy's predictions for the bound `rows`."""

    def __init__(self, model: Model, binding: Binding, user: UserFrame | None, rows: Ints, found: Floats) -> None:
        self._model = model
        self._binding = binding
        self._user = user
        self._rows = rows
        self._found = found
        self._has_answered = False
        self._spoilt_integers: list[str] = []

    def require_agreement(self) -> None:
        difference = None
        failure = None
        for reading in self._readings():
            try:
                difference = self._difference(reading)
            except PredictionFailed as error:
                failure = error
                continue
            if difference is None:
                self._require_harmless_markers(reading)
                return
            self._has_answered = True
            self._spoilt_integers = self._missing_integer_categories(self._rows[difference.position])
        if difference is not None:
            raise self._refusal(difference)
        raise UnusableModel(
            "Your model fails on these rows, although its single-threaded copy does not, so the copy cannot be "
            f"checked. Give a function that calls the model as you do. {failure}"
        )

    def _require_harmless_markers(self, reading: _Reading) -> None:
        """An encoder takes a marker that training never held for a new level, where we would take it for missing."""
        user = self._user
        if user is None:
            return
        changed = {}
        for name in reading.converted:
            expected = self._binding.expectations[name]
            if expected.levels and expected.categories is None:
                given = user.column(name).iloc[self._rows]
                changed[name] = user.changed_markers(given, self._binding.column(name).iloc[self._rows])
        names = [name for name, is_changed in changed.items() if is_changed.any()]
        if not names:
            return
        try:
            difference = self._difference(reading._replace(keeps_markers=names))
        except PredictionFailed:
            return  # Then ours is the only reading that has an answer.
        if difference is None:
            return
        row = self._rows[difference.position]
        name = next((name for name in names if changed[name][difference.position]), names[0])
        cell = user.column(name).iloc[row]
        raise Mismatch(
            f"In row {row}, {name!r} holds {cell!r}, which the model did not see in training. Your model takes it for "
            f"a new level and predicts {difference.expected}, but {difference.found} for a missing value. Write it as "
            f"{self._binding.column(name).iloc[row]!r} if it is missing, or give it another name if it is a level."
        )

    def _readings(self) -> Iterator[_Reading]:
        for converted in self._conversions():
            reading = _Reading(converted)
            yield reading
            if any(chain.steps for chain in all_chains(self._model.original)):
                yield reading._replace(passes_frames=True)
            if self._model.has_user_code and self._user is not None:
                yield reading._replace(is_whole_table=True)

    def _conversions(self) -> Iterator[Collection[str]]:
        """The features to convert: none at first, and then only those for which there is a reason."""
        if self._user is None:
            yield self._binding.features
            return
        yield ()
        if self._has_answered and (self._moved_categories() or self._spoilt_integers):
            return
        documented = [feature for feature in self._binding.features if self._is_documented(feature)]
        # The model says what it takes in these columns, so anything else there is known to be misread.
        declared = {feature for feature in documented if self._binding.expectations[feature].uses != {"unknown"}}
        if declared:
            yield declared
        if not self._has_answered and len(declared) < len(documented):
            yield set(documented)

    def _is_documented(self, feature: str) -> bool:
        assert self._user is not None
        given = self._user.column(feature).iloc[self._rows]
        bound = self._binding.column(feature).iloc[self._rows]
        return is_documented_conversion(given, bound, self._binding.expectations[feature])

    def _moved_categories(self) -> list[str]:
        """The features in dispute, if the model is given categories in other columns than the user has them.

        A model that does not record whose levels it holds takes either, so its declared levels decide nothing.
        """
        if self._user is None:
            return []
        features = self._binding.features
        given = {name for name in features if self._user.column(name).dtype == "category"}
        bound = {name for name in features if self._binding.column(name).dtype == "category"}
        lost = {name for name in given - bound if not self._binding.expectations[name].levels}
        gained = bound - given
        return [name for name in features if name in lost | gained] if lost and gained else []

    def _missing_integer_categories(self, row: int) -> list[str]:
        """The features that a row lacks, which the user holds as categoricals of integers and the model does not."""
        if self._user is None:
            return []
        names = []
        for name in self._binding.features:
            given = self._user.column(name)
            has_integers = given.dtype == "category" and given.cat.categories.dtype.kind in "iu"
            if has_integers and pd.isna(given.iloc[row]) and self._binding.expectations[name].categories is None:
                names.append(name)
        return names

    def _difference(self, reading: _Reading) -> Difference | None:
        """Where the original's outputs, or else its labels, differ from the copy's."""
        rows = np.arange(self._binding.n_rows) if reading.is_whole_table else self._rows
        compared = self._rows if reading.is_whole_table else slice(None)
        inputs = self._inputs(rows, reading)
        classes = self._model.info.classes
        expected = self._model.predict_original(inputs, reading.passes_frames)[compared]
        difference = Difference.between(self._found, expected, classes)
        if difference is not None or classes is None:
            return difference

        # A model may give only probabilities. A method that needs its labels then fails with the cause.
        with suppress(PredictionFailed):
            found_classes = self._model.predict_classes(self._binding.frame(rows))[compared]
            expected_classes = self._model.predict_original_classes(inputs, reading.passes_frames)[compared]
            for row in np.flatnonzero(found_classes != expected_classes).tolist():
                return Difference(row, repr(classes[found_classes[row]]), repr(classes[expected_classes[row]]))
        return None

    def _inputs(self, rows: Ints, reading: _Reading) -> Inputs:
        """The rows with the columns that the model was fitted on, in its order and under its names."""
        model = self._model
        if self._user is None:
            return model.training_layout(self._binding.frame(rows))
        names = dict(zip(model.feature_positions.tolist(), self._binding.features, strict=True))
        for position, name in enumerate(model.column_names or []):
            if name in self._user.positions:
                names[position] = name

        given = self._user.frame.iloc[rows]
        # A column that the model drops may be absent. Any other stands in for it, and is then overwritten.
        positions = [self._user.positions[names[column]] if column in names else 0 for column in range(model.n_columns)]
        frame = given.iloc[:, positions].copy()
        bound = self._binding.frame(rows).set_axis(self._binding.features, axis=1).set_axis(frame.index)
        for column in range(model.n_columns):
            if column not in names:
                frame.isetitem(column, 0.0)
            elif names[column] in reading.keeps_markers:
                cells = _with_markers_of(self._user, frame.iloc[:, column], bound[names[column]])
                frame.isetitem(column, cells)  # type: ignore[arg-type]
            elif names[column] in reading.converted:
                frame.isetitem(column, bound[names[column]])  # type: ignore[arg-type]

        if model.column_names is None:
            return model.training_layout(frame)
        has_own_names = all(names.get(column) == name for column, name in enumerate(model.column_names))
        return frame if has_own_names else frame.set_axis(model.column_names, axis=1)

    def _refusal(self, difference: Difference) -> ExplainError:
        facts = (
            f"For row {self._rows[difference.position]}, your model predicts {difference.expected}, but "
            f"{difference.found} as it would be explained."
        )
        disputed = self._moved_categories()
        if disputed:
            return Mismatch(
                f"{facts} It is not certain which of {listed(disputed)} were categories in training. Say so with the "
                "hint `levels`, as in `explain.adapt(model, levels={name: list(X[name].cat.categories)})`.",
                "levels",
            )
        if self._spoilt_integers:
            return Mismatch(
                f"{facts} That row lacks {listed(self._spoilt_integers)}, and pandas makes a huge number of NaN when "
                "it joins categoricals of integers. Use floats there, in training too."
            )
        return UnusableModel(f"{facts} So it is not explained. {self._likely_cause(self._rows[difference.position])}")

    def _likely_cause(self, row: int) -> str:
        if self._user is not None:
            for feature in self._binding.features:
                cell = self._user.column(feature).iloc[row]
                value = self._binding.column(feature).iloc[row]
                if isinstance(value, str) and not isinstance(cell, str):
                    return (
                        f"There {feature!r} holds {cell!r}, which would reach it as {value!r}. Give that column "
                        "values of one type: numbers, text, dates or categories."
                    )
        return (
            "Look for a step that draws at random or keeps state between calls, and for a model that was fitted again "
            "after `adapt`. Otherwise, please report this fault."
        )
