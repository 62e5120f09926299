"""From a file to a model. The format is recognised from the content, and nothing is ever unpickled."""

import hashlib
import io
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from functools import partial
from pathlib import Path
from typing import Any

from explain.errors import ExplainError, UnusableModel
from explain.models.adapters.registry import NATIVE_FORMATS, adapter_for, require_uploadable_file
from explain.models.files.archive import OPENING_BYTES, ZIP_SIGNATURE, check_unpacked_size, damage_refused
from explain.models.files.folders import open_folder
from explain.models.files.own_code import saved_model
from explain.models.files.signature import load_with_signature
from explain.models.hints import NO_HINTS, ModelHints
from explain.models.model import Model
from explain.models.single_thread import quietly

# Pickle's protocols 2 to 5, and the two ways in which protocols 0 and 1 start.
_PICKLE_OPENINGS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"ccopy_reg\n", b"ccopyreg\n")
# The compressions that joblib uses: zlib at four levels, gzip, bzip2, xz, LZMA and LZ4.
_JOBLIB_OPENINGS = (b"x\x01", b"x^", b"x\x9c", b"x\xda", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"]\x00\x00", b'\x04"M\x18')
_LFS_OPENING = b"version https://git-lfs"
_CONVERT = (
    "Loading a pickle runs whatever code it holds, so none is ever loaded here. On the machine that made it, run "
    "`explain convert model.pkl model.skops`, and use the new file."
)

_File = io.BufferedReader | io.BytesIO


def load_model(path: Path, hints: ModelHints = NO_HINTS) -> Model:
    """Check and load a skops file, a file in a library's native format, or a model's folder or a zip of it."""
    with open_folder(path) as folder:
        data = folder.read_model() if folder else b""
    if folder is None:
        with path.open("rb") as file:
            return _load(file, "", hints)
    signature = repr(dict(folder.manifest.columns))
    return load_with_signature(partial(_load, io.BytesIO(data), signature), folder.manifest, hints)


def _load(file: _File, signature: str, hints: ModelHints) -> Model:
    with damage_refused(), quietly():
        estimator = _read(file, hints)
        hash = _hash(file, signature, hints)
    try:
        return saved_model(estimator, hash, hints)
    except (ExplainError, MemoryError):
        raise
    except Exception as error:
        name = adapter_for(estimator).name
        raise UnusableModel(
            f"The file's {name} has parts that could not be understood ({type(error).__name__}). "
            "Check that it is fitted, and predicts where it was saved. If so, please report this fault."
        ) from error


def _read(file: _File, hints: ModelHints) -> Any:
    """The object in a skops file, or the adapter of a native file."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    opening = file.read(OPENING_BYTES)
    file.seek(0)
    if opening.startswith(ZIP_SIGNATURE):
        from explain.models.files.skops_file import read_skops  # It imports scikit-learn.

        return read_skops(file)
    require_uploadable_file(opening)
    for native in NATIVE_FORMATS:
        if native.matches_file(opening):
            check_unpacked_size(size)
            return native.read(file.read(), hints)
    raise UnusableModel(_why_unreadable(opening))


def _why_unreadable(opening: bytes) -> str:
    if not opening:
        return "The model file is empty. Save it again, and send the whole file."
    if opening.startswith(_PICKLE_OPENINGS):
        return f"This is a pickle or joblib file. {_CONVERT}"
    if opening.startswith(_JOBLIB_OPENINGS):
        return f"This is compressed. Unless joblib wrote it, unpack it first. If joblib did, it is a pickle. {_CONVERT}"
    if opening.startswith(_LFS_OPENING):
        return "This is a Git LFS pointer, and not the model itself. Run `git lfs pull` first."
    if opening.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "This is text in UTF-16. If it is a model's JSON, save it as UTF-8."
    formats = ", ".join(native.description for native in NATIVE_FORMATS)
    how_to_save = " ".join(native.how_to_save for native in NATIVE_FORMATS)
    if opening.lstrip().startswith((b"{", b"[")):
        return f"This is JSON, but not a model file, or else it is cut off or damaged. {how_to_save}"
    return (
        f"This is not a skops file, {formats}, or a model's whole folder or a zip of it. "
        f"Save a scikit-learn model with `skops.io.dump`. {how_to_save} "
        "For a pickle, run `explain convert model.pkl model.skops`."
    )


def _hash(file: _File, signature: str, hints: ModelHints) -> str:
    """The SHA-256 of the file, and of any signature and hints, since those change the model."""
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256")
    digest.update(signature.encode())
    if hints != NO_HINTS:
        # Stored results hold hashes that were computed without a key for `link`.
        digest.update(hints.model_dump_json(exclude=None if hints.link else {"link"}).encode())
    return digest.hexdigest()
