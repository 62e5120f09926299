"""Unpacks gzip and zip files, within the limits."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from explain.errors import UnreadableTable, listed
from explain.tables.reading import Compression, Limits

SIGNATURES: dict[bytes, Compression] = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "zip", b"PK\x05\x06": "zip"}
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile, pa.ArrowException)


def unpack(data: pa.Buffer, told: Compression | None, limits: Limits) -> tuple[pa.Buffer, Compression]:
    """The file inside, or `data` itself if that is not packed or is a workbook."""
    limits.check_size(data.size)
    head = data[:4].to_pybytes()
    compression = told or SIGNATURES.get(head) or SIGNATURES.get(head[:2], "none")
    if compression == "gzip":
        with _refusing_damage("gzip"), pa.BufferReader(data) as source, gzip.open(source) as stream:
            return _drain(stream, source, limits), compression
    if compression == "zip":
        with open_zip(data, limits) as archive:
            if "[Content_Types].xml" not in archive.namelist():
                name = _only_member(archive)
                with archive.open(name) as member:
                    # Asked for everything, `read` would unpack it all before it cuts to the stated size.
                    return pa.py_buffer(member.read(archive.getinfo(name).file_size + 1)), compression
    return data, "none"


@contextmanager
def open_zip(data: pa.Buffer, limits: Limits) -> Iterator[zipfile.ZipFile]:
    """`zipfile` reads no member past its stated size, so the stated sizes are what is checked."""
    with _refusing_damage("zip or xlsx"), zipfile.ZipFile(pa.BufferReader(data)) as archive:
        limits.check_size(sum(member.file_size for member in archive.infolist()), data.size)
        for member in archive.infolist():
            # The other methods unpack a whole block at once, however large it turns out.
            if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise UnreadableTable("The zip file has a password or an unusual compression. Send it unpacked.")
        yield archive


@contextmanager
def _refusing_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise UnreadableTable(f"The {kind} file is cut off or damaged ({error}). Save and send it again.") from None


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith(("/", ".DS_Store"))]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if "mimetype" in names:
        raise UnreadableTable("The file is an OpenDocument file. Save it as xlsx or CSV.")
    if len(names) != 1:
        raise UnreadableTable(f"The zip file holds {listed(names) or 'nothing'}. Send one table alone.")
    return names[0]


def _drain(stream: gzip.GzipFile, source: pa.BufferReader, limits: Limits) -> pa.Buffer:
    """Compares with the bytes consumed so far, so that a large bomb is found as soon as a small one."""
    unpacked = bytearray()
    while block := stream.read(2**22):
        unpacked += block
        limits.check_size(len(unpacked), source.tell())
    return pa.py_buffer(unpacked)
