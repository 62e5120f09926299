"""What an estimator predicts, and its answers in one shape: `[row, output]`."""

import json
from typing import Any

import numpy as np

from explain.errors import PredictionFailed, UnusableModel
from explain.models.files.boosters import OBJECTIVE_LINKS
from explain.models.info import LinkName, Scale
from explain.models.steps import THRESHOLDED, Chain, is_adapter, known_type, library, unwrap
from explain.values import LARGEST, Floats

_LOG_ODDS = {
    *("LogisticRegression", "LogisticRegressionCV", "MLPClassifier"),
    *("AdaBoostClassifier", "GradientBoostingClassifier", "HistGradientBoostingClassifier"),
    *("LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"),
    *("BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB"),
}
_RAW = {"xgboost": "output_margin", "lightgbm": "raw_score"}
_NOT_SUPERVISED = {
    "clusterer": "a clusterer",
    "outlier_detector": "an outlier detector",
    **dict.fromkeys(["density_estimator", "DensityEstimator"], "a density estimator"),
}


def require_predictor(chain: Chain) -> None:
    """Refuse anything but a fitted classifier or regressor of one target."""
    final, name = chain.final, type(chain.final).__name__
    if getattr(final, "refit", True) is False and hasattr(final, "cv_results_"):
        raise UnusableModel(f"This {name} kept no model, since it ran with refit=False. Fit it with refit=True.")
    role = _NOT_SUPERVISED.get(_estimator_type(final))
    if role is None and not hasattr(final, "predict"):
        role = "a transformer" if hasattr(final, "transform") or chain.steps else "missing a predict method"
    if role:
        raise UnusableModel(f"The model ({name}) is {role}. Give a classifier or a regressor, or a pipeline of one.")
    if not _is_fitted(final):
        raise UnusableModel(f"The model ({name}) has not been fitted. Call its fit method first.")
    if _n_targets(final) > 1:
        raise UnusableModel(f"The model ({name}) predicts several targets at once. Give one model for each target.")
    if hasattr(final, "classes_") and len(final.classes_) < 2:
        raise UnusableModel(f"The model ({name}) was fitted on one class. Fit it on rows of at least two.")


def _estimator_type(estimator: Any) -> str:
    try:
        return str(estimator.__sklearn_tags__().estimator_type)
    except AttributeError:
        return str(getattr(estimator, "_estimator_type", None))


def _is_fitted(estimator: Any) -> bool:
    if hasattr(estimator, "__sklearn_is_fitted__"):
        return bool(estimator.__sklearn_is_fitted__())
    learnt = [name for name in getattr(estimator, "__dict__", ()) if name.endswith("_") and not name.startswith("__")]
    return bool(learnt) or hasattr(estimator, "n_features_in_")


def _n_targets(final: Any) -> int:
    name = known_type(final) or ""
    if name.startswith("MultiOutput") or name.endswith("Chain"):
        return max(2, len(final.estimators_))
    if name == "BaggingRegressor":
        return _n_targets(unwrap(final.estimators_[0]).final)
    if library(final) == "xgboost":
        return int(_xgboost_learner(final)["learner_model_param"]["num_target"])
    for binarizer in ("_label_binarizer", "label_binarizer_"):
        if hasattr(final, binarizer):
            return len(final.classes_) if getattr(final, binarizer).y_type_.startswith("multilabel") else 1
    if hasattr(final, "classes_"):
        return len(final.classes_) if np.ndim(final.classes_[0]) else 1
    if name and np.ndim(getattr(final, "coef_", ())) == 2:
        return int(final.coef_.shape[0])
    for attribute in ("_y", "y_train_", *(["dual_coef_"] if name == "KernelRidge" else [])):
        if name and np.ndim(targets := getattr(final, attribute, ())) == 2:
            return int(np.shape(targets)[1])
    return int(getattr(final, "n_outputs_", 1))


def _xgboost_learner(estimator: Any) -> Any:
    return json.loads(estimator.get_booster().save_config())["learner"]


def scale_of(final: Any) -> Scale:
    if not hasattr(final, "classes_"):
        return "response"
    if library(final) == "lightgbm" and callable(final.objective_):  # Its predict_proba gives raw scores.
        return "score"
    if library(final) == "xgboost" and final.objective == "binary:logitraw":  # So does this one's.
        return "score"
    return "score" if hasattr(final, "decision_function") and not hasattr(final, "predict_proba") else "probability"


