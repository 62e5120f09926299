"""The columns that a whole model was fitted on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from explain.errors import UnusableModel
from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.registry import adapter_for
from explain.models.adapters.sklearn.structure import members, unwrap
from explain.models.adapters.third_party.lookup import step_columns
from explain.models.binding.expectations import Expectation
from explain.models.pipelines.tracing import ModelExpectations, trace_columns
from explain.tables.frames import column_name

# These ensembles turn a DataFrame into an array before their members see it.
_PASS_ARRAYS_TO_MEMBERS = ("Bagging", "AdaBoost")


class InputColumns(NamedTuple):
    names: list[str] | None
    """None if it was fitted on a bare array."""
    expectations: ModelExpectations


def input_columns(estimator: Any, sample: pd.DataFrame | None) -> InputColumns:
    """If the model starts with the user's own code, and that records no names, it takes frames like `sample`."""
    names = recorded_names(estimator)
    if names is not None:
        return InputColumns(names, _named_expectations(estimator, names))

    readers = list(_first_readers(estimator))
    innermost = adapter_for(readers[-1])
    if sample is not None and innermost.is_user_code:
        expectations = ModelExpectations([Expectation.of_dtype(dtype) for dtype in sample.dtypes])
        return InputColumns([column_name(label) for label in sample.columns], expectations)

    for reader in readers:
        n_columns = adapter_for(reader).n_features
        if n_columns:
            return InputColumns(None, trace_columns(estimator, int(n_columns)))
    if innermost.is_user_code:
        raise UnusableModel(
            f"The model's first step ({innermost.name}) does not record the columns that it was fitted on. Name them "
            "with the hint `features`, or save it with some of its rows, as in `dump_model(model, sample=X)`.",
            "features",
        )
    raise UnusableModel(
        f"The model's first step ({innermost.name}) does not record the columns that it was fitted on. "
        "Fit it on a DataFrame, picking any text column with a ColumnTransformer, or give a function of a DataFrame."
    )


def recorded_names(estimator: Any) -> list[str] | None:
    for reader in sorted(_first_readers(estimator), key=_may_have_rewritten_names):
        names = adapter_for(reader).feature_names
        if names is not None:
            return names
    return None


def _named_expectations(estimator: Any, names: list[str]) -> ModelExpectations:
    """A first step of another library than scikit-learn says for itself how it reads its columns."""
    steps = unwrap(estimator).steps
    if steps and not sklearn_type(steps[0]) and step_columns(steps[0]) is None:
        first = adapter_for(steps[0])
        if not first.is_user_code and first.feature_names == names:
            return ModelExpectations(first.expectations(len(names)))
    return trace_columns(estimator, len(names))


def _first_readers(estimator: Any) -> Iterator[Any]:
    """The estimator, and each of its parts that gets the input unchanged, from the outside in."""
    chain = unwrap(estimator)
    first = chain.steps[0] if chain.steps else chain.final
    yield estimator
    yield first
    name = sklearn_type(first) or ""
    if name == "FeatureUnion":
        yield from (part for _, part in first.transformer_list)
    elif not chain.steps and not name.startswith(_PASS_ARRAYS_TO_MEMBERS):
        for member in members(first):
            yield from _first_readers(member.estimator)


def _may_have_rewritten_names(reader: Any) -> bool:
    # A wrapper copies its names from the model inside it, and an ensemble from any one of its members.
    final = unwrap(reader).final
    return adapter_for(final).rewrites_feature_names or bool(members(final))
