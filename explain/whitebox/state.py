"""A white box as plain JSON. Users keep files that hold this, so every version that was ever written must load."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from explain.errors import UnusableModel
from explain.values import Cell
from explain.whitebox.basis import Basis
from explain.whitebox.box import WhiteBox
from explain.whitebox.features import Feature
from explain.whitebox.linear import Linear
from explain.whitebox.tree import Tree

VERSION = 1
T = TypeVar("T", Tree, Basis)

_DTYPES: dict[str, type] = dict.fromkeys(["feature", "left", "n_rows", "ramps", "flags", "codes"], int)
_DTYPES["on_levels"] = bool


class Stored(NamedTuple):
    box: WhiteBox
    labels: list[Cell] | None
    """A classifier's label for each of the box's outputs."""
    is_named: bool = True
    """Whether it was fitted on named columns."""


def dump_state(stored: Stored) -> dict[str, Any]:
    box, linear = stored.box, None
    if box.linear is not None:
        fitted = {"coefficients": box.linear.coefficients.T.tolist(), "intercepts": box.linear.intercepts.tolist()}
        linear = _lists(box.linear.basis) | fitted
    return {
        "version": VERSION,
        "features": [feature.model_dump(exclude_defaults=True) for feature in box.features],
        "is_named": stored.is_named,
        "labels": stored.labels,
        "link": box.link,
        "trees": [_lists(tree) | {"goes_left": _codes(tree)} for tree in box.trees],
        "linear": linear,
    }


def load_state(state: dict[str, Any]) -> Stored:
    if (version := state.get("version")) != VERSION:
        raise UnusableModel(
            f"This white box is stored in format {version!r}, and this release reads format {VERSION}. "
            "Upgrade explain-service."
        )
    try:
        return _load(state)
    except (LookupError, TypeError, ValueError) as error:
        raise UnusableModel(f"This white box's state is damaged ({error}). Download it again.") from error


def _load(state: dict[str, Any]) -> Stored:
    features, linear = [Feature.model_validate(feature) for feature in state["features"]], None
    trees = [_tree(fields, max(feature.n_codes for feature in features)) for fields in state["trees"]]
    if fields := state["linear"]:
        linear = Linear(_arrays(Basis, fields), np.array(fields["coefficients"]).T, np.array(fields["intercepts"]))
    box = WhiteBox(features, state["link"], trees, linear)
    if box.predict(np.zeros((len(features), 1))).shape != (1, len(state["labels"] or [None])):
        raise ValueError("its outputs do not match its classes")
    return Stored(box, state["labels"], state["is_named"])


def _lists(arrays: Tree | Basis) -> dict[str, Any]:
    return {name: array.tolist() for name, array in arrays._asdict().items()}


def _arrays(kind: type[T], fields: dict[str, Any]) -> T:
    return kind._make(np.array(fields[name], dtype=_DTYPES.get(name, float)) for name in kind._fields)


def _codes(tree: Tree) -> list[list[int]]:
    """For each node, the levels that go left, with -1 for a missing value."""
    return [
        np.flatnonzero(goes_left[:-1] & on_levels).tolist() + [-1] * int(goes_left[-1]) if left >= 0 else []
        for goes_left, on_levels, left in zip(tree.goes_left, tree.on_levels, tree.left, strict=True)
    ]


def _tree(fields: dict[str, Any], n_codes: int) -> Tree:
    goes_left = np.zeros((len(fields["left"]), n_codes + 1), dtype=bool)
    for node, codes in enumerate(fields["goes_left"]):
        goes_left[node, codes] = True
    if not all(left == -1 or node < left < len(goes_left) - 1 for node, left in enumerate(fields["left"])):
        raise ValueError("a tree has a cycle, or a node out of range")
    return _arrays(Tree, fields | {"goes_left": []})._replace(goes_left=goes_left)