def link_of(chain: Chain) -> LinkName:
    final, name = chain.final, known_type(chain.final)
    if chain.wrapped_in("TransformedTargetRegressor") or scale_of(final) == "score":
        return "identity"
    if library(final) == "explain" and hasattr(final, "link"):
        link: LinkName = final.link
        return link
    if library(final) in ("xgboost", "lightgbm"):
        return OBJECTIVE_LINKS.get(_objective(final), "identity")
    if name in _LOG_ODDS:
        return "logit" if len(final.classes_) == 2 else "softmax"
    if name == "SGDClassifier" and final.loss == "log_loss" and len(final.classes_) == 2:
        return "logit"
    loss = getattr(final, "_base_loss", None) or getattr(final, "_loss", None)
    is_log = known_type(getattr(loss, "link", None)) == "LogLink" or getattr(final, "out_activation_", "") == "exp"
    return "log" if is_log else "identity"


def _objective(final: Any) -> str:
    if library(final) == "xgboost":
        return str(_xgboost_learner(final)["objective"]["name"])
    # The dump spells out what an alias stands for.
    return str(final.booster_.dump_model(num_iteration=1).get("objective", "")).partition(" ")[0]


def threshold_of(chain: Chain) -> float | None:
    """Where a threshold classifier's label turns to the second class, on the scale of that class's output."""
    for wrapper in chain.wrapped_in(*THRESHOLDED):
        has_probabilities = scale_of(chain.final) == "probability"
        on_scores = wrapper.response_method == "decision_function" or not has_probabilities
        if known_type(wrapper) == "FixedThresholdClassifier":
            threshold, positive = wrapper.threshold, wrapper.pos_label
        else:
            threshold, positive = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
        threshold = (0.0 if on_scores else 0.5) if threshold == "auto" else float(threshold)
        if positive is not None and positive == chain.final.classes_[0]:
            threshold = -threshold if on_scores else 1 - threshold
        if on_scores and has_probabilities:
            return float(1 / (1 + np.exp(-threshold))) if link_of(chain) == "logit" else None
        return float(threshold)
    return None


def respond(final: Any, scale: Scale, inputs: Any) -> Floats:
    """A bare estimator's outputs."""
    if scale == "response":
        return _as_columns(final.predict(inputs))
    if hasattr(final, "predict_proba"):
        outputs = _as_columns(final.predict_proba(inputs))
    elif scale == "score":
        outputs = _as_columns(final.decision_function(inputs))
    else:  # A hard vote is sure of its label.
        return _as_columns(np.asarray(final.predict(inputs)).reshape(-1, 1) == np.asarray(final.classes_))
    if scale == "score" and len(final.classes_) == 2:
        return np.hstack([-outputs[:, -1:], outputs[:, -1:]])
    return outputs


def log_odds(final: Any, inputs: Any) -> Floats:
    """A classifier's scores before its link: one column for two classes, and else one for each."""
    if is_adapter(final):
        scores = final.margins(inputs)
    elif library(final) in _RAW:
        scores = final.predict(inputs, **{_RAW[library(final)]: True})
    else:
        scores = (getattr(final, "predict_joint_log_proba", None) or final.decision_function)(inputs)
    scores = _as_columns(scores)
    return np.diff(scores) if scores.shape[1] == 2 else scores


def _as_columns(outputs: Any) -> Floats:
    numbers = np.asarray(outputs, dtype=np.float64)
    return numbers[:, None] if numbers.ndim == 1 else numbers


def checked(outputs: Floats, n_rows: int, n_outputs: int) -> Floats:
    if outputs.shape != (n_rows, n_outputs):
        raise PredictionFailed(
            f"The model answered {n_rows:,} rows with an array of shape {outputs.shape}. "
            f"It must give {n_outputs} for each row: one target's value, or one number for each class."
        )
    return bounded(outputs)


def bounded(predictions: Floats) -> Floats:
    if not -LARGEST <= predictions.min(initial=0) <= predictions.max(initial=0) <= LARGEST:
        raise PredictionFailed(
            f"The model predicted NaN or infinity, or a number beyond {LARGEST:g}. Look for missing values, or wild "
            "ones outside the range that it can take, in the dataset and in any grid or records."
        )
    return predictions
