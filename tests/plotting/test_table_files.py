"""Results' tables as CSV and Parquet, against the `csv` module and the frame."""

import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from explain import PartialDependence, Shap
from explain.errors import InvalidRequest
from explain.methods import METHODS
from explain.plotting import parquet_table, table_blocks
from explain.plotting.spreadsheet import write_csv
from explain.plotting.table_blocks import cells
from tests.plotting import awkward


def written(write, *blocks):
    file = io.BytesIO()
    write(lambda: blocks, file)
    return file.getvalue()


def test_csv_is_what_the_csv_module_writes():
    random = np.random.default_rng(0)
    numbers = np.append(random.normal(size=3000) * 10.0 ** random.integers(-20, 20, 3000), [0, -0.0, 7, 1e-4, 1e16])
    labels = ['a "b"', "c,d", "e\r\nf", "", " é", None, True, 3, 2.0]
    expected = io.StringIO()
    rows = [[label, number, "x", None] for label in labels for number in numbers.tolist()]
    csv.writer(expected).writerows([["label", "number", "same", "late"], *rows, [None, None, None, 1]])
    first = {"label": cells(labels)[:, None], "number": numbers, "same": "x"}
    assert written(write_csv, first, {"late": 1}).decode() == expected.getvalue()


def test_a_parquet_column_has_the_one_type_that_holds_all_its_blocks(monkeypatch):
    monkeypatch.setattr(parquet_table, "ROW_GROUP_SIZE", 1)
    first = {"count": 1, "number": 1, "flag": True, "mixed": 1.5, "long": 2**53 + 1, "text": "=1"}
    second = {"count": None, "number": np.array([0.5]), "flag": False, "mixed": "a", "long": 0.5}
    table = pq.read_table(pa.BufferReader(written(parquet_table.write_parquet_table, first, second)))
    assert list(map(str, table.schema.types)) == ["int64", "double", "bool", "string", "string", "string"]
    assert [list(row.values()) for row in table.to_pylist()] == [
        [1, 1.0, True, "1.5", "9007199254740993", "=1"],
        [None, 0.5, False, "a", "0.5", None],
    ]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__name__)
def test_parquet_holds_the_frame(method, tmp_path):
    result = awkward.result(method, "amount")
    result.save_table(tmp_path / "table.parquet")
    table = pq.read_table(tmp_path / "table.parquet")
    frame = result.to_frame()
    assert table.column_names == list(frame.columns)
    for name in frame:
        for stored, value in zip(table[name].to_pylist(), frame[name], strict=True):
            assert stored is None if pd.isna(value) else stored in (value, str(value))


def test_the_tables_by_case_have_each_number_beside_its_labels(monkeypatch):
    monkeypatch.setattr(table_blocks, "BLOCK_ROWS", 20)
    curves = awkward.result(PartialDependence, "amount")
    expected = [
        (model.name, effect.feature, str(row), point, prediction)
        for model in curves.models
        for effect in model.effects
        for row, curve in zip(model.ice_rows, effect.ice["prediction"], strict=True)
        for point, prediction in zip(effect.grid, curve, strict=True)
    ]
    ice = curves.to_frame().query("curve == 'ice'")[["model", "feature", "label", "value", "prediction"]]
    assert list(ice.itertuples(index=False, name=None)) == expected

    shap = awkward.result(Shap, "amount")
    expected = [
        (row, feature, model.feature_values[case][index], model.values["prediction"][case][index], prediction)
        for model in shap.models
        for case, (row, prediction) in enumerate(zip(model.rows, model.predictions["prediction"], strict=True))
        for index, feature in enumerate(model.features)
    ]
    frame = shap.to_frame()[["row", "feature", "feature_value", "shap_value", "prediction"]]
    assert list(frame.itertuples(index=False, name=None)) == expected


def test_another_ending_is_refused_before_the_file_is_made(tmp_path):
    with pytest.raises(InvalidRequest, match="parquet"):
        awkward.result(Shap, "amount").save_table(tmp_path / "table.xlsx")
    assert list(tmp_path.iterdir()) == []
