"""Edits to a skops file's schema, where loading it as written would be unsafe or wrong.

They are made before the schema's names are checked, so their results are checked too.
"""

from typing import Any

import numpy as np

from explain.models.files import exact_values

# One object in a skops file's schema.
Node = dict[str, Any]

DISTRIBUTION_MODULES = ("scipy.stats._continuous_distns", "scipy.stats._discrete_distns")


def repair(node: Node) -> None:
    """Edit a node in place, if it needs that."""
    if node["__loader__"] == "DictNode" and "false" in node["content"]:
        _restore_false_key(node)
    elif node["__module__"] in DISTRIBUTION_MODULES:
        _name_distribution(node)
    elif node["__class__"] == "NAType":
        # There is only one, so it is named, and no file can give it attributes.
        node.update(__loader__="FunctionNode", __module__="pandas", __class__="NA", content=None)
    elif node["__class__"] == "SavedValue" and node["__module__"] == exact_values.__name__:
        node["__class__"] = "rebuild"
    elif node["__class__"] == "BSpline" and node["__loader__"] == "ObjectNode":
        _construct_spline(node)


def _restore_false_key(node: Node) -> None:
    """skops reads the key False as `bool("false")`, which is True: `class_weight={False: 1, True: 5}` loses one."""
    content = node["content"]
    key_type = node["key_types"]["content"][list(content).index("false")]
    if key_type["__class__"] in ("bool", "bool_"):
        # `bool("")` is False.
        node["content"] = {"" if key == "false" else key: value for key, value in content.items()}


def _name_distribution(node: Node) -> None:
    """SciPy executes text from a distribution's saved state. Drop that state, and name SciPy's own instance."""
    name = node["__class__"].removesuffix("_gen")
    node.update(__loader__="FunctionNode", __module__="scipy.stats", __class__=name, content=None)


def _construct_spline(node: Node) -> None:
    """A spline's saved state differs between SciPy releases, but its constructor's arguments do not."""
    state = node["content"]
    if state["__loader__"] == "TupleNode":  # from SciPy 1.18, which wraps the spline proper
        state = state["content"][0]["content"]
    fields = {key.lstrip("_"): value for key, value in state["content"].items()}
    arguments = {
        "__loader__": "TupleNode",
        "__module__": "builtins",
        "__class__": "tuple",
        "__id__": -node["__id__"],  # The file's own ids are positive.
        "content": [fields[key] for key in ("t", "c", "k", "extrapolate")],
    }
    node.update(__loader__="ConstructorFromReduceNode", __module__=__name__, __class__="spline", content=arguments)


def spline(knots: Any, coefficients: Any, degree: int, extrapolate: Any) -> Any:
    """Build a saved spline. `allowed.toml` names this function."""
    from scipy.interpolate import BSpline

    if np.ptp(knots):
        return BSpline(knots, coefficients, degree, extrapolate)
    # A constant column has equal knots, which SciPy refuses. So it checks the rest with other knots in their place.
    checked = BSpline(np.arange(len(knots)), coefficients, degree, extrapolate)
    return BSpline.construct_fast(np.full(len(knots), float(knots[0])), checked.c, checked.k, checked.extrapolate)
