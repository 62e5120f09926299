"""Checks of a booster's saved form, made before its native parser sees it."""

from typing import Any


def check_state(module: str, state: dict[str, Any]) -> None:
    """Check a Booster as a skops file holds it."""
