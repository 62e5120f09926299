"""scikit-learn's trees, forests, bagged trees, AdaBoost and both kinds of gradient boosting, as flat forests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import dummy, ensemble, tree
from sklearn.base import is_classifier

from explain.models import links
from explain.models.links import Link
from explain.models.trees.encoding import Encoding, TreeModel
from explain.models.trees.forest import LEAF, LevelSet, Nodes, Unsupported, assemble, level_set, make_nodes
from explain.values import Bools, Floats

HALF_LOGIT = Link(lambda margins: links.LOGIT.respond(2 * margins))
# By the class of a boosting loss's link.
LINKS = {
    "IdentityLink": links.IDENTITY,
    "LogLink": links.LOG,
    "LogitLink": links.LOGIT,
    "HalfLogitLink": HALF_LOGIT,
    "MultinomialLogit": links.SOFTMAX,
}

TREES = (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier, tree.ExtraTreeRegressor, tree.ExtraTreeClassifier)
FORESTS = (
    ensemble.RandomForestRegressor,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.ExtraTreesClassifier,
)
BAGGING = (ensemble.BaggingRegressor, ensemble.BaggingClassifier)
BOOSTING = (ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier)
HISTOGRAM_BOOSTING = (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier)

# A categorical split's `split_kind`: it stores its levels, or a seed with which to hash them.
BITSET_SPLIT = 1
HASH_SPLIT = 2
# A hash split is written out level by level, which is too slow with very many splits and levels.
MAX_HASHED_LEVELS = 1 << 28


def read_trees(model: Any) -> TreeModel:
    # Only exact types are read, since a subclass may predict in a way of its own.
    kind = type(model)
    if kind in TREES:
        return _read_averaged(model, [model])
    if kind in FORESTS or kind in BAGGING:
        return _read_averaged(model, model.estimators_)
    if kind is ensemble.AdaBoostClassifier:
        return _read_adaboost(model)
    if kind in BOOSTING:
        return _read_boosting(model)
    if kind in HISTOGRAM_BOOSTING:
        return _read_histogram_boosting(model)
    raise Unsupported


def _read_averaged(model: Any, members: Sequence[Any]) -> TreeModel:
    if any(type(member) not in TREES or member.n_outputs_ != 1 for member in members):
        raise Unsupported
    nodes, sizes, level_sets = _read_nodes(members)
    if type(model) in BAGGING:
        if level_sets:  # Each member codes the levels in its own way.
            raise Unsupported
        # A member numbers only the columns that were drawn for it.
        nodes_by_tree = np.split(nodes, np.cumsum(sizes)[:-1])
        for tree_nodes, drawn in zip(nodes_by_tree, model.estimators_features_, strict=True):
            is_split = tree_nodes["column"] != LEAF
            tree_nodes["column"][is_split] = drawn[tree_nodes["column"][is_split]]

    values = np.concatenate([_leaf_values(model, member) for member in members])
    link = links.IDENTITY
    if is_classifier(model) and values.shape[1] == 2:
        values = values[:, 1:]
        link = links.SECOND_CLASS
    encoding = Encoding(model.n_features_in_, np.float32, _levels(model, "categorical"))
    forest = assemble(
        nodes,
        values,
        sizes,
        base=np.zeros(values.shape[1]),
        n_columns=encoding.n_columns,
        level_sets=level_sets,
        divisor=len(members),
    )
    return TreeModel(forest, encoding, link)


def _leaf_values(model: Any, member: Any) -> Floats:
    values: Floats = member.tree_.value[:, 0]
    if not is_classifier(model) or values.shape[1] == len(model.classes_):
        return values
    # A bagged tree knows only the classes in its sample.
    probabilities = np.zeros((len(values), len(model.classes_)))
    probabilities[:, member.classes_.astype(int)] = values
    return probabilities


def read_members(model: Any) -> TreeModel:
    """The trees of an AdaBoost model with their own leaves, and so without its way of combining them."""
    trees = _read_averaged(model, model.estimators_)
    if len(trees.forest.level_sets):
        raise Unsupported
    return trees


def adaboost_votes(n_classes: int) -> Floats:
    """`[class, margin]`: what a member of weight 1 adds to AdaBoost's log-odds by voting for each class."""
    if n_classes == 2:
        return np.array([[-2.0], [2.0]])
    return np.where(np.eye(n_classes), 1, -1 / (n_classes - 1)) / (n_classes - 1)


def _read_adaboost(model: Any) -> TreeModel:
    members = model.estimators_
    if any(type(member) not in TREES or len(member.classes_) != model.n_classes_ for member in members):
        raise Unsupported
    nodes, sizes, level_sets = _read_nodes(members)
    if level_sets:  # Each member codes the levels in its own way.
        raise Unsupported
    probabilities = np.concatenate([member.tree_.value[:, 0] for member in members])
    is_binary = model.n_classes_ == 2
    if getattr(model, "algorithm", None) == "SAMME.R":  # scikit-learn 1.5 adds up log-probabilities by default.
        logarithms = np.log(np.maximum(probabilities, np.finfo(np.float64).eps))
        values = np.diff(logarithms) if is_binary else logarithms - logarithms.mean(axis=1, keepdims=True)
    else:
        weights = np.repeat(model.estimator_weights_[: len(members)], sizes)
        values = weights[:, None] * adaboost_votes(model.n_classes_)[probabilities.argmax(axis=1)]
    n_columns = model.n_features_in_
    base = np.zeros(values.shape[1])
    forest = assemble(nodes, values, sizes, base, n_columns=n_columns, divisor=model.estimator_weights_.sum())
    return TreeModel(forest, Encoding(n_columns, np.float32), links.LOGIT if is_binary else links.SOFTMAX)


