"""What the product must equal: a plain loop over the model's own predictions."""

import numpy as np
import pandas as pd


def predictions(model, frame):
    """`[row, output]`."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(frame), dtype=float)
    if hasattr(model, "decision_function"):
        scores = model.decision_function(frame)
        return np.c_[-scores, scores] if scores.ndim == 1 else scores
    return np.asarray(getattr(model, "predict", model)(frame), dtype=float).reshape(len(frame), -1)


def with_value(frame, feature, value):
    dtype = frame[feature].dtype
    if dtype.kind in "iub" and (value is None or value % 1):
        dtype = float
    return frame.assign(**{feature: pd.Series(np.nan if value is None else value, frame.index).astype(dtype)})


def ice(model, frame, feature, grid):
    """`[row, grid point, output]`."""
    return np.stack([predictions(model, with_value(frame, feature, value)) for value in grid], axis=1)


def shuffled(frame, features, donors):
    return frame.assign(**{name: frame[name].iloc[donors].set_axis(frame.index) for name in features})


def stacked(by_output):
    """A result's `{output: values}` as `[..., output]`."""
    return np.stack([np.array(values) for values in by_output.values()], axis=-1)


def assert_close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())
