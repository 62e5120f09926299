"""The check that a skops file passes before anything in it is imported or built.

skops trusts a name for every kind of node, including those that call it with arguments from the file. So the list in
`allowed.toml` is of pairs: a loader, and an exact name.
"""

import json
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any
from zipfile import ZipFile

from explain.errors import LimitExceeded, UnusableModel, listed
from explain.models.files.archive import SCHEMA, check_unpacked_size, damaged
from explain.models.files.repairs import Node, repair

MAX_DEPTH = 200  # of JSON; each estimator inside another adds about eight
PROTOCOLS = (1, 2)  # protocol 0 names functions in another place than the one that is checked
TOO_DEEP = f"The model is nested more than {MAX_DEPTH} levels deep. Flatten its pipelines, and save it again."


def checked_schema(archive: ZipFile) -> tuple[Node, list[Node]]:
    """The root of the file's description, and all its nodes."""
    try:
        root = json.loads(archive.read(SCHEMA))
    except RecursionError as error:
        raise LimitExceeded(TOO_DEEP) from error
    if root["protocol"] not in PROTOCOLS:
        raise UnusableModel("The file was saved by too old or too new a skops. Save it again with skops 0.16.")
    nodes = list(_nodes(root))
    _check_names(nodes)
    _check_identities(nodes)
    check_unpacked_size(sum(_unpacked_size(node, archive) for node in _with_files(nodes)))
    return root, nodes


@cache
def allowed() -> frozenset[tuple[str, str, str]]:
    """Every (loader, module, name) that a file may hold."""
    loaders = tomllib.loads(files(__package__).joinpath("allowed.toml").read_text())
    return frozenset(
        (loader, module, name)
        for loader, modules in loaders.items()
        for module, names in modules.items()
        for name in names.split()
    )


def refusal_of(names: list[str]) -> UnusableModel:
    return UnusableModel(
        f"The model holds {listed(name[:120] for name in names)}, which cannot travel in a model file: only a fixed "
        "list of classes and functions from scikit-learn, XGBoost, LightGBM and NumPy can, and no lambda, function or "
        "class of your own. Use a built-in step in its place, or apply that step to the table beforehand. The Python "
        "library's `Explainer` takes any model as it is."
    )


def _nodes(root: Node) -> Iterator[Node]:
    level: list[Any] = [root]
    for _ in range(MAX_DEPTH):
        below: list[Any] = []
        for value in level:
            if type(value) is dict and type(value.get("__loader__")) is str:
                repair(value)
                yield value
            below += value.values() if type(value) is dict else value
        level = [value for value in below if type(value) in (dict, list)]
    if level:
        raise LimitExceeded(TOO_DEEP)


def _check_names(nodes: list[Node]) -> None:
    held = {(node["__loader__"], node["__module__"], node["__class__"]) for node in nodes}
    if not (refused := {pair[1:] for pair in held - allowed()}):
        return
    unknown = refused - {pair[1:] for pair in allowed()}
    if unknown:
        raise refusal_of(sorted(f"{module}.{name}" for module, name in unknown))
    raise UnusableModel(
        f"The file holds {listed(sorted(name for _, name in refused))} in a form that is not accepted. "
        "If an older skops wrote it, save it again with skops 0.16."
    )


def _check_identities(nodes: list[Node]) -> None:
    """skops builds one object for each id, and only objects with an id can be found and checked afterwards."""
    kinds: dict[int, tuple[str, str]] = {}
    for node in nodes:
        kind = node["__loader__"], node["__class__"]
        if not node["__id__"] or kinds.setdefault(node["__id__"], kind) != kind:
            raise damaged("its objects are not numbered properly")


def _with_files(nodes: list[Node]) -> list[Node]:
    return list({(node["__id__"], node["file"]): node for node in nodes if "file" in node}.values())


def _unpacked_size(node: Node, archive: ZipFile) -> int:
    if node["__loader__"] != "SparseMatrixNode":
        return archive.getinfo(node["file"]).file_size
    with archive.open(node["file"]) as member, ZipFile(member) as inner:  # a sparse matrix is an archive itself
        return sum(array.file_size for array in inner.infolist())
