"""What a whole model expects of each of its columns, found by following the column to whatever reads it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explain.models.adapters.base import ModelAdapter
from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.registry import adapter_for
from explain.models.adapters.sklearn import steps, structure
from explain.models.adapters.third_party.columns import StepColumns
from explain.models.adapters.third_party.lookup import step_columns
from explain.models.binding.expectations import DistinctValues, Expectation, Use
from explain.values import Ints

# Throughout, `sources` says for each column at some point in the model which of the model's inputs it still equals.
# This is the source of a column that a step has computed. How that is read says nothing about the inputs.
_COMPUTED = -1


@dataclass
class ModelExpectations:
    columns: list[Expectation]
    """For each column that the model was fitted on, what is known without a dataset."""
    final_models: list[tuple[ModelAdapter, Ints]] = field(default_factory=list)
    """Each single model that some inputs reach unchanged, with the sources of its columns."""

    def for_dataset(self, distinct_values: DistinctValues) -> list[Expectation]:
        """The expectations with their categorical dtypes, which some models can complete only from a dataset."""
        columns = list(self.columns)
        for adapter, sources in self.final_models:
            dtypes = adapter.category_dtypes(partial(_values_of_source, distinct_values, sources))
            for position, dtype in dtypes.items():
                source = sources[position]
                if source != _COMPUTED:
                    categories = _input_categories(dtype, columns[source], partial(distinct_values, int(source)))
                    columns[source] = replace(columns[source], categories=categories)
        return columns


def _input_categories(
    dtype: pd.CategoricalDtype, expected: Expectation, values: Callable[[], pd.Index]
) -> pd.CategoricalDtype:
    """The dtype that an input needs so as to reach a model as `dtype`, through steps that add or merge levels."""
    if not expected.added_levels:
        return dtype
    levels = dtype.categories
    if expected.has_unlisted_levels and pd.api.types.is_string_dtype(levels):
        levels = levels.append(pd.Index(values().tolist())).unique()
    return pd.CategoricalDtype(levels.drop(expected.added_levels, errors="ignore"), dtype.ordered)


def _values_of_source(distinct_values: DistinctValues, sources: Ints, position: int) -> pd.Index:
    source = int(sources[position])
    return pd.Index([]) if source == _COMPUTED else distinct_values(source)


def trace_columns(estimator: Any, n_columns: int) -> ModelExpectations:
    tracer = _Tracer(n_columns)
    tracer.through_model(estimator, np.arange(n_columns))
    return tracer.found


class _Tracer:
    """Follows the inputs through a model, and records how each is read.

    A method that follows them through steps returns the sources of the output, or None if it is all computed.
    Once an input's NaNs have been imputed, its source is its position plus the number of inputs.
    """

    def __init__(self, n_columns: int) -> None:
        self.found = ModelExpectations([Expectation() for _ in range(n_columns)])
        self._n_inputs = n_columns

    def through_model(self, estimator: Any, sources: Ints) -> None:
        chain = structure.unwrap(estimator)
        if structure.starts_by_casting_text(chain):
            self._record(sources, [Expectation(needs_categorical=True) for _ in sources])
        remaining = self._through_steps(chain.steps, sources)
        if remaining is None or (remaining == _COMPUTED).all():
            return
        if structure.members(chain.final):
            self._through_ensemble(chain.final, remaining)
        else:
            adapter = adapter_for(chain.final)
            self._record(remaining, adapter.expectations(len(remaining)))
            self.found.final_models.append((adapter, self._positions(remaining)))

    def _through_ensemble(self, ensemble: Any, sources: Ints) -> None:
        for member in structure.members(ensemble):
            self.through_model(member.estimator, sources[member.columns])
        if hasattr(ensemble, "estimators_features_"):  # Bagging needs even the columns that no member drew.
            self._record_use(sources, "unknown")
        if getattr(ensemble, "passthrough", False):  # Stacking appends the inputs to its members' predictions.
            n_predictions = ensemble.final_estimator_.n_features_in_ - len(sources)
            self.through_model(ensemble.final_estimator_, np.concatenate([_computed(n_predictions), sources]))

    def _through_steps(self, transformers: list[Any], sources: Ints) -> Ints | None:
        for transformer in transformers:
            following = self._through_step(transformer, sources)
            if following is None:
                return None
            sources = following
        return sources

    def _through_step(self, step: Any, sources: Ints) -> Ints | None:
        name = sklearn_type(step)
        if steps.keeps_values(step):
            return sources
        if name in structure.SIDE_BY_SIDE:
            return self._through_branches(step, sources)
        if name == "SimpleImputer":
            return self._through_imputer(step, sources)
        if name in steps.SELECTORS:
            is_kept = step.get_support()
            self._record_use(sources[~is_kept], "unknown")
            return np.asarray(sources[is_kept])
        described = step_columns(step)
        if described is not None and len(described.expectations) == len(sources):
            return self._through_described(described, sources)
        if name in steps.ENCODERS:
            self._record(sources, steps.encoder_expectations(step))
        elif name == "MissingIndicator":
            self._record(sources, steps.indicator_expectations(step))
        else:
            self._record_use(sources, steps.use_by(step))
        return None

    def _through_described(self, described: StepColumns, sources: Ints) -> Ints:
        """Through a step of another library."""
        self._record(sources, described.expectations)
        outputs = np.where(described.is_kept, sources[described.inputs], _COMPUTED)
        inner = described.inner
        if inner is not None:
            passed_on = self._through_steps(structure.flatten(inner.transformer), sources[inner.inputs])
            if passed_on is not None and len(passed_on) == len(inner.outputs):
                outputs[inner.outputs] = passed_on
        return outputs

    def _through_branches(self, step: Any, sources: Ints) -> Ints | None:
        parts = [sources[:0]]
        are_widths_known = True
        for branch in structure.branches(step, len(sources)):
            part = self._through_steps(structure.flatten(branch.transformer), sources[branch.columns])
            if part is None:
                part = _computed_output(step, branch)
            if part is None:
                are_widths_known = False
            else:
                parts.append(part)
        outputs = np.concatenate(parts)
        if are_widths_known:
            return outputs
        # The positions of the outputs are not known, so they cannot be followed further.
        self._record_use(outputs, "unknown")
        return None

    def _through_imputer(self, imputer: Any, sources: Ints) -> Ints:
        self._record(sources, steps.imputer_expectations(imputer))
        kept = sources[steps.imputed_columns(imputer)]
        if steps.imputes_only_nan(imputer):
            kept = np.where(kept == _COMPUTED, _COMPUTED, self._positions(kept) + self._n_inputs)
        return np.concatenate([kept, _computed(len(steps.flagged_columns(imputer)))])

    def _record(self, sources: Ints, expectations: list[Expectation]) -> None:
        for source, expected in zip(sources.tolist(), expectations, strict=False):
            if source == _COMPUTED:
                continue
            if source >= self._n_inputs and expected.saw_nan:
                # No NaN passes the imputer. This was None, which pandas turns into NaN when a step puts out a frame.
                expected = replace(expected, missing_markers=[None], saw_nan=False)
            self.found.columns[source % self._n_inputs].add(expected)

    def _record_use(self, sources: Ints, use: Use) -> None:
        for position in self._positions(sources).tolist():
            if position != _COMPUTED:
                self.found.columns[position].uses.add(use)

    def _positions(self, sources: Ints) -> Ints:
        """The sources as positions among the inputs, whether or not they have been imputed."""
        return np.where(sources == _COMPUTED, _COMPUTED, sources % self._n_inputs)


def _computed(n_columns: int) -> Ints:
    return np.full(n_columns, _COMPUTED)


def _computed_output(step: Any, branch: structure.Branch) -> Ints | None:
    """The sources of a branch that computes all of its output. None if the number of its columns is not known."""
    if sklearn_type(step) == "ColumnTransformer":
        return _computed(structure.branch_width(step, branch))
    outputs = steps.output_sources(structure.flatten(branch.transformer), branch.columns)
    return None if outputs is None else _computed(len(outputs))
