"""Decodes a text file's bytes."""

import codecs
import io

import chardet
import numpy as np
import pyarrow as pa

from explain.errors import UnreadableTable

# Allowed any other code page, the detector takes some Windows-1252 files for it, since tables hold little prose.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
# Of a file that is valid UTF-8 throughout, the detector sees only so much. It may still find that this is not text.
N_DETECTED_BYTES = 2**20


def to_utf8(data: pa.Buffer, encoding: str | None) -> tuple[pa.Buffer, str]:
    """Return the text as UTF-8 without a byte-order mark, and the encoding that it had, given or detected."""
    is_utf8 = _is_utf8(data)
    encoding = encoding or _detect_encoding(_start_of_utf8(data) if is_utf8 else data.to_pybytes())
    if not (is_utf8 and encoding == "utf-8"):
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


def _is_utf8(data: pa.Buffer) -> bool:
    """Arrow checks that without a copy, as an array of one string."""
    offsets = pa.py_buffer(np.array([0, data.size], np.int64))
    try:
        pa.LargeStringArray.from_buffers(1, offsets, data).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _start_of_utf8(data: pa.Buffer) -> bytes:
    """The first bytes, without a last character that the cut would split."""
    return str(data[:N_DETECTED_BYTES], "utf-8", "ignore").encode()


def _detect_encoding(data: bytes) -> str:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    if found is None:
        raise UnreadableTable(
            "The file is no table in a known format, nor text. If it is text, give its `encoding`.", "encoding"
        )
    return "utf-8" if found.lower() in ("ascii", "utf-8-sig") else found


def _recode(data: pa.Buffer, encoding: str) -> pa.Buffer:
    try:
        return pa.py_buffer(str(data, encoding).encode())
    except UnicodeDecodeError as error:
        # The full stop stands for the bad byte, which may be the first of its line.
        line = len((data[: error.start].to_pybytes() + b".").splitlines())
        raise UnreadableTable(f"Line {line:,} is not {encoding} text. Give the right `encoding`.", "encoding") from None
    except (LookupError, ValueError):
        raise UnreadableTable(f"{encoding!r} is not a known encoding. Try utf-8 or cp1252.", "encoding") from None
