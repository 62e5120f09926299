import shutil
from pathlib import Path
from zipfile import ZipFile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from explain import read_table
from explain.errors import LimitExceeded, UnreadableTable
from explain.tables import part_files
from explain.tables.reading import Limits, Reading

ROWS = pd.DataFrame(
    {
        "id": np.arange(48),
        "area": np.random.default_rng(0).normal(size=48),
        "note": pd.Series(["a", None, "b"] * 16, dtype="str"),
        "year": np.repeat([9, 10, 2024], 16),
        "region": ["NA", "São Paulo/Süd", "a=b 100%", "NA"] * 12,
    }
)


def read(path, **options):
    table, _ = read_table(path, **options)
    return pd.DataFrame({name: table.column(name) for name in table.info.names})


def zipped(folder):
    return Path(shutil.make_archive(folder.parent / "zipped", "zip", folder.parent, folder.name))


def write(folder, parts):
    for name, content in parts.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            pq.write_table(pa.table(content), path)
    return folder


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "_flats"


WRITERS = {
    "pyarrow": lambda folder, by: pq.write_to_dataset(pa.table(ROWS), folder, by),
    "pandas": lambda folder, by: ROWS.to_parquet(folder, partition_cols=by),
    "polars": lambda folder, by: pl.from_pandas(ROWS).write_parquet(folder, partition_by=by),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_partitions_become_columns(writer, folder):
    WRITERS[writer](folder, ["year", "region"])
    found = read(folder)
    assert found["year"].is_monotonic_increasing
    pd.testing.assert_frame_equal(found.sort_values("id", ignore_index=True), ROWS)
    assert read_table(zipped(folder))[0].info == read_table(folder)[0].info


def test_the_parts_of_dask_keep_their_order(folder):
    dd.from_pandas(ROWS, npartitions=12).to_parquet(
        folder, write_metadata_file=True, compute_kwargs={"scheduler": "sync"}
    )
    assert (folder / "_metadata").exists()
    pd.testing.assert_frame_equal(read(folder), ROWS, check_dtype=False)


def test_what_spark_and_macos_leave_beside_the_parts_is_skipped(folder):
    parts = {
        "_SUCCESS": b"",
        "._SUCCESS.crc": b"crc",
        "_temporary/0/part-0.parquet": {"x": [9]},
        "_day=2_$folder$": b"",
        "_day=1/part-00000-c000.snappy.parquet": {"other": pa.array([], pa.null())},
        "_day=2/.part-00001-c000.snappy.parquet.crc": b"crc",
        "_day=2/part-00001-c000.snappy.parquet": {"x": [1, 2]},
        "_day=__HIVE_DEFAULT_PARTITION__/000000_0": {"x": [3]},
    }
    path = zipped(write(folder, parts))
    with ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/_flats/._part-0.parquet", b"fork")
    for source in (folder, path):
        pd.testing.assert_frame_equal(
            read(source), pd.DataFrame({"x": [1, 2, 3], "_day": pd.array([2, 2, None], "Int64")})
        )
    _, reading = read_table(path)
    assert (reading.format, reading.compression) == ("parquet", "zip")
    assert read(path, overrides=reading).shape == (3, 2)
    assert list(read(folder, overrides=Reading(column_names=["a", "b"]))) == ["a", "b"]
    with pytest.raises(UnreadableTable, match="`separator` does not apply"):
        read(folder, overrides=Reading(separator=";"))


def test_a_partition_keeps_its_spelling(folder):
    table, _ = read_table(write(folder, {"zip=007/a.parquet": {"x": [1]}, "zip=010/a.parquet": {"x": [2]}}))
    assert table.written("zip").tolist() == ["007", "010"]


def categories(values, levels, ordered=False):
    return pd.Categorical(values, levels, ordered)


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        (categories(["b"], ["b", "a"]), categories(["c", None], ["c"]), categories(["b", "c", None], ["b", "a", "c"])),
        (
            categories(["a"], ["b", "a"], True),
            categories(["b"], ["b", "a"], True),
            categories(["a", "b"], ["b", "a"], True),
        ),
        (categories(["b"], ["b"], True), categories(["a"], ["a"], True), categories(["b", "a"], ["b", "a"])),
        (categories(["a"], ["a"]), ["b"], ["a", "b"]),
        ([None], categories(["a"], ["a"]), categories([None, "a"], ["a"])),
        ([None], ["a"], [None, "a"]),
        (["a"], [np.nan], ["a", None]),
        ([None], [1.5], [np.nan, 1.5]),
        ([1, 2], [np.nan, 0.5], [1, 2, np.nan, 0.5]),
        (np.int8([1]), [2**40], [1, 2**40]),
        (pd.array([1], "Int64"), pd.array([None, 2], "Int64"), pd.array([1, None, 2], "Int64")),
    ],
)
def test_parts_whose_types_or_dictionaries_differ_are_joined(first, second, joined, folder):
    folder.mkdir()
    pd.DataFrame({"x": first, "part": 0}).to_parquet(folder / "0.parquet")
    pd.DataFrame({"part": 1, "x": second}).to_parquet(folder / "1.parquet")
    pd.testing.assert_series_equal(read(folder)["x"], pd.Series(joined, name="x"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.parquet", {"x": ["1"]}, r"'x' is int64 in the part 'a\.parquet', but string in 'b\.parquet'"),
        ("b.parquet", {"x": [0.5]}, r"part 'a\.parquet', 'x' has values that do not fit double"),
        ("b.parquet", {"x": [1], "y": [1]}, r"'a\.parquet' and 'b\.parquet', only one has 'y'"),
        ("k=1/b.parquet", {"x": [1]}, "only one is partitioned by 'k'"),
        ("b.parquet", b"PAR1\x15\0 cut off", r"'b\.parquet' is cut off or damaged"),
        ("b.parquet", b"", r"'b\.parquet' has no bytes"),
        ("b.csv", b"x\n1\n", r"'b\.csv' is not a Parquet file"),
        ("_delta_log/0.json", b"{}", "a Delta table"),
    ],
)
def test_parts_that_disagree_are_refused_by_name(name, content, message, folder):
    write(folder, {"a.parquet": {"x": [2**60 + 1]}, name: content})
    for source in (folder, zipped(folder)):
        with pytest.raises(UnreadableTable, match=message):
            read_table(source)


