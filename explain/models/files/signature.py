"""Gives a folder's model the names and types of the columns that its manifest lists."""

from collections.abc import Callable

from explain.errors import UnusableModel, listed
from explain.models.adapters.manifest import Manifest
from explain.models.hints import ModelHints
from explain.models.model import Model


def load_with_signature(load: Callable[[ModelHints], Model], manifest: Manifest, hints: ModelHints) -> Model:
    """`load` reads the model's file under some hints."""
    names = list(manifest.columns)
    if not names:
        return load(hints)
    if hints.features not in (None, names):
        raise UnusableModel(f"The model knows its features: {listed(names)}. Leave out `features`.", "features")

    model = _load_named(load, hints, names)
    features = _as_in_signature(model.info.features or [], names)
    if manifest.reads_by_position and not model.chain.steps and features != names:
        raise UnusableModel(
            f"The model was fitted on {listed(features)}, but its signature has {listed(names)}, and it takes columns "
            "by position. Save it again with the signature of its training rows."
        )
    return model.with_stated_dtypes([manifest.columns[name] for name in features])


def _load_named(load: Callable[[ModelHints], Model], hints: ModelHints, names: list[str]) -> Model:
    """The signature's names serve only a model that has none. It may list more columns, or list them in any order."""
    named = hints.model_copy(update={"features": names})
    try:
        model = load(hints)
    except UnusableModel as error:
        if error.field != "features":
            raise
        return load(named)
    if model.info.features is not None:
        return model
    if model.info.n_features != len(names):
        raise UnusableModel(
            f"The model takes {model.info.n_features} features, but its signature has {len(names)}: {listed(names)}. "
            "Save it again with the signature of its training rows."
        )
    return load(named)


def _as_in_signature(features: list[str], names: list[str]) -> list[str]:
    """The signature's spelling of each feature. Some libraries store names with underscores for spaces."""
    spellings = {name.replace(" ", "_"): name for name in names} | {name: name for name in names}
    absent = [feature for feature in features if feature not in spellings]
    if absent:
        raise UnusableModel(
            f"The model was fitted on {listed(absent)}, which its signature lacks. "
            "Save it again with the signature of its training rows."
        )
    return [spellings[feature] for feature in features]
