"""A progress bar for whoever is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {n}/{total} parts, {elapsed}"


@contextmanager
def progress_bar(label: str, wanted: bool | None = None) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of the parts completed and their total. By default it draws on a terminal or in a notebook."""
    if wanted is None:
        wanted = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not wanted:
        yield lambda completed, total: None
        return

    from tqdm import tqdm

    with tqdm(desc=label, total=1, leave=False, bar_format=LAYOUT, miniters=0, dynamic_ncols=True) as bar:

        def show(completed: int, total: int) -> None:
            bar.total = max(total, 1)
            bar.update(completed - bar.n)

        yield show
