"""From a skops file to the object in it.

This calls the two steps beneath `skops.io.load`. That function would parse the file again and repeat a weaker audit,
and it gives no chance to check a booster before the booster's own parser sees it.
"""

import json
from typing import IO, Any

import sklearn
from scipy import sparse
from skops.io._audit import get_tree
from skops.io._utils import LoadContext

from explain.errors import UnusableModel
from explain.models.adapters.origin import package_of
from explain.models.adapters.registry import BY_PACKAGE, adapter_for, inherited_adapter_for
from explain.models.files.archive import open_archive
from explain.models.files.own_code import WithModules
from explain.models.files.probe import OtherRelease, parse_release
from explain.models.files.repairs import Node
from explain.models.files.schema import checked_schema, is_own_module
from explain.models.files.trust import is_within, trusted_modules

# The loaders whose objects may hold indices or settings that need checking.
_CHECKED_LOADERS = ("ObjectNode", "TreeNode", "SparseMatrixNode")


def read_skops(file: IO[bytes]) -> Any:
    with open_archive(file) as archive:
        root, nodes = checked_schema(archive, trusted_modules())
        _check_release(nodes)
        context = LoadContext(src=archive, protocol=root["protocol"])
        root_loader = get_tree(root, context, trusted=None)
    loaders = [loader for loader in context.memo.values() if type(loader).__name__ in _CHECKED_LOADERS]
    for loader in loaders:
        _check_before_building(loader)
    estimator = root_loader.construct()
    for loader in loaders:
        # A loader keeps what it built, so this is the very object in the estimator.
        _check_built(loader.construct())
    modules = sorted(module for module in {node["__module__"] for node in nodes} if _is_trusted(module))
    return WithModules(estimator, modules) if modules else estimator


def _is_trusted(module: str) -> bool:
    return is_own_module(module) and is_within(module, trusted_modules())


def _check_before_building(loader: Any) -> None:
    package, _, _ = loader.module_name.partition(".")
    if package in BY_PACKAGE:
        BY_PACKAGE[package].check_saved_state(loader.class_name, lambda: loader.attrs.construct())


def _check_built(part: Any) -> None:
    if sparse.issparse(part):
        part.check_format(full_check=True)
    elif package_of(part) in BY_PACKAGE:
        adapter_for(part).check_loaded()
    else:
        # A team's subclass runs its parent's compiled code, so it gets its parent's checks.
        inherited_adapter_for(part).check_loaded()


def _check_release(nodes: list[Node]) -> None:
    """Refuse the file unless all its estimators were saved by the running scikit-learn."""
    stamps = set()
    for node in nodes:
        stamp = node["content"].get("_sklearn_version") if node["__loader__"] == "DictNode" else None
        if stamp:
            stamps.add(json.loads(stamp["content"]))
    if len(stamps) > 1:
        raise UnusableModel("The model's parts come from several scikit-learn releases. Fit and save it under one.")
    if stamps and sklearn.__version__ not in stamps:
        release = parse_release(stamps.pop())
        raise OtherRelease(
            f"The model was saved by scikit-learn {release}, and this is {sklearn.__version__}, under which it could "
            f"predict something else. Install scikit-learn=={release}, or use the `explain` command or the service, "
            "which run each model on its own release.",
            release,
        )
