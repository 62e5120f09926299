"""Decodes a text file's bytes."""

import codecs
import io

import chardet
import numpy as np
import pyarrow as pa

from explain.errors import UnreadableTable

# Allowed any other code page, the detector takes some Windows-1252 files for it, since tables hold little prose.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def to_utf8(data: pa.Buffer, encoding: str | None) -> tuple[pa.Buffer, str]:
    """Return the text as UTF-8 without a byte-order mark, and the encoding that it had, given or detected."""
    encoding = encoding or _detect_encoding(data)
    data = _recode(data, encoding)
    bom_size = len(codecs.BOM_UTF8)
    if data[:bom_size].to_pybytes() == codecs.BOM_UTF8:
        data = data[bom_size:]
    if data.size and np.frombuffer(data, np.uint8).min() == 0:
        raise UnreadableTable("The file holds zero bytes, so it is damaged or is not text.", "encoding")
    return data, codecs.lookup(encoding).name


def open_lines(data: pa.Buffer) -> io.TextIOWrapper:
    """Open UTF-8 text to read it by line. Each line keeps its end, whether LF, CRLF or CR."""
    return io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8", newline="")


def _detect_encoding(data: pa.Buffer) -> str:
    found = chardet.detect(data.to_pybytes(), max_bytes=data.size + 1, include_encodings=ENCODINGS)["encoding"]
    if found is None:
        raise UnreadableTable(
            "The file is no table in a known format, nor text. If it is text, give its `encoding`.", "encoding"
        )
    return "utf-8" if found.lower() in ("ascii", "utf-8-sig") else found


def _recode(data: pa.Buffer, encoding: str) -> pa.Buffer:
    try:
        text = str(data, encoding)
        return data if encoding == "utf-8" else pa.py_buffer(text.encode())
    except UnicodeDecodeError as error:
        # The full stop stands for the bad byte, which may be the first of its line.
        line = len((data[: error.start].to_pybytes() + b".").splitlines())
        raise UnreadableTable(f"Line {line:,} is not {encoding} text. Give the right `encoding`.", "encoding") from None
    except (LookupError, ValueError):
        raise UnreadableTable(f"{encoding!r} is not a known encoding. Try utf-8 or cp1252.", "encoding") from None
