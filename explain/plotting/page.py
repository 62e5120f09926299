"""A self-contained HTML page, which has no script and fetches nothing. Its template is `page.html`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from explain.plotting.chart import Figure, fit_side_by_side, panel_svg
from explain.plotting.panels.style import PANEL_WIDTH
from explain.plotting.text_table import TextTable


@dataclass(frozen=True)
class Section:
    """What one method found. A report's page has several."""

    title: str
    findings: Sequence[str]
    figures: Sequence[Figure]
    tables: Sequence[TextTable]

    @property
    def has_figures_side_by_side(self) -> bool:
        return fit_side_by_side(self.figures)


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    summary: Sequence[str]
    """If there is one, it opens the page, and each section has its own findings."""
    sections: Sequence[Section]
    notes: Sequence[str]
    provenance: Mapping[str, str]
    """What is needed to repeat the analysis, by label."""

    def html(self, *, whole: bool = True) -> str:
        """A whole document, or else a fragment for a notebook. A fragment's styles affect nothing around it."""
        return _template().render(page=self, whole=whole, draw=panel_svg, panel_width=PANEL_WIDTH)


@cache
def _template() -> Template:
    loader = PackageLoader(__package__, ".")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("page.html")
