import pandas as pd
import pytest

from explain.tables.read import read_table
from tests.tables.samples import listed, values

# Each file, and what its owner would pass to pandas.read_csv.
FILES = {
    "AmesHousing.txt": {"sep": "\t"},
    "adult.data": {"header": None},
    "eucalyptus.csv": {},
    "eucalyptus_paper_splits.csv": {},
    "penguins_raw.csv": {},
    "scorecard.csv": {},
    "scorecard_lecture_split.csv": {},
    "titanic3.csv": {},
    "winequality-red.csv": {"sep": ";"},
    "winequality-white.csv": {"sep": ";"},
}
TYPING = {
    "adult.data": {"skipinitialspace": True},
    "penguins_raw.csv": {"parse_dates": ["Date Egg"]},
}


@pytest.mark.parametrize("name", FILES)
def test_values_are_those_that_pandas_reads(data_dir, name):
    options = FILES[name] | TYPING.get(name, {})
    frame = pd.read_csv(data_dir / name, na_values="?", **options).dropna(how="all")
    assert values(read_table(data_dir / name)[0]) == {str(column): listed(frame[column]) for column in frame}


@pytest.mark.parametrize("name", FILES)
def test_nothing_written_is_lost(data_dir, name):
    frame = pd.read_csv(data_dir / name, dtype=str, keep_default_na=False, na_values="", **FILES[name])
    table, _ = read_table(data_dir / name)
    for column, cells in frame.dropna(how="all").items():
        assert listed(table.written(str(column))) == listed(cells)


def test_the_arff_file_equals_its_csv_twin(data_dir):
    table, _ = read_table(data_dir / "eucalyptus.arff")
    assert values(table) == values(read_table(data_dir / "eucalyptus.csv")[0])
    assert table.info.column("Utility").levels == ["none", "low", "average", "good", "best"]
