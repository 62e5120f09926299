"""Bytes to text."""

import codecs
import io

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes

from explain.errors import UnreadableTable


def to_utf8(data: pa.Buffer, encoding: str | None) -> tuple[pa.Buffer, str]:
    """The text as UTF-8 without a byte-order mark, and the encoding that it had."""
    if encoding is None and _is_utf8(data):
        encoding = "utf-8"  # Most files, and no copy is made of them.
    else:
        encoding = encoding or _detect(data)
        data = _recode(data, encoding)
    if data[:3].to_pybytes() == codecs.BOM_UTF8:
        data = data[3:]
    if _has_nul(data):
        raise UnreadableTable("The file holds zero bytes, so it is damaged or is not text.", "encoding")
    return data, codecs.lookup(encoding).name


def as_cell(data: pa.Buffer) -> pa.Array:
    """The whole text as an array of one string, for Arrow's kernels. Nothing is copied."""
    return pa.LargeStringArray.from_buffers(1, pa.py_buffer(np.array([0, data.size], np.int64)), data)


def lines_of(data: pa.Buffer) -> io.TextIOWrapper:
    """Lines with their own ends, whether LF, CRLF or CR."""
    return io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8", newline="")


def _is_utf8(data: pa.Buffer) -> bool:
    try:
        as_cell(data).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return not _has_nul(data[:1000])


def _has_nul(data: pa.Buffer) -> bool:
    return bool(data.size and np.frombuffer(data, np.uint8).min() == 0)


def _detect(data: pa.Buffer) -> str:
    best = from_bytes(data.to_pybytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if best is None:
        raise UnreadableTable(
            "The file is no table in a known format, nor text in UTF-8, UTF-16 or Windows-1252. "
            "If it is text, give its `encoding`.",
            "encoding",
        )
    return best.encoding


def _recode(data: pa.Buffer, encoding: str) -> pa.Buffer:
    try:
        return pa.py_buffer(str(data, encoding).encode())
    except UnicodeDecodeError as error:
        line = len((data[: error.start].to_pybytes() + b".").splitlines())
        raise UnreadableTable(f"Line {line:,} is not {encoding} text. Give the right `encoding`.", "encoding") from None
    except (LookupError, ValueError):
        raise UnreadableTable(f"{encoding!r} is not a known encoding. Try utf-8 or cp1252.", "encoding") from None
