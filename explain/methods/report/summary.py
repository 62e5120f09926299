"""The few sentences with which a report opens, for a reviewer."""

from collections.abc import Sequence
from dataclasses import replace

from explain.core.result import Result
from explain.plotting.effects.curves import group_by
from explain.plotting.headlines import Concern, Headline
from explain.plotting.view import view_of
from explain.wording import joined

MAX_SENTENCES = 8


def summarize(by_section: Sequence[Sequence[Headline]]) -> list[str]:
    """The sections' headlines, worst news first.

    If there are too many, the essential ones stay, and of equally bad ones each section's first is preferred.
    """
    in_page_order = [headline for headlines in by_section for headline in headlines]
    worst_first = sorted(in_page_order, key=lambda headline: -headline.concern)
    place_in_section = {headline: place for headlines in by_section for place, headline in enumerate(headlines)}
    by_priority = sorted(place_in_section, key=lambda one: (not one.is_essential, -one.concern, place_in_section[one]))
    kept = by_priority[:MAX_SENTENCES]
    return [headline.text for headline in dict.fromkeys(worst_first) if headline in kept]


def headlines_by_method(sections: Sequence[Result]) -> list[list[Headline]]:
    """A method may have a section for each model. Their headlines then name the model, unless all have the same."""
    by_method = []
    for results in group_by(sections, lambda section: section.method).values():
        said = [(headline, result) for result in results for headline in view_of(result).headlines()]
        headlines = []
        for headline, pairs in group_by(said, lambda pair: pair[0]).items():
            names = joined(result.models[0].name for _, result in pairs)
            is_shared = len(pairs) >= len(results)
            headlines.append(headline if is_shared else replace(headline, text=f"{names}: {headline.text}"))
        by_method.append(headlines)
    return by_method


def on_what_is_lacking(has_target: bool, failed_sections: Sequence[str]) -> list[Headline]:
    """Silence about a check must not read as a pass."""
    headlines = []
    if failed_sections:
        names = joined(f"“{heading}”" for heading in failed_sections)
        headlines.append(Headline(Concern.NOTABLE, f"This report lacks {names}, which could not be computed."))
    if not has_target:
        text = "No true outcomes were given, so this report cannot say whether the predictions are right."
        headlines.append(Headline(Concern.NOTABLE, text))
    return headlines
