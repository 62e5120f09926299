"""Results that can fail a step of a user's continuous integration."""

from typing import ClassVar

from explain.core.result import Result


class GatedResult(Result):
    """A result with one figure that should stay low. Its method's command gets the flag `--fail-above`."""

    gated_field: ClassVar[str]
    """The name of the field that holds the figure."""

    @property
    def gated_value(self) -> float:
        return float(getattr(self, self.gated_field))
