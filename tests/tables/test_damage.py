"""A saved table gives what was saved, or an error."""

import numpy as np
import pandas as pd
import pytest

from explain.tables.checked_file import CHECKSUM_BYTES, DamagedTable
from explain.tables.table import Table

SMALL = pd.DataFrame({"area": [31.5, None, 80.0], "town": ["Ulm", "Bonn", None], "lift": [True, False, True]})
LONG = pd.DataFrame(np.random.default_rng(0).random((50_000, 3)), columns=["first", "second", "third"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def saved(frame, path):
    Table.from_frame(frame).save(path)
    return path.read_bytes()


def each_with_a_flipped_bit(content):
    for position in range(0, len(content), 3):
        changed = bytearray(content)
        changed[position] ^= 1 << position % 8
        yield changed


def contents(table):
    return table.info, pd.DataFrame({name: table.column(name) for name in table.info.names}).to_json()


def test_a_flipped_bit_anywhere_or_a_lost_end_is_found(path):
    content = saved(SMALL, path)
    for changed in [*each_with_a_flipped_bit(content), b"", bytes(4), content[:-1], content[:100]]:
        path.write_bytes(changed)
        with pytest.raises(DamagedTable):
            Table.open(path)


def test_a_file_without_a_checksum_is_refused_or_reads_as_it_did(path):
    content = saved(SMALL, path)[:-CHECKSUM_BYTES]
    path.write_bytes(content)
    expected = contents(Table.from_frame(SMALL))
    assert contents(Table.open(path)) == expected
    for changed in each_with_a_flipped_bit(content):
        path.write_bytes(changed)
        try:
            table = Table.open(path)
        except DamagedTable:
            continue
        assert contents(table) == expected  # The bit was in padding.


@pytest.mark.parametrize("damage", [lambda file: file.write(b"\xff"), lambda file: file.truncate()])
def test_damage_to_an_open_file_is_found_in_the_column_that_it_hits(path, damage):
    size = len(saved(LONG, path))
    table = Table.open(path)
    with path.open("r+b") as file:
        file.seek(size // 2)
        damage(file)
    assert table.column("first").equals(LONG["first"])
    assert not table.is_damaged
    with pytest.raises(DamagedTable):
        table.column("second")
    assert table.is_damaged
