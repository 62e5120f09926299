"""A large result as two files, which are written and read without ever holding all of its numbers as lists.

One is its JSON, which the server streams as it is. The other is its outline: the same JSON without the entries of the
`ByCase` fields. In their place it says where each block of them lies in the first file.
"""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import IO, Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from explain.core.by_case import LazyRows
from explain.core.result import Result
from explain.methods import AnyResult
from service.execution.cache import WorkerCache
from service.execution.spool import StoredFile, hand_over

# A view reads several fields side by side, so this many parsed blocks are kept.
N_CACHED_BLOCKS = 32


@dataclass(frozen=True)
class ResultFiles:
    json: StoredFile
    outline: StoredFile


# A small result is its JSON.
StoredResult = bytes | ResultFiles


def result_files(stored: StoredResult) -> list[StoredFile]:
    return [] if isinstance(stored, bytes) else [stored.json, stored.outline]


def write_result(result: Result, max_bytes: int, prefix: str, worker_cache: WorkerCache) -> StoredResult:
    """The result's JSON if that is at most `max_bytes`, and otherwise its files."""
    key = secrets.token_hex(16)  # marks the places of the rows, and so must differ from all of the user's text
    outline: list[bytes] = []
    content = hand_over(partial(_write_json, result, key, outline.append), max_bytes, prefix, worker_cache)
    if isinstance(content, bytes):
        return content
    lines = [key.encode(), b"\n", *outline]
    outline_file = hand_over(lambda file: file.writelines(lines), 0, prefix, worker_cache)
    assert isinstance(outline_file, StoredFile)
    return ResultFiles(content, outline_file)


@contextmanager
def open_result(stored: StoredResult, folder: Path) -> Iterator[Result]:
    """The result. A large one reads its cases from the file as they are used, and so only within the block."""
    if isinstance(stored, bytes):
        yield _result_parser().validate_json(stored)
        return
    with stored.json.open(folder) as file, stored.outline.open(folder) as outline:
        key = outline.readline().strip().decode()
        read_block = lru_cache(N_CACHED_BLOCKS)(partial(_read_block, file))

        def with_rows(members: dict[str, Any]) -> object:
            return _FileRows(read_block, **members[key]) if key in members else members

        yield _result_parser().validate_python(json.load(outline, object_hook=with_rows))


def _write_json(result: Result, key: str, add_to_outline: Callable[[bytes], None], file: IO[bytes]) -> None:
    left_out: list[LazyRows] = []

    def leave_out(rows: LazyRows) -> str:
        left_out.append(rows)
        return f"{key}{len(left_out) - 1}"

    start, *pieces = _json_without_rows(result, leave_out).split(b'"' + key.encode())
    file.write(start)
    add_to_outline(start)
    for piece in pieces:
        index, _, following = piece.partition(b'"')
        add_to_outline(to_json({key: _write_rows(left_out[int(index)], file)}) + following)
        file.write(following)


def _json_without_rows(result: Result, leave_out: Callable[[LazyRows], str]) -> bytes:
    """Pydantic asks `fallback` about whatever it cannot write, after a warning that the field is no list."""
    return result.__pydantic_serializer__.to_json(result, fallback=leave_out, warnings=False)


def _write_rows(rows: LazyRows, file: IO[bytes]) -> dict[str, object]:
    """Write a JSON list. Returns the keywords of `_FileRows`."""
    edges = []
    for block in rows.blocks():
        edges.append(file.tell())
        file.write(b"," if len(edges) > 1 else b"[")
        file.write(to_json(block)[1:-1])
    edges.append(file.tell())
    file.write(b"]")
    return {"n_rows": len(rows), "block_size": rows.block_size, "edges": edges}


class _FileRows(LazyRows):
    """`edges` are the positions of the brackets around the list, and of the commas between its blocks."""

    def __init__(
        self, read_block: Callable[[int, int], list[Any]], n_rows: int, block_size: int, edges: list[int]
    ) -> None:
        super().__init__(n_rows, block_size)
        self._read_block = read_block
        self._edges = edges

    def block(self, index: int) -> list[Any]:
        return self._read_block(self._edges[index] + 1, self._edges[index + 1])


def _read_block(file: IO[bytes], start: int, stop: int) -> list[Any]:
    block: list[Any] = from_json(b"[%b]" % os.pread(file.fileno(), stop - start, start))
    return block


@cache
def _result_parser() -> TypeAdapter[Result]:
    return TypeAdapter(AnyResult)
