"""The protocol of MLflow's scoring server: `dataframe_split` in, `predictions` out.

The server casts each column to the type in the model's signature, so the request names no types.
"""

from collections.abc import Sequence
from typing import Any

from explain.models.adapters.remote.description import RemoteModel
from explain.models.adapters.remote.messages import Answer, Row, as_output


def request(model: RemoteModel, rows: Sequence[Row]) -> object:
    return {"dataframe_split": {"columns": model.features, "data": rows}}


def answer(document: Any) -> Answer:
    """An array comes as a list, a DataFrame as a list of records, and a dict of arrays as an object of lists."""
    predictions = document if isinstance(document, list) else document["predictions"]  # MLflow 1 gives the bare list.
    if isinstance(predictions, dict):
        by_name = predictions
    elif isinstance(predictions[0], dict):
        by_name = {name: [record[name] for record in predictions] for name in predictions[0]}
    else:
        by_name = {"predictions": predictions}
    return Answer({name: as_output(name, values) for name, values in by_name.items()})
