"""The few sentences with which a report opens, for a reviewer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from explain.core.result import Result
from explain.core.roles import Roles
from explain.core.where import where_text
from explain.plotting.effects.curves import group_by
from explain.plotting.headlines import Concern, Headline
from explain.plotting.view import view_of
from explain.wording import joined

MAX_SENTENCES = 8


def summarize(by_section: Sequence[Sequence[Headline]]) -> list[str]:
    """The sections' headlines, worst news first.

    If there are too many, the essential ones stay, and of equally bad ones each section's first is preferred.
    """
    place_in_section = {headline: place for headlines in by_section for place, headline in enumerate(headlines)}
    worst_first = sorted(place_in_section, key=lambda headline: -headline.concern)
    by_topic = group_by(worst_first, lambda headline: headline.topic or headline.text)
    distinct = [headlines[0] for headlines in by_topic.values()]
    by_priority = sorted(distinct, key=lambda one: (not one.is_essential, -one.concern, place_in_section[one]))
    kept = by_priority[:MAX_SENTENCES]
    return [headline.text for headline in distinct if headline in kept]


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


def on_what_is_covered(roles: Roles, failed_sections: Sequence[str], labels: Mapping[str, str]) -> list[Headline]:
    """Silence about a check, or about some of the rows, must not read as a pass."""
    headlines = []
    if failed_sections:
        names = joined(f"“{heading}”" for heading in failed_sections)
        text = f"This report lacks {names}, which could not be computed."
        headlines.append(Headline(Concern.NOTABLE, text, is_essential=True))
    if roles.target is None:
        text = "No true outcomes were given, so this report cannot say whether the predictions are right."
        headlines.append(Headline(Concern.NOTABLE, text, is_essential=True))
    if roles.where is not None:
        text = f"This report is only about the rows where {where_text(roles.where, labels)}."
        headlines.append(Headline(Concern.NEUTRAL, text, is_essential=True))
    return headlines
