"""Running a graph in onnxruntime: on one thread, silently, and with its telemetry off."""

import os
import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explain.errors import PredictionFailed, UnusableModel
from explain.models.adapters.onnx.graph import EXTRA, Message
from explain.models.adapters.onnx.inputs import Feeds
from explain.models.adapters.origin import import_library

# A graph holds all its layers' values for a batch at once.
MAX_BATCH_ROWS = 4096
_ONLY_FATAL_ERRORS = 4
_MAX_MESSAGE_LENGTH = 400
# What onnxruntime says of its own source: a file, a line, and a function's signature.
_SOURCE_LOCATION = re.compile(r"\S+\.(cc|h):\d+ (.*?\) (const )?(\[with .*?\] )?)?")


class Session:
    """Computes one output of a graph for any number of rows. Threads may share it."""

    def __init__(self, session: Any, output: str, batch_size: int | None) -> None:
        self._session = session
        self._output = output
        self._batch_size = batch_size
        self._input_names = [value.name for value in session.get_inputs()]

    def run(self, feeds: Feeds) -> NDArray[Any]:
        """`[row, value]`."""
        n_rows = len(next(iter(feeds.values())))
        size = self._batch_size or MAX_BATCH_ROWS
        batches = []
        for start in range(0, n_rows, size):
            # A last batch of a fixed size is filled up with its last row.
            rows = (
                np.arange(start, start + size).clip(max=n_rows - 1) if self._batch_size else slice(start, start + size)
            )
            batches.append(self._run_batch({name: feeds[name][rows] for name in self._input_names}))
        return np.concatenate(batches)[:n_rows]

    def _run_batch(self, feeds: Feeds) -> NDArray[Any]:
        try:
            (answer,) = self._session.run([self._output], feeds)
        except Exception as error:  # Its errors have no common class.
            raise PredictionFailed(f"The ONNX model could not predict: {_cause(error)}") from error
        if isinstance(answer, list):  # Only a user's own session keeps its ZipMap.
            return np.array(answer, object)
        n_rows = len(next(iter(feeds.values())))
        if not answer.size or answer.size % n_rows:
            raise PredictionFailed(f"The ONNX model answered {n_rows:,} rows with the shape {answer.shape}.")
        return np.asarray(answer).reshape(n_rows, -1)

    def predicts_rows_alone(self, feeds: Feeds) -> bool:
        """Whether each row gets the same answer on its own as among the others."""
        together = self.run(feeds)
        alone = [self.run({name: values[[row]] for name, values in feeds.items()}) for row in range(len(together))]
        return are_close(np.vstack(alone), together)


def open_session(model: Message, output: str, batch_size: int | None, trial: Feeds) -> Session:
    """A session for one output of a model, which this changes.

    PyTorch fixes the batch size at that of its example, and most such graphs work for any. Then it is lifted.
    """
    session = Session(_load(model), output, batch_size)
    if batch_size is None:
        return session
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = "rows"
    with suppress(PredictionFailed, UnusableModel):
        lifted = Session(_load(model), output, None)
        if are_close(lifted.run(trial), session.run(trial)):
            return lifted
    return session


def are_close(found: NDArray[Any], expected: NDArray[Any]) -> bool:
    """Whether two answers are the same, but for the rounding of single precision."""
    if found.shape != expected.shape or found.dtype.kind != "f":
        return np.array_equal(found, expected)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(found, expected, rtol=0, atol=1e-4 * size, equal_nan=True)


def _load(model: Message) -> Any:
    # onnxruntime reads this as it starts. The call below is for a process in which it has started already.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = import_library("onnxruntime", EXTRA)
    runtime.disable_telemetry_events()

    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = _ONLY_FATAL_ERRORS
    # An arena would keep the memory of the largest batch for as long as the model is cached.
    options.enable_cpu_mem_arena = False
    # Otherwise some bytes would be taken for onnxruntime's own format, which is not checked.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        return runtime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # Its errors have no common class.
        raise UnusableModel(
            f"onnxruntime {runtime.__version__} cannot load the ONNX model: {_cause(error)} "
            "If the file is whole, export it for an earlier operator set."
        ) from error


def _cause(error: Exception) -> str:
    message = _SOURCE_LOCATION.sub("", str(error))
    return " ".join(message.split())[:_MAX_MESSAGE_LENGTH].rstrip(".") + "."
