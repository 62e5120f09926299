"""Which of a dataset's columns a model's input, or a name in a request, stands for. This needs only their names."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from unicodedata import normalize

from explain.errors import InvalidRequest, Mismatch, listed, suggestion
from explain.models.info import ModelInfo
from explain.tables.info import TableInfo

# The ways in which names are normalised before they are compared, from strict to loose.
# Some libraries store `a b` as `a_b`, and a label of a MultiIndex as `('a', 'b')`. macOS stores accents apart.
_SPELLINGS: list[Callable[[str], str]] = [
    lambda name: name,
    lambda name: name.replace(" ", "_"),
    lambda name: name.strip().casefold(),
    lambda name: re.sub(r"([\s_]|^\('|', '|'\)$)+", "_", normalize("NFC", name.casefold())).strip("_"),
]


def feature_columns(model: ModelInfo, table: TableInfo, reserved: Collection[str]) -> list[str]:
    """The dataset's column for each of the model's inputs. `reserved` have a role, such as the target."""
    if model.features is None or is_positional(model, table):
        candidates = [name for name in table.names if name not in reserved]
        return _by_position(model.n_features, candidates)
    return list(_remembered_columns(tuple(model.features), tuple(table.names), tuple(reserved)))


@lru_cache(maxsize=64)  # Every request asks several times.
def _remembered_columns(features: tuple[str, ...], names: tuple[str, ...], reserved: tuple[str, ...]) -> list[str]:
    return columns_by_name(list(features), list(names), reserved)


def matching_column(name: str, columns: Sequence[str], field: str) -> str:
    """The column that a name in a request stands for, by the same rules as for a feature.

    A name that matches none is returned as it is. `field` is the request's key that holds it.
    """
    if name in columns:
        return name
    for spell in _SPELLINGS:
        found = [column for column in columns if spell(column) == spell(name)]
        if len(found) > 1:
            raise InvalidRequest(f"{name!r} could be any of the columns {listed(found)}. Write one exactly.", field)
        if found:
            return found[0]
    return name


def is_positional(model: ModelInfo, table: TableInfo) -> bool:
    """Whether the model has no names, or only the numbers that pandas gives the columns of a headerless file."""
    if model.features is None:
        return True
    return all(name.isdecimal() for name in model.features) and not any(name.isdecimal() for name in table.names)


def _by_position(n_features: int, candidates: list[str]) -> list[str]:
    if len(candidates) != n_features:
        raise Mismatch(
            f"The model was fitted on {n_features} columns without names, and the dataset has {len(candidates)} "
            f"besides any target and weights: {listed(candidates)}. Name the target, keep only the model's columns "
            "in its order, or give the model feature names: fit it on a DataFrame, or supply them with the upload."
        )
    return candidates


def columns_by_name(features: list[str], names: list[str], reserved: Collection[str]) -> list[str]:
    """For each feature, the one of the columns' `names` that matches it."""
    column_of: dict[str, str] = {}
    for spell in _SPELLINGS:
        open_features = _by_spelling(features, column_of.keys(), spell)
        open_columns = _by_spelling(names, set(column_of.values()), spell)
        for spelling, wanted in open_features.items():
            offered = open_columns.get(spelling, [])
            if len(wanted) != 1 or len(offered) != 1:
                continue
            # A column that has a role is a feature only under exactly the same name.
            if offered == wanted or offered[0] not in reserved:
                column_of[wanted[0]] = offered[0]
        if len(column_of) == len(features):
            return [column_of[feature] for feature in features]

    absent = [feature for feature in features if feature not in column_of]
    taken = {*column_of.values(), *reserved}
    spare = [name for name in names if name not in taken]
    raise _absent_columns(absent, spare)


def _by_spelling(names: list[str], matched: Collection[str], spell: Callable[[str], str]) -> dict[str, list[str]]:
    """The names that are not yet matched, grouped by their normalised spelling."""
    groups: dict[str, list[str]] = {}
    for name in names:
        if name not in matched:
            groups.setdefault(spell(name), []).append(name)
    return groups


def _absent_columns(absent: list[str], spare: list[str]) -> Mismatch:
    first, *others = absent
    loosest = _SPELLINGS[-1]
    candidates = [name for name in spare if loosest(name) == loosest(first)]
    if len(candidates) > 1:
        return Mismatch(f"The model's column {first!r} could be any of {listed(candidates)}. Rename one to {first!r}.")
    sentences = [f"The model needs the column {first!r}, which the dataset lacks."]
    if spare:
        sentences.append(suggestion(first, spare, "Its spare columns are"))
    if others:
        sentences.append(f"It also lacks {listed(others)}.")
    sentences.append("Add or rename columns to match.")
    return Mismatch(" ".join(sentences))
