"""A bare XGBoost or LightGBM Booster, dressed as a fitted estimator."""

import json
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explain.errors import UnusableModel, listed, suggestion
from explain.models.files.hints import NO_HINTS, Label, ModelHints
from explain.models.info import LinkName
from explain.values import Floats

_LINKS: dict[str, LinkName] = {
    **dict.fromkeys(["binary:logistic", "reg:logistic", "binary", "cross_entropy"], "logit"),
    **dict.fromkeys(["multi:softprob", "multi:softmax", "multiclass"], "softmax"),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"], "log"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "log"),
}
_SCORING_OBJECTIVES = ("binary:logitraw", "binary:hinge")


@dataclass(frozen=True)
class _Facts:
    """What a booster's file says of it."""

    booster: Any
    """A private copy, with only the trees that predict."""
    objective: str
    n_features: int
    features: list[str] | None
    n_outputs: int
    is_classifier: bool
    levels: dict[int, list[Label] | None]
    """By position; None where a feature is categorical and the file does not say what its codes mean."""


class BoosterModel:
    """What the three kinds share. `predict` takes a DataFrame of levels, or an array of their codes."""

    _estimator_type: str

    def __init__(self, facts: _Facts, hints: ModelHints) -> None:
        self.booster = facts.booster
        self.objective = facts.objective
        self.link: LinkName = _LINKS.get(facts.objective, "identity")
        self.n_features_in_ = facts.n_features
        names = _names(facts, hints)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        self.levels = _levels(facts, names, hints)
        self._codes = {names.index(name): pd.Index(levels) for name, levels in self.levels.items()}

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(self._estimator_type, TargetTags(required=True), input_tags=InputTags(allow_nan=True))

    def encode(self, rows: pd.DataFrame | Floats) -> Floats:
        """The numbers that the trees split on: a level's code, and NaN for a gap or an unknown level."""
        if not isinstance(rows, pd.DataFrame):
            return np.asarray(rows, dtype=np.float64)
        return np.column_stack([self._numbers(column, at) for at, (_, column) in enumerate(rows.items())])

    def _numbers(self, column: "pd.Series[Any]", position: int) -> Floats:
        if position not in self._codes:
            return column.to_numpy(dtype=np.float64, na_value=np.nan)
        codes = self._codes[position].get_indexer(pd.Index(column))
        return np.where(codes < 0, np.nan, codes)

    def _outputs(self, rows: pd.DataFrame | Floats, margin: bool = False) -> Floats:
        numbers = self.encode(rows)
        if _library(self.booster) == "lightgbm":
            outputs = self.booster.predict(numbers, raw_score=margin, num_threads=1)
        else:
            import xgboost

            matrix = xgboost.DMatrix(numbers, nthread=1)
            outputs = self.booster.predict(matrix, output_margin=margin, validate_features=False)
        return np.asarray(outputs, dtype=np.float64)


class BoosterRegressor(BoosterModel):
    _estimator_type = "regressor"

    def predict(self, rows: pd.DataFrame | Floats) -> Floats:
        return self._outputs(rows).reshape(len(rows))


class BoosterClassifier(BoosterModel):
    _estimator_type = "classifier"

    def __init__(self, facts: _Facts, hints: ModelHints) -> None:
        super().__init__(facts, hints)
        self.classes_ = class_labels(max(facts.n_outputs, 2), hints)

    def predict_proba(self, rows: pd.DataFrame | Floats) -> Floats:
        if self.objective == "multi:softmax":  # whose own output is the winning class alone
            from scipy.special import softmax

            return np.asarray(softmax(self._outputs(rows, margin=True), axis=1))
        outputs = self._outputs(rows)
        return outputs if outputs.ndim == 2 else np.column_stack([1 - outputs, outputs])

    def predict(self, rows: pd.DataFrame | Floats) -> NDArray[Any]:
        return self.classes_.take(self.predict_proba(rows).argmax(axis=1))


class BoosterScorer(BoosterModel):
    """A binary classifier whose objective gives no probabilities."""

    _estimator_type = "classifier"

    def __init__(self, facts: _Facts, hints: ModelHints) -> None:
        super().__init__(facts, hints)
        self.classes_ = class_labels(2, hints)

    def decision_function(self, rows: pd.DataFrame | Floats) -> Floats:
        return self._outputs(rows, margin=True)

    def predict(self, rows: pd.DataFrame | Floats) -> NDArray[Any]:
        return self.classes_.take(self.decision_function(rows) > 0)


