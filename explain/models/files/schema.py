"""The checks of a skops file's schema, which run before anything in the file is imported or built.

skops trusts a name for every kind of node, including those that call it with arguments from the file. So the list in
`allowed.toml` is of pairs: a loader, and an exact name.
"""

import json
import tomllib
from collections.abc import Collection, Iterator
from functools import cache
from importlib.resources import files
from typing import Any
from zipfile import ZipFile

from explain.errors import LimitExceeded, UnusableModel, listed
from explain.models.adapters.damage import damaged
from explain.models.adapters.registry import ADAPTERS, BY_PACKAGE, require_uploadable
from explain.models.files import trust
from explain.models.files.archive import SCHEMA, check_unpacked_size
from explain.models.files.repairs import Node, repair

# Levels of JSON. Each estimator inside another adds about eight.
MAX_DEPTH = 200
# skops's protocol 0 names functions in a place that is not checked.
PROTOCOLS = (1, 2)
_MAX_NAME_LENGTH = 120
TOO_DEEP = f"The model is nested more than {MAX_DEPTH} levels deep. Flatten its pipelines, and save it again."


def checked_schema(archive: ZipFile, trusted: Collection[str]) -> tuple[Node, list[Node]]:
    """The root of the file's schema, and all its nodes, repaired and checked. `trusted` names packages of own code."""
    try:
        root = json.loads(archive.read(SCHEMA))
    except RecursionError as error:
        raise LimitExceeded(TOO_DEEP) from error
    if root["protocol"] not in PROTOCOLS:
        raise UnusableModel("The file was saved by too old or too new a skops. Save it again with skops 0.16.")
    nodes = list(_repaired_nodes(root))
    _check_names(nodes, trusted)
    _check_ids(nodes)
    check_unpacked_size(sum(_unpacked_size(node, archive) for node in _nodes_with_files(nodes)))
    return root, nodes


@cache
def allowed() -> frozenset[tuple[str, str, str]]:
    """Every (loader, module, name) that a file may hold."""
    loaders = tomllib.loads(files(__package__).joinpath("allowed.toml").read_text())
    entries: set[tuple[str, str, str]] = set()
    for loader, modules in loaders.items():
        for module, names in modules.items():
            entries.update((loader, module, name) for name in names.split())
    for adapter in ADAPTERS:
        for module, classes in adapter.skops_classes.items():
            entries.update(("ObjectNode", module, name) for name in classes)
    return frozenset(entries)


def not_allowed(names: list[str]) -> UnusableModel:
    """The refusal of a model that holds these classes or functions."""
    shortened = [name[:_MAX_NAME_LENGTH] for name in names]
    libraries = ", ".join(
        adapter.distribution for adapter in ADAPTERS if adapter.distribution and adapter.can_be_uploaded
    )
    return UnusableModel(
        f"The model holds {listed(shortened)}, which a model file may not hold. Only a fixed list of classes and "
        f"functions from {libraries} and NumPy is allowed, besides those of your own packages. Use a "
        "built-in step in its place, or call it from a function in such a package. The Python library's `Explainer` "
        "takes any model as it is."
    )


def not_importable(names: list[str]) -> UnusableModel:
    """The refusal of a model that holds lambdas, or code that only the user's running program has."""
    return UnusableModel(
        f"The model holds {listed([name[:_MAX_NAME_LENGTH] for name in names])}. A file holds only the names of "
        "classes and functions, so a lambda, or one that is defined in a script, a notebook, a function or a class, "
        "cannot be found again. Define it with `def` or `class` at the top level of a module in an installed package, "
        f"import it from there, and fit the model again. Then name that package in {trust.VARIABLE}. Use a built-in "
        "step if there is one. The Python library's `Explainer` takes any model as it is."
    )


def is_own_module(module: str) -> bool:
    """Whether a module may hold a team's own code. Of a library that has an adapter, only the listed names count."""
    return trust.can_be_trusted(module) and module.partition(".")[0] not in BY_PACKAGE


def _repaired_nodes(root: Node) -> Iterator[Node]:
    """Every node, level by level. There is no recursion, so deep nesting cannot overflow the stack."""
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


def _check_names(nodes: list[Node], trusted: Collection[str]) -> None:
    """Trusted modules are imported only once every other name has passed."""
    unlisted = {(node["__loader__"], node["__module__"], node["__class__"]) for node in nodes} - allowed()
    local = {f"{module}.{name}" for _, module, name in unlisted if module == "__main__" or name == "<lambda>"}
    if local:
        raise not_importable(sorted(local))
    own = {entry for entry in unlisted if is_own_module(entry[1])}
    _refuse_any({(module, name) for _, module, name in unlisted - own})
    untrusted = {(module, name) for _, module, name in own if not trust.is_within(module, trusted)}
    if untrusted:
        names = sorted(f"{module}.{name}" for module, name in untrusted)
        raise trust.not_trusted(names, [module for module, _ in untrusted])
    for loader, module, name in sorted(own):
        trust.require_defined(loader, module, name, trusted)


def _refuse_any(refused: set[tuple[str, str]]) -> None:
    """Refuse a file that holds these pairs of module and name, which no setting can allow."""
    if not refused:
        return
    unknown = refused - {(module, name) for _, module, name in allowed()}
    for module, _ in sorted(unknown):
        require_uploadable(module.partition(".")[0])
    if unknown:
        raise not_allowed(sorted(f"{module}.{name}" for module, name in unknown))
    # The names are allowed, but under another loader.
    raise UnusableModel(
        f"The file holds {listed(sorted(name for _, name in refused))} in a form that is not accepted. "
        "If an older skops wrote it, save it again with skops 0.16."
    )


def _check_ids(nodes: list[Node]) -> None:
    """skops builds one object for each id, and only objects with an id can be found and checked afterwards."""
    kinds: dict[int, tuple[str, str]] = {}
    for node in nodes:
        kind = (node["__loader__"], node["__class__"])
        if not node["__id__"] or kinds.setdefault(node["__id__"], kind) != kind:
            raise damaged("its objects are not numbered properly")


def _nodes_with_files(nodes: list[Node]) -> list[Node]:
    """The nodes whose data is a member of the archive. An object that occurs several times is listed once."""
    distinct = {(node["__id__"], node["file"]): node for node in nodes if "file" in node}
    return list(distinct.values())


def _unpacked_size(node: Node, archive: ZipFile) -> int:
    if node["__loader__"] != "SparseMatrixNode":
        return archive.getinfo(node["file"]).file_size
    with archive.open(node["file"]) as member, ZipFile(member) as inner:  # a sparse matrix is an archive itself
        return sum(array.file_size for array in inner.infolist())
