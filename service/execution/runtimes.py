"""Other releases of scikit-learn, so that each model runs on the one that saved it.

A runtime is a folder that holds one wheel and nothing else. A child process that has it first on its path takes
everything else from this environment.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from uv import find_uv_bin

from explain.errors import UnusableModel
from explain.models.files.probe import RELEASE, parse_release

OLDEST_SUPPORTED = (1, 5)
FIRST_UNSUPPORTED = (2,)
INSTALL_TIMEOUT_SECONDS = 300
# Where a container image keeps the runtimes that it comes with. It is only read.
PREINSTALLED = Path(sys.prefix) / "share" / "explain" / "runtimes"

# A wheel is built for one Python and one platform, and a data directory can outlive both.
_PLATFORM = f"{sys.implementation.cache_tag}-{sysconfig.get_platform()}"


class Runtimes:
    """Finds runtimes in `folder` or among the `prepared` folders, and installs missing ones in `folder`."""

    def __init__(self, folder: Path, prepared: Iterable[Path] = (PREINSTALLED,)) -> None:
        self._install_folder = folder.absolute() / _PLATFORM
        self._folders = [self._install_folder, *(other.absolute() / _PLATFORM for other in prepared)]
        self.default = version("scikit-learn")
        """The release in this environment, which needs no runtime."""

    def path_for(self, release: str | None) -> Path | None:
        """The folder to put first on a child's PYTHONPATH, installed if need be; None if it needs none."""
        if release is None or release == self.default:
            return None
        if not OLDEST_SUPPORTED <= _version_numbers(parse_release(release)) < FIRST_UNSUPPORTED:
            raise self._unavailable(release, "only 1.5 and later releases of version 1 are supported.")
        return self._find(release) or self._install_under_lock(release)

    def installed(self) -> list[str]:
        """The releases that need no download, oldest first, with this environment's own."""
        releases = {self.default}
        for folder in self._folders:
            releases.update(path.name for path in folder.glob("*") if RELEASE.fullmatch(path.name))
        return sorted(releases, key=_version_numbers)

    def _find(self, release: str) -> Path | None:
        for folder in self._folders:
            if (folder / release).is_dir():
                return folder / release
        return None

    def _install_under_lock(self, release: str) -> Path:
        try:
            self._install_folder.mkdir(parents=True, exist_ok=True)
            with (self._install_folder / f".{release}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)  # held by an open file, so it shuts out threads as well as processes
                return self._find(release) or self._install(release)
        except (OSError, subprocess.SubprocessError) as error:
            python = f"{sys.version_info.major}.{sys.version_info.minor}"
            raise self._unavailable(
                release,
                f"it could not be installed. Either it has no wheel for Python {python}, or the package index is out "
                f"of reach, and `explain runtimes add {release}` must prepare it.",
            ) from error

    def _install(self, release: str) -> Path:
        """Install beside the final place and rename, so that a runtime is either whole or absent."""
        partial = self._install_folder / f".{release}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        try:
            _install_wheel(release, partial)
            os.sync()
            return partial.rename(self._install_folder / release)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def _unavailable(self, release: str, reason: str) -> UnusableModel:
        return UnusableModel(
            f"The model was saved by scikit-learn {release} and must run on it, but {reason} "
            f"Or fit and save the model again under scikit-learn {self.default}, which is installed."
        )


def python_path_with(runtime: Path) -> str:
    """This process's PYTHONPATH, with a runtime put first."""
    inherited = os.environ.get("PYTHONPATH")
    return f"{runtime}{os.pathsep}{inherited}" if inherited else str(runtime)


def _install_wheel(release: str, target: Path) -> None:
    command = [find_uv_bin(), "pip", "install", f"scikit-learn=={release}", "--target", str(target)]
    command += ["--python", sys.executable, "--no-deps", "--only-binary", ":all:", "--compile-bytecode", "--no-cache"]
    # Within a project, uv would apply the overrides in its pyproject.toml, and might install another release.
    command += ["--directory", "/"]
    subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL, timeout=INSTALL_TIMEOUT_SECONDS)


def _version_numbers(release: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall("[0-9]+", release))
