"""References to the files of a study's models and tables.

A reference is a file's name in the workers' `InputFolder`. For workers on this machine, it may be an absolute path.
Children cache what they load under that name, so a name must always stand for the same content.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from explain.models.adapters.remote.access import UrlAccess
from explain.models.hints import NO_HINTS, ModelHints


@dataclass(frozen=True)
class ModelFile:
    """All that a child needs to load a model."""

    name: str
    hints: ModelHints = NO_HINTS
    sklearn_release: str | None = None
    """The release of scikit-learn that saved it, if any did."""
    access: UrlAccess | None = None
    """For a model behind a URL, the permission to call it, and its credentials."""
    snapshot_json: str = ""
    """For a model behind a URL, how it answered when the run began."""


@dataclass(frozen=True)
class InputFiles:
    models: Sequence[ModelFile]
    """In the order of `Study.models`."""
    tables: Mapping[str, str]
    """For each name in `Study.tables`, the file that `Table.save` wrote."""


class InputFolder:
    """The local folder from which children read models and tables."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def holding(self, names: Sequence[str]) -> AbstractContextManager[None]:
        """Within this block, the folder has these files. A subclass may have to fetch them."""
        return nullcontext()

    def fetch_again(self, name: str) -> None:
        """Replace a file that was found damaged, if this folder holds only copies."""

    def collecting(self, child_id: int) -> AbstractContextManager[None]:
        """After this block, a subclass stores the files that a child left in its outbox. A failure discards them."""
        return nullcontext()


def staging_of(folder: Path) -> Path:
    """Where files are written before they are moved into an input folder."""
    return folder.with_name("staging")


def outbox_of(folder: Path, child_id: int) -> Path:
    """Where the child with this process id writes the files that are to be stored. It has no access to a store."""
    return staging_of(folder) / f"child-{child_id}"