def is_booster(model: Any) -> bool:
    return type(model).__name__ == "Booster" and _library(model) in ("xgboost", "lightgbm")


def adapt(booster: Any, hints: ModelHints = NO_HINTS) -> BoosterModel:
    """Wrap a copy of a Booster, which predicts on one thread."""
    facts = _xgboost_facts(booster) if _library(booster) == "xgboost" else _lightgbm_facts(booster)
    if facts.objective in _SCORING_OBJECTIVES:
        return BoosterScorer(facts, hints)
    if facts.is_classifier or (hints.classes and _LINKS.get(facts.objective) == "logit"):
        return BoosterClassifier(facts, hints)
    if facts.n_outputs > 1:
        raise UnusableModel(f"The booster predicts {facts.n_outputs} targets at once. Fit one model for each.")
    if hints.classes:
        raise UnusableModel("The model is a regressor, so it has no classes. Leave out `classes`.", "classes")
    return BoosterRegressor(facts, hints)


def read_booster(data: bytes) -> Any:
    if data.startswith(b"tree"):
        import lightgbm

        return lightgbm.Booster(model_str=data.decode())
    import xgboost

    return xgboost.Booster(model_file=bytearray(data))


def write_booster(booster: Any) -> bytes:
    return bytes(booster.save_raw("ubj") if _library(booster) == "xgboost" else booster.model_to_string().encode())


def class_labels(n_classes: int, hints: ModelHints) -> NDArray[Any]:
    if hints.classes and len(hints.classes) != n_classes:
        raise UnusableModel(f"The model has {n_classes} classes, and `classes` names {len(hints.classes)}.", "classes")
    return pd.Index(hints.classes or range(n_classes)).to_numpy()


def _library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def _xgboost_facts(booster: Any) -> _Facts:
    # `XGBModel.save_model` leaves this mark. The estimator stops at its best round; a bare Booster does not.
    estimator = json.loads(booster.attr("scikit_learn") or "{}")
    saved = json.loads(booster.save_raw("json").decode(errors="replace"))
    learner = saved["learner"]
    stops = estimator and booster.attr("best_iteration") and learner["gradient_booster"]["name"] != "gblinear"
    booster = booster[: booster.best_iteration + 1] if stops else booster.copy()
    booster.set_attr(best_iteration=None, best_score=None)
    booster.set_param("nthread", 1)
    objective, shape = learner["objective"]["name"], learner["learner_model_param"]
    model = learner["gradient_booster"].get("gbtree", learner["gradient_booster"])["model"]
    stored = model.get("cats", {}).get("enc")
    return _Facts(
        booster=booster,
        objective=objective,
        n_features=booster.num_features(),
        features=booster.feature_names,
        n_outputs=max(int(shape["num_class"]), int(shape.get("num_target", 1))),
        is_classifier=objective.startswith(("binary:", "multi:")) or estimator.get("_estimator_type") == "classifier",
        levels={
            at: _xgboost_levels(stored[at]) if stored else None
            for at, kind in enumerate(booster.feature_types or [])
            if kind == "c"
        },
    )


def _xgboost_levels(stored: dict[str, Any]) -> list[Label] | None:
    if "offsets" not in stored:
        return list(stored["values"])
    text = bytes(byte % 256 for byte in stored["values"])
    return [text[start:stop].decode(errors="replace") for start, stop in pairwise(stored["offsets"])]


def _lightgbm_facts(booster: Any) -> _Facts:
    text = booster.model_to_string()  # up to the best round, where `predict` stops too
    booster = read_booster(text.encode())
    header = dict(line.split("=", 1) for line in text[: text.find("\n\n")].splitlines() if "=" in line)
    objective = header.get("objective", "custom").split()[0]
    names = booster.feature_name()
    positions = [at for at, info in enumerate(header["feature_infos"].split()) if info[0] not in "[n"]
    return _Facts(
        booster=booster,
        objective=objective,
        n_features=len(names),
        features=None if names == [f"Column_{at}" for at in range(len(names))] else names,
        n_outputs=int(header["num_class"]),
        is_classifier=objective in ("binary", "multiclass", "multiclassova"),
        levels=dict(zip(positions, booster.pandas_categorical or [], strict=False)),
    )


def _names(facts: _Facts, hints: ModelHints) -> list[str]:
    return hints.features or facts.features or []


def _levels(facts: _Facts, names: list[str], hints: ModelHints) -> dict[str, list[Label]]:
    return {names[at]: levels for at, levels in facts.levels.items() if levels} | (hints.levels or {})
