"""A result for a reader at a terminal."""

import re
import sys
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from explain.analysis.result import Result
from explain.views.page import Listing
from explain.wording import counted, joined

MOST_ROWS = 40
PIPE_WIDTH = 160
NUMBER = re.compile(r"[-−+]?[\d,.]+(e[-−+]?\d+)?%?|[–]?")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def show(result: Result, *, with_tables: bool) -> None:
    console = Console(width=None if sys.stdout.isatty() else PIPE_WIDTH)
    with console.capture() as page:
        about = [joined([model.name for model in result.models]), counted(result.n_rows, "row")]
        console.print(_text(result.heading, "bold") + _text(f"  {' · '.join(filter(None, about))}", "dim"))
        for chapter in result.chapters() if with_tables else []:
            for listing in chapter.digest():
                _print_listing(console, listing)
        _print_points(console, "Findings", result.findings(), "bold")
        _print_points(console, "Notes", [note.message for note in result.notes], "bold yellow")
    print("\n".join(line.rstrip() for line in page.get().splitlines()), flush=True)


def _print_listing(console: Console, listing: Listing) -> None:
    rows = listing.rows[:MOST_ROWS]
    console.print("", _text(listing.title, "bold"), sep="\n")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim")
    for position, name in enumerate(listing.header):
        cells = [row[position] for row in rows]
        if position and all(NUMBER.fullmatch(cell) for cell in cells):  # a number must never be cut or folded
            widest = max(map(len, [*cells, *name.split(), ""]))
            table.add_column(_text(name), justify="right", overflow="fold", min_width=widest)
        else:
            table.add_column(_text(name), overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    console.print(table, crop=False)
    if hidden := len(listing.rows) - len(rows):
        console.print(_text(f"And {hidden:,} more. -o FILE.csv and --json give all.", "dim"))


def _print_points(console: Console, title: str, points: Sequence[str], style: str) -> None:
    if points:
        grid = Table.grid(padding=(0, 1))
        grid.add_column()
        grid.add_column(overflow="fold")
        for point in points:
            grid.add_row("-", _text(point))
        console.print("", _text(title, style), grid, sep="\n")


def _text(words: str, style: str = "") -> Text:
    """Names come from users' files, so they are neither markup nor commands to the terminal."""
    return Text(CONTROL.sub(lambda found: repr(found[0])[1:-1], words), style)
