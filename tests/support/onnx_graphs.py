"""ONNX models as converters and PyTorch write them, and onnxruntime's own answers, called as a user would."""

import warnings
from unittest.mock import patch

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from sklearn import linear_model

# skl2onnx imports two classes that scikit-learn 1.10 has removed.
REMOVED = {name: type(name, (), {}) for name in ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor")}
with patch.multiple(linear_model, create=True, **REMOVED):
    import onnxmltools
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

DTYPES = {"tensor(float)": np.float32, "tensor(double)": float, "tensor(int64)": np.int64, "tensor(bool)": bool}


def from_sklearn(estimator, rows, target, by_column=False, dtype=np.float32, **options):
    """With one input for each column, or one matrix."""
    dtypes = dict.fromkeys(rows.select_dtypes(float), dtype) | dict.fromkeys(rows.select_dtypes("str"), object)
    rows = rows.astype(dtypes) if by_column else rows.to_numpy(dtype)
    with warnings.catch_warnings(action="ignore"):
        return skl2onnx.to_onnx(estimator.fit(rows, target), rows[:1], options=options or None)


def from_booster(estimator, rows, target, **fit_options):
    is_xgboost = type(estimator).__name__.startswith("XGB")
    convert = onnxmltools.convert_xgboost if is_xgboost else onnxmltools.convert_lightgbm
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(rows.to_numpy(np.float32), target, **fit_options)
        return convert(estimator, initial_types=[("input", FloatTensorType([None, rows.shape[1]]))])


def model_of(nodes, n_columns=3, batch_size=None, weights=None, ml_version=3, **options):
    """From the matrix `x` to `y`."""
    graph = helper.make_graph(
        nodes,
        "main_graph",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch_size, n_columns])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (weights or {}).items()],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", ml_version)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets, producer_name="pytorch", **options)


def network(n_outputs, last="Identity", batch_size=1, view=(-1, 3)):
    """Two layers on three columns. `view` is the shape to which it first turns its input."""
    random = np.random.default_rng(0)
    shapes = {"w1": (8, 3), "b1": (8,), "w2": (n_outputs, 8), "b2": (n_outputs,)}
    weights = {name: random.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()}
    nodes = [
        helper.make_node("Reshape", ["x", "view"], ["rows"]),
        helper.make_node("Gemm", ["rows", "w1", "b1"], ["sums"], transB=1),
        helper.make_node("Relu", ["sums"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "w2", "b2"], ["logits"], transB=1),
        helper.make_node(last, ["logits"], ["y"]),
    ]
    return model_of(nodes, batch_size=batch_size, weights=weights | {"view": view})


def session_of(source):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(source, options)


def answers(session, rows):
    """All of the session's outputs. Named inputs follow the order of the columns."""
    inputs = session.get_inputs()
    blocks = [rows] if len(inputs) == 1 else [rows[[name]] for name in rows]
    feeds = {
        each.name: block.to_numpy(DTYPES.get(each.type, object)) for each, block in zip(inputs, blocks, strict=True)
    }
    return session.run(None, feeds)


def last_output(session, rows):
    """`[row, output]`."""
    batch_size = session.get_inputs()[0].shape[0]
    if isinstance(batch_size, int) and len(rows) != batch_size:
        return np.vstack([last_output(session, rows.iloc[[row] * batch_size])[0] for row in range(len(rows))])
    output = answers(session, rows)[-1]
    if isinstance(output, list):  # from a ZipMap
        output = [[row[label] for label in sorted(row)] for row in output]
    return np.asarray(output, float).reshape(len(rows), -1)


def onnx_outputs(model, rows):
    return last_output(session_of(model.SerializeToString()), rows)
