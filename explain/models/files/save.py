"""From the user's own model, live or pickled, to a file that can be uploaded. This runs on the user's machine."""

import bz2
import io
import lzma
import pickle
import re
import warnings
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from explain.errors import InvalidRequest, UnusableModel
from explain.models.adapters.registry import native_format_of
from explain.models.files.archive import ZIP_SIGNATURE
from explain.models.files.folders import ModelFolder, open_folder
from explain.models.files.own_code import with_sample
from explain.models.files.probe import OtherRelease
from explain.models.files.saveable import saveable_copy
from explain.models.files.schema import checked_schema, not_importable
from explain.paths import refuse_folder
from explain.tables.frames import as_frame

# The release with which scikit-learn stamps an estimator, as a pickle holds it.
_STAMP = re.compile(rb"_sklearn_version.{2,12}?(\d+\.\d+\.\d+)", re.DOTALL)
# How Python says that a pickle names something from the script that saved it.
_IN_SCRIPT = re.compile(r"attribute '(.+?)' on <module '(?:__main__|service\.cli\.__main__)'")
# The `wbits` with which zlib accepts either header.
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def dump_model(estimator: Any, sample: Any = None) -> bytes:
    """Save a fitted model as the bytes of a file that the service and the `explain` command accept.

    An estimator or pipeline becomes a skops file, and a bare Booster becomes its library's own file. Unlike
    `skops.io.dump`, this also saves pandas objects and SciPy distributions within a model. Your object is left as it
    was. Your own classes and functions are saved by name, and are loaded where `EXPLAIN_TRUSTED_MODULES` names their
    package.

    Parameters
    ----------
    estimator : estimator, pipeline or Booster
        The fitted model.
    sample : DataFrame, optional
        Rows of its features, if it holds code of your own. Up to 256 of them are saved in the file, to show which
        columns and dtypes that code takes, and what it predicts.

    Raises
    ------
    UnusableModel
        If an upload would refuse the file, as when the model holds a lambda, or a class that is defined in a script.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.linear_model import LinearRegression
    >>> from explain import dump_model
    >>> model = LinearRegression().fit([[30], [45], [80]], [600, 850, 1400])
    >>> with TemporaryDirectory() as folder:
    ...     n_bytes = Path(folder, "model.skops").write_bytes(dump_model(model))
    """
    import skops.io

    native = native_format_of(estimator)
    if native:
        return native.write(estimator)
    saved = estimator if sample is None else with_sample(estimator, as_frame(sample))
    try:
        copy, own_modules = saveable_copy(saved)
        data: bytes = skops.io.dumps(copy, compression=ZIP_DEFLATED, compresslevel=1)
    except (TypeError, ValueError, AttributeError, RecursionError, pickle.PicklingError) as error:
        raise UnusableModel(
            f"The model cannot be saved ({error}). Use a built-in step in place of the one that holds that."
        ) from error
    with ZipFile(io.BytesIO(data)) as archive:
        checked_schema(archive, own_modules)
    return data


def convert(source: Path, destination: Path) -> None:
    """Turn a pickle, a joblib file or a model's folder into a file that can be uploaded.

    It runs the pickle's code, so use only your own files.
    """
    converted = io.BytesIO()
    with open_folder(source) as folder:
        if folder and folder.is_pickle:
            _convert_folder(folder, converted)
        elif folder:
            folder.pack(converted)
    refuse_folder(destination, InvalidRequest)
    destination.write_bytes(converted.getvalue() if folder else dump_model(_unpickled(source)))


def _convert_folder(folder: ModelFolder, converted: io.BytesIO) -> None:
    """Write a skops file that also holds the folder's manifest, and so its signature. skops itself ignores that."""
    with TemporaryDirectory() as temporary:
        pickled = Path(temporary, "model.pkl")
        pickled.write_bytes(folder.read(folder.manifest.model_file))
        data = dump_model(_unpickled(pickled))
    converted.write(data)
    if data.startswith(ZIP_SIGNATURE):
        with ZipFile(converted, "a") as archive:
            archive.writestr(folder.manifest_name, folder.manifest_bytes)


def _unpickled(source: Path) -> Any:
    import joblib
    import sklearn
    from sklearn.exceptions import InconsistentVersionWarning

    try:
        with warnings.catch_warnings(action="error", category=InconsistentVersionWarning):
            return joblib.load(source)
    except InconsistentVersionWarning as mismatch:
        raise _other_release(source, mismatch.original_sklearn_version) from None
    except Exception as error:
        in_script = _IN_SCRIPT.search(str(error))
        if in_script:
            raise not_importable([f"__main__.{in_script[1]}"]) from error
        # Another release's tree can fail to load before scikit-learn reads the stamp of the estimator around it.
        stamp = _STAMP.search(_decompressed(source))
        if stamp and stamp[1].decode() != sklearn.__version__:
            raise _other_release(source, stamp[1].decode()) from None
        raise UnusableModel(
            f"{source.name} could not be loaded as a pickle or joblib file ({type(error).__name__}: {error}). "
            "Convert it in the environment that saved it."
        ) from error


def _decompressed(source: Path) -> bytes:
    """The pickle's bytes, whichever way joblib compressed them."""
    data = source.read_bytes()
    for decompress in (partial(zlib.decompress, wbits=_ZLIB_OR_GZIP), bz2.decompress, lzma.decompress):
        with suppress(zlib.error, lzma.LZMAError, OSError, ValueError):
            return decompress(data)
    return data


def _other_release(source: Path, saved: str) -> OtherRelease:
    import sklearn

    return OtherRelease(
        f"{source.name} was saved by scikit-learn {saved}, and this is {sklearn.__version__}. Converting it here could "
        f"change its predictions. Convert it where scikit-learn=={saved} is installed.",
        saved,
    )
