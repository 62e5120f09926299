"""ONNX models as subjects. We are given the graph, and the peers an estimator that calls onnxruntime."""

import os
from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier

from benchmarks.subjects import trained

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@cache
def _session(graph):
    """With onnxruntime's defaults, so on every core. A peer's processes each make their own, once."""
    import onnxruntime

    return onnxruntime.InferenceSession(graph)


class _OnnxEstimator(BaseEstimator):
    def __init__(self, graph):
        self.graph = graph

    def __sklearn_is_fitted__(self):
        return True

    def fit(self, X, y):
        return self

    def _run(self, X):
        session = _session(self.graph)
        feeds = {session.get_inputs()[0].name: np.asarray(X, np.float32)}
        return session.run([session.get_outputs()[-1].name], feeds)[0].astype(float)


class OnnxRegressor(RegressorMixin, _OnnxEstimator):
    def predict(self, X):
        return self._run(X).ravel()


class OnnxClassifier(ClassifierMixin, _OnnxEstimator):
    classes_ = np.array([0, 1])

    def predict_proba(self, X):
        return self._run(X).clip(0, 1)


def converted(estimator, n_rows=2000, n_numeric=10):
    """Without a ZipMap, which would slow the peers alone."""
    import onnxmltools
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

    subject = trained(estimator, n_rows, n_numeric)
    if hasattr(estimator, "get_booster"):
        estimator.get_booster().feature_names = None  # The converter takes none.
        model = onnxmltools.convert_xgboost(estimator, initial_types=[("X", FloatTensorType([None, n_numeric]))])
    else:
        options = {"zipmap": False} if is_classifier(estimator) else None
        model = skl2onnx.to_onnx(estimator, subject.X[:1].to_numpy(np.float32), options=options)
    wrapper = OnnxClassifier if is_classifier(estimator) else OnnxRegressor
    return replace(subject, model=wrapper(model.SerializeToString()), uploaded=model)
