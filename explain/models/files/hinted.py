"""Applies an upload's hints to an estimator. A native booster takes its hints as it is read."""

from typing import Any

import pandas as pd

from explain.errors import UnusableModel, listed
from explain.models.files import boosters
from explain.models.files.booster_facts import feature_names
from explain.models.files.hints import NO_HINTS, ModelHints
from explain.models.files.xgboost_file import ask_for_lost_levels
from explain.models.model import Model
from explain.models.steps import THRESHOLDED, unwrap


def hinted_model(estimator: Any, hints: ModelHints, hash: str) -> Model:
    estimator = _with_levels(estimator, hints)
    model = Model.of(estimator, hash)
    if hints == NO_HINTS or isinstance(estimator, boosters.BoosterModel):
        return model
    if hints.levels:
        raise UnusableModel(
            "`levels` is for a booster with no steps around it. Any other model must hold its levels itself.", "levels"
        )
    model.info = model.info.model_copy(update={"features": _features(model, hints), "classes": _classes(model, hints)})
    model.labels = pd.Index(model.info.features or model.labels)
    return model


def _with_levels(estimator: Any, hints: ModelHints) -> Any:
    chain = unwrap(estimator)
    final = chain.final
    booster = final._Booster if boosters.is_estimator(final) else final
    lost = getattr(booster, "lost_levels", [])
    if unknown := [name for name in lost if name not in (hints.levels or {})]:
        raise ask_for_lost_levels(unknown)
    if boosters.is_booster(estimator):
        return boosters.adapt(estimator, hints)
    is_alone = not chain.steps and not chain.wrapped_in("TransformedTargetRegressor", *THRESHOLDED)
    if hints.levels and is_alone and boosters.is_estimator(final):
        return boosters.adapt_estimator(final, hints)
    return estimator


def _features(model: Model, hints: ModelHints) -> list[str] | None:
    if model.info.features is None:
        return feature_names([], model.info.n_features, hints) or None
    if hints.features not in (None, model.info.features):
        raise UnusableModel(
            f"The model knows its features: {listed(model.info.features)}. Leave out `features`.", "features"
        )
    return model.info.features


def _classes(model: Model, hints: ModelHints) -> list[str] | None:
    known = model.info.classes
    if hints.classes is None:
        return known
    labels = [str(label) for label in boosters.class_labels(len(known or []), hints)]
    if labels != known and list(model.chain.final.classes_) != list(range(len(labels))):
        raise UnusableModel(f"The model knows its classes: {listed(known or [])}. Leave out `classes`.", "classes")
    return labels
