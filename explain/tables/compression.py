"""Unpacks gzip and zip files, without going past the size limits."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

import pyarrow as pa

from explain.errors import UnreadableTable, listed
from explain.tables.part_files import parts_in_zip
from explain.tables.reading import Compression, Limits

GZIP_START = b"\x1f\x8b"
ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
# A workbook is a zip file too. These members tell which kind it is.
XLSX_MEMBER = "[Content_Types].xml"
OPENDOCUMENT_MEMBER = "mimetype"
ENCRYPTED_FLAG = 0x1
# The other methods unpack a whole block at once, however large it turns out to be.
SAFE_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
BLOCK_BYTES = 2**22

DAMAGE_ERRORS = (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile, pa.ArrowException)


def unpack(data: pa.Buffer, given: Compression | None, limits: Limits) -> tuple[pa.Buffer, Compression]:
    """Return the file inside, and how it was compressed. An xlsx or uncompressed file is returned as it is."""
    limits.check_size(data.size)
    compression = given or _find_compression(data)
    if compression == "gzip":
        return _unpack_gzip(data, limits), "gzip"
    if compression == "zip":
        with open_zip(data, limits) as archive:
            if XLSX_MEMBER not in archive.namelist():
                return _read_only_member(archive), "zip"
    return data, "none"


def unpack_parts(data: pa.Buffer, given: Compression | None, limits: Limits) -> dict[PurePosixPath, pa.Buffer]:
    """The Parquet parts in a zip file, by their paths. It is empty for any other file."""
    limits.check_size(data.size)
    if (given or _find_compression(data)) != "zip":
        return {}
    with open_zip(data, limits) as archive:
        return {path: _read_member(archive, name) for path, name in parts_in_zip(archive).items()}


@contextmanager
def open_zip(data: pa.Buffer, limits: Limits) -> Iterator[zipfile.ZipFile]:
    """Open a zip file whose stated sizes are within the limits. `zipfile` reads no member past its stated size."""
    with _refuse_if_damaged("zip or xlsx"), zipfile.ZipFile(pa.BufferReader(data)) as archive:
        limits.check_size(sum(member.file_size for member in archive.infolist()), data.size)
        for member in archive.infolist():
            if member.flag_bits & ENCRYPTED_FLAG or member.compress_type not in SAFE_ZIP_METHODS:
                raise UnreadableTable("The zip file has a password or an unusual compression. Send it unpacked.")
        yield archive


def _find_compression(data: pa.Buffer) -> Compression:
    head = data[:4].to_pybytes()
    if head.startswith(GZIP_START):
        return "gzip"
    if head.startswith(ZIP_STARTS):
        return "zip"
    return "none"


@contextmanager
def _refuse_if_damaged(kind: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE_ERRORS as error:
        raise UnreadableTable(f"The {kind} file is cut off or damaged ({error}). Save and send it again.") from None


def _unpack_gzip(data: pa.Buffer, limits: Limits) -> pa.Buffer:
    unpacked = bytearray()
    with _refuse_if_damaged("gzip"), pa.BufferReader(data) as source, gzip.open(source) as stream:
        for block in iter(lambda: stream.read(BLOCK_BYTES), b""):
            unpacked += block
            # The ratio is to the bytes consumed so far, so that a large zip bomb is found as soon as a small one.
            limits.check_size(len(unpacked), source.tell())
    return pa.py_buffer(unpacked)


def _read_only_member(archive: zipfile.ZipFile) -> pa.Buffer:
    names = [name for name in archive.namelist() if not _is_folder_or_macos_metadata(name)]
    if OPENDOCUMENT_MEMBER in names:
        raise UnreadableTable("The file is an OpenDocument file. Save it as xlsx or CSV.")
    if len(names) != 1:
        raise UnreadableTable(
            f"The zip file holds {listed(names) or 'nothing'}. Send one table alone, or its Parquet parts."
        )
    return _read_member(archive, names[0])


def _read_member(archive: zipfile.ZipFile, name: str) -> pa.Buffer:
    with archive.open(name) as member:
        # Without a size, `read` would unpack everything before it cuts the result to the stated size.
        return pa.py_buffer(member.read(archive.getinfo(name).file_size + 1))


def _is_folder_or_macos_metadata(name: str) -> bool:
    return name.endswith(("/", ".DS_Store")) or name.startswith("__MACOSX/")
