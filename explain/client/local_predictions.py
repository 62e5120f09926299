"""What the user's own model predicts for a few of their own rows, for the server to reproduce."""

import json
from collections.abc import Collection
from datetime import date

import numpy as np
import pandas as pd

from explain.core.offsets import check_offset_column, checked_offsets
from explain.core.reproduction import KnownCases, KnownRows
from explain.core.roles import Roles
from explain.errors import InvalidRequest, Mismatch, PredictionFailed
from explain.models.binding.matching import feature_columns
from explain.models.model import Model
from explain.models.offsets import add_offsets
from explain.tables.frames import column_name
from explain.tables.table import Table

N_ROWS = 20


def few_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy of evenly spread rows, indexed by their positions in the frame."""
    rows = np.unique(np.linspace(0, len(frame) - 1, min(N_ROWS, len(frame))).astype(int))
    names = [column_name(label) for label in frame.columns]
    return frame.take(rows).set_axis(rows).set_axis(names, axis=1).copy()


def known_cases(model: Model, sample: pd.DataFrame) -> KnownCases:
    """A few rows of the sample as JSON records, with their predictions. They go with the model's upload."""
    features = _features(model, few_rows(sample), ())
    has_infinity = features.isin([np.inf, -np.inf]).any(axis=1)
    features = features[~has_infinity]  # JSON cannot hold it
    if features.empty:
        raise InvalidRequest("The sample's rows hold infinite values, which cannot be sent. Give other rows.", "sample")
    records = features.astype(object).where(features.notna(), None).to_dict("records")
    json_records = json.loads(json.dumps(records, default=_json_value))
    return KnownCases(records=json_records, predictions=model.predict_directly(features).tolist())


def known_rows(model: Model, rows: pd.DataFrame, roles: Roles) -> KnownRows | None:
    """The predictions for the rows from `few_rows`. They go with a job, and include its offset.

    None if the model cannot take the rows as they stand. The server then restores their types, or says why it cannot.
    """
    if model.info.url:  # There is no copy here to compare with.
        return None
    try:
        predictions = model.predict_directly(_features(model, rows, roles.reserved))
        if roles.offset is not None:
            table = Table.from_frame(rows)
            check_offset_column(roles, table.info)
            offsets = checked_offsets(table, roles.offset)
            predictions = add_offsets(predictions, offsets, model.info, model.offset_rule)
    except (InvalidRequest, Mismatch, PredictionFailed):
        return None
    return KnownRows(rows=rows.index.tolist(), predictions=predictions.tolist())


def _features(model: Model, rows: pd.DataFrame, reserved: Collection[str]) -> pd.DataFrame:
    return rows[feature_columns(model.info, Table.from_frame(rows).info, reserved)]


def _json_value(cell: object) -> object:
    if isinstance(cell, date):
        return cell.isoformat()
    return cell.item() if isinstance(cell, np.generic) else str(cell)