def _read_boosting(model: Any) -> TreeModel:
    starts_from_constant = type(model.init_) in (dummy.DummyRegressor, dummy.DummyClassifier, str)
    if not starts_from_constant or getattr(model.init_, "strategy", None) == "stratified":
        raise Unsupported
    members = model.estimators_.ravel()
    n_columns = model.n_features_in_
    nodes, sizes, _ = _read_nodes(members)
    values = model.learning_rate * np.concatenate([member.tree_.value[:, 0, 0] for member in members])
    any_row = np.zeros((1, n_columns), np.float32)
    base = model._raw_predict_init(any_row)[0]
    forest = assemble(nodes, values, sizes, base, n_columns=n_columns, first_margin=np.arange(len(sizes)) % len(base))
    # The regressor's `predict` applies no link.
    link = _loss_link(model) if is_classifier(model) else links.IDENTITY
    return TreeModel(forest, Encoding(n_columns, np.float32), link)


def _read_histogram_boosting(model: Any) -> TreeModel:
    members = [member for iteration in model._predictors for member in iteration]
    encoding = Encoding(model.n_features_in_, np.float64, _levels(model, "encoder"))
    # Its trees number the categorical columns first.
    numeric = [column for column in range(encoding.n_columns) if column not in encoding.levels]
    columns = np.array([*encoding.levels, *numeric])
    stored = np.concatenate([member.nodes for member in members])
    nodes = make_nodes(
        column=np.where(stored["is_leaf"], LEAF, columns[stored["feature_idx"]]),
        threshold=stored["num_threshold"],
        left=stored["left"],
        right=stored["right"],
        missing_left=stored["missing_go_to_left"],
        is_categorical=_is_categorical_split(stored),
    )
    level_sets: list[LevelSet] = []
    if encoding.levels:
        for member in members:
            set_positions = member.nodes["bitset_idx"][_is_categorical_split(member.nodes)]
            level_sets.extend(member.raw_left_cat_bitsets[set_positions])
    forest = assemble(
        nodes,
        stored["value"],
        [len(member.nodes) for member in members],
        model._baseline_prediction,
        n_columns=encoding.n_columns,
        first_margin=np.arange(len(members)) % model.n_trees_per_iteration_,
        level_sets=level_sets,
    )
    return TreeModel(forest, encoding, _loss_link(model))


def _is_categorical_split(stored: NDArray[np.void]) -> Bools:
    return np.asarray((stored["is_categorical"] != 0) & (stored["is_leaf"] == 0))


def _loss_link(model: Any) -> Link:
    name = type(model._loss.link).__name__
    if name not in LINKS:
        raise Unsupported
    return LINKS[name]


def _levels(model: Any, encoder_name: str) -> dict[int, pd.Index]:
    """The levels of each categorical column, from the encoder that the model holds under this name."""
    if getattr(model, "_preprocessor", None) is None:
        return {}
    columns = np.flatnonzero(model.is_categorical_).tolist()
    encoder = model._preprocessor.named_transformers_[encoder_name]
    levels = {}
    for column, categories in zip(columns, encoder.categories_, strict=True):
        index = pd.Index(categories, dtype=object if categories.dtype.kind == "U" else categories.dtype)
        # NaN comes last and is not a level, though None is one.
        ends_with_nan = isinstance(index[-1], float | np.floating) and np.isnan(index[-1])
        levels[column] = index[:-1] if ends_with_nan else index
    return levels


def _read_nodes(members: Sequence[Any]) -> tuple[Nodes, list[int], list[LevelSet]]:
    """The nodes of these decision trees, the number of nodes in each, and the set of each categorical split."""
    trees = [member.tree_ for member in members]

    def joined(attribute: str) -> NDArray[Any]:
        return np.concatenate([getattr(each, attribute) for each in trees])

    left = joined("children_left")
    is_split = left >= 0
    nodes = make_nodes(
        column=np.where(is_split, joined("feature"), LEAF),
        threshold=joined("threshold"),
        left=left,
        right=joined("children_right"),
        missing_left=joined("missing_go_to_left"),
    )
    sizes = [each.node_count for each in trees]
    if all(getattr(member, "is_categorical_", None) is None for member in members):
        return nodes, sizes, []

    kinds = joined("split_kind")
    is_categorical = is_split & np.isin(kinds, (BITSET_SPLIT, HASH_SPLIT))
    nodes["is_categorical"] = is_categorical
    level_counts = trees[0]._n_categories[nodes["column"][is_categorical]]
    if level_counts.sum() > MAX_HASHED_LEVELS:
        raise Unsupported
    level_sets = []
    for kind, words, n_levels in zip(
        kinds[is_categorical], joined("_left_cat_bitset")[is_categorical], level_counts, strict=True
    ):
        level_sets.append(words if kind == BITSET_SPLIT else _hashed_set(words[0], n_levels))
    return nodes, sizes, level_sets


def _hashed_set(seed: np.uint32, n_levels: int) -> LevelSet:
    """The levels that an extra tree sends left: those whose `lowbias32` hash is odd."""
    mixed = np.arange(n_levels, dtype=np.uint32) ^ seed
    mixed = (mixed ^ (mixed >> 16)) * np.uint32(0x7FEB352D)
    mixed = (mixed ^ (mixed >> 15)) * np.uint32(0x846CA68B)
    return level_set((mixed ^ (mixed >> 16)) & 1)
