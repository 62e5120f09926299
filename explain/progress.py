"""A progress bar for whoever is watching."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"


class ShowProgress(Protocol):
    def __call__(self, completed: int, total: int, seconds_left: float | None) -> None: ...


def rough_duration(seconds: float) -> str:
    """Such as `40 s`, `12 min` or `3.5 h`."""
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h"


@contextmanager
def progress_bar(label: str, wanted: bool | None = None) -> Iterator[ShowProgress | None]:
    """Yields what moves the bar, or None if there is no bar. By default there is on a terminal or in a notebook."""
    if wanted is None:
        wanted = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not wanted:
        yield None
        return

    from tqdm import tqdm

    with tqdm(desc=label, total=1, leave=False, bar_format=LAYOUT, miniters=0, dynamic_ncols=True) as bar:

        def show(completed: int, total: int, seconds_left: float | None) -> None:
            bar.total = max(total, 1)
            bar.set_postfix_str(f"about {rough_duration(seconds_left)} left" if seconds_left else "", refresh=False)
            bar.update(completed - bar.n)

        yield show
