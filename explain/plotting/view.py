"""How a result is shown: as sentences, figures and tables. A result itself holds only data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import singledispatch
from typing import Any, ClassVar, Generic, TypeVar, cast

from explain.plotting.chart import Figure
from explain.plotting.headlines import Headline
from explain.plotting.selection import ChartOptions, ChartSelection
from explain.plotting.table_blocks import Block, block_of
from explain.plotting.text_table import TextTable

Shown = TypeVar("Shown")


class View(ABC, Generic[Shown]):
    """Each method has one, in its `plot.py`, and names the result that it shows:

    @view_of.register(AleResult)
    class AleView(View[AleResult]): ...
    """

    heading: ClassVar[str]
    """What a page calls the result."""

    def __init__(self, result: Shown) -> None:
        self.result = result

    @abstractmethod
    def records(self) -> list[dict[str, Any]]:
        """The result as the rows of one flat table, for a DataFrame."""

    def table_blocks(self) -> Iterator[Block]:
        """The same table in pieces, for a file. A view with rows for each case writes this, and `records` from it."""
        yield block_of(self.records())

    @abstractmethod
    def findings(self) -> list[str]:
        """What the result shows, in a few plain sentences."""

    def headlines(self) -> list[Headline]:
        """The few things that a reviewer must hear of it, for a report's summary."""
        return []

    @abstractmethod
    def figures(self, selection: ChartSelection) -> list[Figure]:
        """The figures of its chart. One without panels is left out."""

    def page_tables(self) -> list[TextTable]:
        """The tables under its figures on a page."""
        return []

    def terminal_tables(self) -> list[TextTable]:
        """The tables that stand in for its figures in a terminal."""
        return self.page_tables()

    def chart_options(self) -> ChartOptions:
        """The features, models and outputs to which its chart can be narrowed."""
        return ChartOptions.of_records(self.records())

    def title(self) -> str | None:
        """A title for its page that the user chose."""
        return None

    def summary(self) -> list[str]:
        """The sentences that open its page, if it has so many findings that it needs them."""
        return []

    def labels(self) -> Mapping[str, str]:
        """The readable names under which it shows some columns."""
        return {}

    def sections(self) -> Sequence["View[Any]"]:
        """The views that its page is made of, each under its own heading."""
        return [self]


@singledispatch
def view_of(result: object) -> View[Any]:
    """The view that is registered for the result's class."""
    raise NotImplementedError(f"No view is registered for {type(result).__name__}.")


def heading_of(result_type: type) -> str:
    """What a page calls results of this class."""
    return cast(type[View[Any]], view_of.dispatch(result_type)).heading
