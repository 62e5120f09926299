"""Some libraries save a model as a folder: another library's model file, and a manifest that describes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

# From a file's path within the folder to its bytes.
ReadFile = Callable[[str], bytes]


@dataclass(frozen=True)
class Manifest:
    """What a folder's manifest says of its model."""

    model_file: str
    """Its path within the folder. Nothing has checked it yet."""
    is_pickle: bool
    release: str | None
    """The scikit-learn release that saved it, if that is stated."""
    columns: Mapping[str, np.dtype[np.generic] | None]
    """The names of its columns in order, with any dtypes. Text is `object`. Empty if they have no names."""
    reads_by_position: bool = False
    """Whether its library would take columns in the wrong order without complaint."""
    embed_weights: Callable[[bytes, ReadFile], bytes] | None = None
    """If the model's file may keep its weights in files beside it, what makes one file of them."""


@dataclass(frozen=True)
class FolderFormat:
    description: str
    """For messages, such as "an MLflow model"."""
    manifest_name: str
    read_manifest: Callable[[bytes], Manifest]
