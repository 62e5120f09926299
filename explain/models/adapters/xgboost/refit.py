"""The settings with which a copy of an XGBoost estimator is fitted as its original was."""

import json
from typing import Any

import numpy as np

from explain.models.adapters.base import CONTINUED_TRAINING, CannotRefit
from explain.models.adapters.xgboost import ubjson
from explain.models.adapters.xgboost.file import import_xgboost, inner_model

# The chance that a model without feature weights is taken to have had some.
_FALSE_ALARM_RATE = 1e-6


def keep_training(copy: Any, fitted: Any) -> None:
    """Give the copy what the original's `fit` did beyond its settings."""
    _require_own_rounds(fitted)
    if getattr(fitted, "feature_weights", None) is None and _drew_columns_unevenly(fitted):
        raise CannotRefit(
            "its trees show that `fit` was given `feature_weights`, which XGBoost does not keep. Put them in the "
            "model with `set_params(feature_weights=...)`"
        )
    if any(getattr(callback, "learning_rates", True) is None for callback in fitted.callbacks or []):
        raise CannotRefit("its file does not keep its schedule of learning rates")
    copy.set_params(missing=fitted.missing)  # A hint may have supplied it.
    if json.loads(fitted.get_booster().save_config())["learner"]["gradient_booster"]["name"] == "dart":
        copy.set_params(booster="dart")  # From 3.3, `rate_drop` alone makes a DART model.
    if hasattr(fitted, "best_iteration"):
        # There are no validation rows to stop on, so it runs as many rounds as the original did.
        stopper = import_xgboost().callback.EarlyStopping
        callbacks = [callback for callback in copy.callbacks or [] if not isinstance(callback, stopper)]
        copy.set_params(early_stopping_rounds=None, callbacks=callbacks or None)
        if not _is_forest(fitted):
            copy.set_params(n_estimators=fitted.best_iteration + 1)


def _is_forest(estimator: Any) -> bool:
    """A forest's `n_estimators` are the trees of its one round."""
    xgboost = import_xgboost()
    return isinstance(estimator, xgboost.XGBRFClassifier | xgboost.XGBRFRegressor)


def _require_own_rounds(fitted: Any) -> None:
    # `load_model` sets this to a list, and leaves the settings of training as they were in the new object.
    was_loaded = isinstance(fitted.base_score, list) and fitted.booster is not None
    if was_loaded and fitted.n_estimators is None:
        raise CannotRefit("it was loaded with `load_model`, from a file that does not keep the settings of training")
    evaluations = getattr(fitted, "evals_result_", None) or {}
    histories = [history for metrics in evaluations.values() for history in metrics.values()]
    most_rounds = len(histories[0]) if histories else fitted.get_num_boosting_rounds()
    if fitted.get_booster().num_boosted_rounds() > most_rounds:
        raise CannotRefit(CONTINUED_TRAINING)


def _drew_columns_unevenly(fitted: Any) -> bool:
    """Whether some column is in more trees, or at more roots, than equal chances of being drawn would allow.

    However useful a column is, a tree can split on it only if it was drawn. Weights act on nothing but those draws.
    """
    from scipy.stats import binom

    settings = fitted.get_xgb_params()
    shares = [settings.get(f"colsample_by{unit}") or 1 for unit in ("tree", "level", "node")]
    if min(shares) == 1 or fitted.booster == "gblinear":
        return False
    booster = fitted.get_booster()
    n_columns = booster.num_features()
    model = inner_model(ubjson.loads(bytes(booster.save_raw("ubj")))["learner"])
    # Under `tree_method="approx"`, trees that are grown side by side share their draws.
    step = int(model["gbtree_model_param"]["num_parallel_tree"]) if fitted.tree_method == "approx" else 1
    trees = model["trees"][::step]
    in_trees = np.zeros(n_columns)
    at_roots = np.zeros(n_columns)
    for tree in trees:
        columns = np.asarray(tree["split_indices"])[np.asarray(tree["left_children"]) >= 0]
        in_trees[np.unique(columns)] += 1
        if tree["left_children"][0] >= 0:
            at_roots[columns[0]] += 1

    # Each draw is from the one before it. XGBoost rounds down in float32, and takes at least one column.
    n_drawn = [n_columns]
    for share in shares:
        n_drawn.append(max(1, int(np.float32(share) * np.float32(n_drawn[-1]))))
    chances = np.array([n_drawn[1], n_drawn[-1]]) / n_columns
    p_values = binom.sf(np.array([in_trees.max(), at_roots.max()]) - 1, len(trees), chances)
    return bool(p_values.min() * 2 * n_columns < _FALSE_ALARM_RATE)


def was_weighted(estimator: Any) -> bool:
    """Under squared error, a node's sum of Hessians is the sum of its rows' weights, so a fraction shows weights."""
    is_plain = estimator.objective == "reg:squarederror" and estimator.booster != "gblinear"
    if not is_plain or estimator.scale_pos_weight is not None or estimator.sampling_method == "gradient_based":
        return False
    learner = ubjson.loads(bytes(estimator.get_booster()[:1].save_raw("ubj")))["learner"]
    covers = np.asarray(inner_model(learner)["trees"][0]["sum_hessian"])
    return not np.allclose(covers, covers.round(), rtol=0, atol=1e-3)
