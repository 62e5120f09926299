"""Reading request bodies, within their size limits. An uploaded file goes to disk once, and is hashed on the way."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from explain.errors import InvalidRequest
from service.errors import MalformedRequest, TooLarge, UnsupportedMediaType
from service.schemas import MAX_NAME_LENGTH
from service.settings import MB

BLOCK_BYTES = 2 * MB
MAX_JSON_MB = 16
MAX_FIELDS_MB = 8
MAX_FIELDS = 50_000
UPLOAD_ADVICE = "Send a smaller file (a table may be gzipped, or Parquet), or raise EXPLAIN_MAX_UPLOAD_MB."


@dataclass(frozen=True)
class ReceivedForm:
    """A multipart form whose `file` has been written to disk."""

    filename: str
    sha256: str
    fields: dict[str, list[str]]
    """The texts of the other fields. A field may be repeated."""

    @property
    def stem(self) -> str:
        """The file's name without folders, ending or control characters."""
        printable = re.sub(r"[\x00-\x1f]", "", self.filename)
        stem = PureWindowsPath(printable.removesuffix(".gz")).stem  # which knows both kinds of slash
        return stem[:MAX_NAME_LENGTH] or "unnamed"


def media_type(request: Request) -> str:
    """The Content-Type without its parameters."""
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_json(request: Request, limit_mb: int = MAX_JSON_MB) -> bytes:
    """The body, unparsed."""
    blocks = _blocks(request, limit_mb, advice="Upload many rows as a dataset.")
    return b"".join([block async for block in blocks])


async def receive_body(request: Request, path: Path, limit_mb: int) -> str:
    """Write the whole body to `path`, and return its SHA-256."""
    with path.open("wb") as file:
        writer = _HashingWriter(file)
        await _write_in_thread(_blocks(request, limit_mb, UPLOAD_ADVICE), writer.write)
    return writer.digest.hexdigest()


async def receive_form(request: Request, path: Path, limit_mb: int) -> ReceivedForm:
    """Write a multipart body's `file` to `path`, and return the rest."""
    _, options = parse_options_header(request.headers.get("content-type"))
    if media_type(request) != "multipart/form-data" or not options.get(b"boundary"):
        raise UnsupportedMediaType("Send the file as multipart/form-data, as `curl -F file=@PATH` does.")
    with path.open("wb") as file:
        writer = _HashingWriter(file)
        collector = _FormCollector(writer)
        try:
            parser = collector.parser(options[b"boundary"])
            await _write_in_thread(_blocks(request, limit_mb, UPLOAD_ADVICE), parser.write)
        except FormParserError:
            collector.is_complete = False
    if not collector.is_complete:
        raise MalformedRequest("The multipart body is damaged or cut off. Send it again.")
    if collector.filename is None:
        raise InvalidRequest("The form has no field `file`. Send one, as `curl -F file=@PATH` does.", "file")
    return ReceivedForm(collector.filename, writer.digest.hexdigest(), collector.fields)


class _HashingWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.digest = hashlib.sha256()

    def write(self, data: bytes | memoryview) -> None:
        self.digest.update(data)
        self._file.write(data)


class _FormCollector:
    """The multipart parser's callbacks. They write the field `file` to disk, and keep the other fields in memory."""

    def __init__(self, writer: _HashingWriter) -> None:
        self.fields: dict[str, list[str]] = {}
        self.filename: str | None = None
        self.is_complete = False
        self._writer = writer
        self._n_fields = 0
        self._n_field_bytes = 0
        # Of the field that is being read:
        self._header_name = bytearray()
        self._header_value = bytearray()
        self._disposition = b""
        self._name = ""
        self._text = bytearray()

    def parser(self, boundary: bytes) -> MultipartParser:
        callbacks = {name: getattr(self, name) for name in dir(self) if name.startswith("on_")}
        return MultipartParser(boundary, callbacks)  # type: ignore[arg-type]

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def on_header_end(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = bytes(self._header_value)
        self._header_name.clear()
        self._header_value.clear()

    def on_headers_finished(self) -> None:
        _, options = parse_options_header(self._disposition)
        self._disposition = b""
        self._name = options.get(b"name", b"").decode(errors="replace")
        self._n_fields += 1
        self._count_field_bytes(len(self._name))
        if self._name == "file":
            if self.filename is not None:
                raise InvalidRequest("The form has more than one `file`. Upload one at a time.", "file")
            self.filename = options.get(b"filename", b"").decode(errors="replace")

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._name == "file":
            self._writer.write(memoryview(data)[start:end])
        else:
            self._count_field_bytes(end - start)
            self._text += data[start:end]

    def on_part_end(self) -> None:
        if self._name != "file":
            self.fields.setdefault(self._name, []).append(self._text.decode(errors="replace"))
            self._text.clear()

    def on_end(self) -> None:
        self.is_complete = True

    def _count_field_bytes(self, count: int) -> None:
        self._n_field_bytes += count
        if self._n_field_bytes > MAX_FIELDS_MB * MB or self._n_fields > MAX_FIELDS:
            raise TooLarge(
                f"Beside `file`, a form may hold {MAX_FIELDS_MB} MB in {MAX_FIELDS:,} fields. "
                "Send the file in the field `file`."
            )


async def _blocks(request: Request, limit_mb: int, advice: str) -> AsyncIterator[bytes]:
    """The body in blocks of about BLOCK_BYTES. One that declares too large a size is refused before it is read."""

    def check(size: int) -> None:
        if size > limit_mb * MB:
            raise TooLarge(f"The request is larger than the limit of {limit_mb:,} MB. {advice}")

    check(int(request.headers.get("content-length", 0)))
    chunks = []
    n_received = 0
    n_yielded = 0
    async for chunk in request.stream():
        chunks.append(chunk)
        n_received += len(chunk)
        check(n_received)
        if n_received - n_yielded >= BLOCK_BYTES:
            yield b"".join(chunks)
            chunks = []
            n_yielded = n_received
    yield b"".join(chunks)


async def _write_in_thread(blocks: AsyncIterator[bytes], write: Callable[[bytes], object]) -> None:
    """Write each block on a thread, while the next one arrives."""
    writing: asyncio.Future[object] = asyncio.ensure_future(asyncio.sleep(0))  # nothing to wait for at first
    try:
        async for block in blocks:
            await writing
            writing = asyncio.ensure_future(asyncio.to_thread(write, block))
    finally:
        await writing
