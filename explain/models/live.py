"""From the object that a user hands to the library, to a `Model`."""

import inspect
from dataclasses import dataclass
from typing import Any

import pandas as pd

from explain.errors import UnusableModel, listed
from explain.models.adapters.estimator import EstimatorAdapter
from explain.models.adapters.registry import adapter_for
from explain.models.adapters.sklearn.structure import unwrap
from explain.models.hints import NO_HINTS, ModelHints
from explain.models.model import Model
from explain.models.own_code import columns_named, ends_in_own_code, tried_model
from explain.models.pipelines.inputs import recorded_names
from explain.models.pipelines.user_code import has_user_code
from explain.models.user_frames import given_user_frames


@dataclass(frozen=True)
class HintedCode:
    """The user's own code with its hints. What it takes and gives shows only once there are rows to try it on."""

    model: Any
    hints: ModelHints


def adapt(model: Any, **hints: Any) -> Model | HintedCode:
    """Tell any fitted model or function what it does not record about itself, and return it ready for `Explainer`.

    Your object is left as it was. A hint that the model's own record or its predictions contradict is refused.

    Parameters
    ----------
    model : estimator, Booster or function
        Anything that `Explainer` takes.
    features : list of str, optional
        The names of the columns that it takes, in the order of training.
    classes : list, optional
        The labels of classes 0, 1, 2 and so on: of its columns of probabilities, or of the codes that it predicts.
        If it gives one probability, that is the second class's.
    levels : dict of str to list, optional
        For each categorical feature of a booster or of your own code, its categories in the order of their codes.
    missing : float, optional
        The number that stood for a missing value in training, for a booster or for your own code. It is 0 for a
        booster that was fitted on a sparse matrix, and NaN says that there was none.
    link : {"identity", "log", "logit"}, optional
        The scale on which it adds its effects. Interactions and SHAP values are measured there.

    Examples
    --------
    >>> from explain import Explainer, Performance, adapt, demo
    >>> def chance_of_dear(flats):
    ...     return (flats["area"] / 150).clip(0, 1)
    >>> flats = demo.flats()
    >>> price = (flats["rent"] > 1200).map({False: "cheap", True: "dear"})
    >>> model = adapt(chance_of_dear, features=["area"], classes=["cheap", "dear"])
    >>> Explainer(model, flats, price).run(Performance()).models[0].metrics["auc"] > 0.8
    True
    """
    checked_hints = ModelHints(**hints)
    if isinstance(model, Model | HintedCode):
        raise UnusableModel("The model has been adapted already. Give all its hints in one call to `adapt`.")
    inner, _ = _unpacked(model, checked_hints, None)
    if ends_in_own_code(inner) or has_user_code(inner):
        return HintedCode(model, checked_hints)
    return as_model(HintedCode(model, checked_hints), None)


def as_model(
    given: Any,
    features: pd.DataFrame | None,
    target: pd.Series | None = None,
    original: Any = None,
    hash: str | None = None,
) -> Model:
    """`features` holds the user's columns that have no role. They and the target serve to try the user's own code.

    `original` is the frame as the user gave it, in any library. `hash` is that of the model's file, if it has one.
    """
    if isinstance(given, Model):
        return given
    model, hints = (given.model, given.hints) if isinstance(given, HintedCode) else (given, NO_HINTS)
    model, hints = _unpacked(model, hints, features)
    if target is not None:
        adapter_for(model).require_target(target)
    if features is None:
        return Model.of(model, hash, hints=hints)
    is_own = ends_in_own_code(model)
    # An adapter that stands in its model's place prepares the rows itself.
    if is_own or (has_user_code(model) and adapter_for(model).has_sklearn_interface):
        features = columns_named(features, hints.features) if hints.features else features
        model, features = given_user_frames(model, features, original)
    if is_own:
        model = tried_model(model, features, hints, target)
    return Model.of(model, hash, features, hints)


def _unpacked(model: Any, hints: ModelHints, sample: pd.DataFrame | None) -> tuple[Any, ModelHints]:
    """The model to explain. The hints gain the names of its columns, if only what was around it knew them."""
    model, names = adapter_for(_owner_of_method(model)).contents(sample)
    if names is None or recorded_names(model) is not None:
        return model, hints
    if hints.features is None:
        return model, hints.model_copy(update={"features": names})
    if hints.features != names:
        raise UnusableModel(f"The model knows its features: {listed(names)}. Leave out `features`.", "features")
    return model, hints


def _owner_of_method(model: Any) -> Any:
    """A model in place of the method by which it would be explained anyway. Anything else as it is.

    The model knows its columns and its classes, and may run on a faster engine.
    """
    if not inspect.ismethod(model) or isinstance(model.__self__, type):
        return model
    owner = model.__self__
    final = adapter_for(unwrap(owner).final)
    predicts_labels = isinstance(final, EstimatorAdapter) and (
        hasattr(owner, "predict_proba") or final.classes is not None
    )
    explained_method = "predict_proba" if predicts_labels else "predict"
    return owner if model.__name__ == explained_method else model
