"""Printing a result at a terminal: its tables, findings and notes, fitted to the width."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from explain.core.result import Result
from explain.plotting.text_table import TextTable
from explain.plotting.view import view_of
from explain.wording import counted, joined

# A column's heading, and then its cells.
Column = Sequence[str]

MAX_ROWS = 40
PIPE_WIDTH = 160  # where the output is no terminal
COLUMN_SPACING = 2
NAMES_WIDTH = 16  # what the column of row names is given before other columns are moved to a further table
HANGING_INDENT = "  "
NUMBER = re.compile(r"[<>]?[-−+]?[\d,.]+(e[-−+]?\d+)?%?|–?")
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_result(result: Result, *, with_tables: bool) -> None:
    view = view_of(result)
    console = Console(width=None if sys.stdout.isatty() else PIPE_WIDTH)
    with console.capture() as captured:
        console.print(_plain(view.title() or view.heading, "bold") + _plain(f"  {_subtitle(result)}", "dim"))
        _print_list(console, "Summary", view.summary(), style="bold")
        if with_tables:
            for section in view.sections():
                for table in section.terminal_tables():
                    _print_table(console, table)
        _print_list(console, "Findings", view.findings(), style="bold")
        _print_list(console, "Notes", [note.message for note in result.notes], style="bold yellow")
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def _subtitle(result: Result) -> str:
    models = joined([model.name for model in result.models])
    rows = counted(result.n_rows, "row")
    return f"{models} · {rows}" if models else rows


def _print_table(console: Console, table: TextTable) -> None:
    rows = table.rows[:MAX_ROWS]
    if not rows:
        return
    console.print("", _plain(table.title, "bold"), sep="\n")
    names, *columns = zip(table.header, *rows, strict=True)
    if not columns:
        console.print(_bullets(names[1:]))
    room = console.width - min(_widest(names), NAMES_WIDTH)
    for index, group in enumerate(_groups_that_fit(columns, room)):
        if index > 0:
            console.line()
        console.print(_rich_table(names, group, console.width))
    n_hidden = len(table.rows) - len(rows)
    if n_hidden:
        console.print(_plain(f"And {n_hidden:,} more. -o FILE.csv and --json give all.", "dim"))


def _groups_that_fit(columns: Sequence[Column], room: int) -> Iterator[Sequence[Column]]:
    """As many columns at a time as fit, and at least one, since a number must never be cut or wrapped."""
    while columns:
        count = 1
        while count < len(columns) and _min_width(columns[: count + 1]) <= room:
            count += 1
        yield columns[:count]
        columns = columns[count:]


def _rich_table(names: Column, columns: Sequence[Column], width: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim")
    table.add_column(_plain(names[0]), overflow="fold")
    unwrapped_width = _widest(names) + sum(COLUMN_SPACING + _widest(column) for column in columns)
    for column in columns:
        heading, *cells = column
        if all(NUMBER.fullmatch(cell) for cell in cells):
            fixed_width = None if unwrapped_width <= width else _min_column_width(column)
            table.add_column(_plain(heading), justify="right", width=fixed_width)
        else:
            table.add_column(_plain(heading), overflow="fold")
    names_width = width - _min_width(columns)
    for row in range(1, len(names)):
        table.add_row(_with_hanging_indent(names[row], names_width), *(_plain(column[row]) for column in columns))
    return table


def _min_width(columns: Sequence[Column]) -> int:
    return sum(_min_column_width(column) + COLUMN_SPACING for column in columns)


def _min_column_width(column: Column) -> int:
    """With its heading wrapped at every space."""
    heading, *cells = column
    return _widest([*heading.split(), *cells])


def _widest(texts: Iterable[str]) -> int:
    return max(cell_len(text) for text in texts)


def _with_hanging_indent(name: str, width: int) -> Text:
    """A row's name, wrapped. Its further lines are indented, to show where the next row begins."""
    text = _plain(name)
    if text.cell_len <= width:
        return text
    lines = text.wrap(Console(), max(width - len(HANGING_INDENT), 1))
    return Text(f"\n{HANGING_INDENT}").join(lines)


def _print_list(console: Console, title: str, items: Sequence[str], style: str) -> None:
    if items:
        console.print("", _plain(title, style), _bullets(items), sep="\n")


def _bullets(items: Sequence[str]) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for item in items:
        grid.add_row("-", _plain(item))
    return grid


def _plain(text: str, style: str = "") -> Text:
    """Text that is read neither as markup nor as commands to the terminal, since names come from users' files."""
    escaped = CONTROL_CHARACTER.sub(lambda match: repr(match[0]).strip("'"), text)
    return Text(escaped, style)
