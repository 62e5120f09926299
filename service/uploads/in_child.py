"""The work on uploads that runs in a child process. Slow imports are deferred, since the server imports this too."""

from pathlib import Path

import pyarrow

from explain.tables.info import TableInfo
from explain.tables.reading import Limits, Reading
from explain.tables.table import Table
from service.execution.cache import WorkerCache
from service.schemas import Records, parse_json


def convert_table(
    source: Path, destination: Path, overrides: Reading, limits: Limits, n_threads: int, cache: WorkerCache
) -> tuple[TableInfo, Reading]:
    """Read a file of any format, and save it as a table. Returns what the table holds, and how the file was read."""
    from explain.tables.read import read_table

    cache.make_room()
    # Reading is one task however large the file is, so it alone may use more than one thread.
    pyarrow.set_cpu_count(n_threads)
    try:
        table, reading = read_table(source, overrides, limits)
        table.save(destination)
        return table.info, reading
    finally:
        pyarrow.set_cpu_count(1)


def convert_records(
    source: Path, destination: Path, limits: Limits, cache: WorkerCache
) -> tuple[TableInfo, str, dict[str, str]]:
    """Read a request's JSON body, and save it as a table. Returns what the table holds, its name and its tags."""
    cache.make_room()
    body = parse_json(Records, source.read_bytes())
    columns = {key for record in body.records for key in record}
    limits.check_shape(len(body.records), len(columns))
    table = Table.from_records(body.records)
    table.save(destination)
    return table.info, body.name, body.tags


def write_demo(folder: Path, cache: WorkerCache) -> None:
    """Fit the demo's models, and write them and their table under names without a suffix."""
    from explain import demo

    for name, content in demo.files().items():
        (folder / name).with_suffix("").write_bytes(content)
