"""The sentences from which a report's summary is chosen."""

from dataclasses import dataclass
from enum import IntEnum


class Concern(IntEnum):
    """How bad a piece of news is. A summary has the worst first."""

    SERIOUS = 3
    """The model should not be relied on until someone has looked into this."""
    NOTABLE = 2
    """A real weakness, gap or change, which a reviewer would want explained."""
    NEUTRAL = 1
    """Neither good nor bad, such as what the model relies on."""
    REASSURING = 0
    """A check that found nothing wrong."""


@dataclass(frozen=True)
class Headline:
    concern: Concern
    text: str
    """One sentence that stands alone, for a reader who knows no statistics."""
    is_essential: bool = False
    """Whether a summary must have it, however much bad news there is. How good the model is, is such a sentence."""
    topic: str | None = None
    """Names a fact of which several methods may tell. A summary has one sentence for it."""