def test_a_linked_folder_is_not_skipped(folder, tmp_path):
    write(folder, {"k=1/a.parquet": {"x": [1]}})
    (folder / "k=2").symlink_to(write(tmp_path / "elsewhere", {"a.parquet": {"x": [2]}}))
    with pytest.raises(UnreadableTable, match="'k=2' is not a file"):
        read_table(folder)


def test_the_limits_hold_for_all_parts_together(folder, monkeypatch):
    write(folder, {f"k={number}/a.parquet": {"x": [0] * 1000} for number in range(3)})
    for source in (folder, zipped(folder)):
        for limits in (Limits(rows=2999), Limits(columns=1), Limits(cells=5999), Limits(unpacked_bytes=47_999)):
            with pytest.raises(LimitExceeded):
                read_table(source, limits=limits)
        assert len(read(source, limits=Limits(rows=3000, columns=2, cells=6000, unpacked_bytes=48_000))) == 3000
    monkeypatch.setattr(part_files, "MAX_PARTS", 2)
    with pytest.raises(LimitExceeded, match="more than 2 parts"):
        read_table(folder)


def test_a_named_index_is_a_column_also_where_its_integers_are_evenly_spaced(tmp_path):
    pd.DataFrame({"rent": [1, 2, 3]}, pd.RangeIndex(2020, 2026, 2, name="year")).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"rent": [4, 5, 6]}, pd.Index([2030, 2031, 2035], name="year")).to_parquet(tmp_path / "1.parquet")
    assert read_table(tmp_path / "0.parquet")[0].column("year").tolist() == [2020, 2022, 2024]
    assert read_table(tmp_path)[0].column("year").tolist() == [2020, 2022, 2024, 2030, 2031, 2035]
