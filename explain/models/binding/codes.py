"""A column for a model that takes the codes of categories, and keeps no record of the levels that they stand for."""

import pandas as pd

from explain.errors import Mismatch, listed
from explain.models.binding.expectations import Expectation

# Among fewer rows than this, all may lie above the tested codes by chance.
_MANY_ROWS = 50


def require_codes(name: str, typed: pd.Series, expected: Expectation) -> None:
    """Refuse a column whose numbers may be the levels themselves, since the model would read those as other levels."""
    if not expected.tested_codes:
        return
    if isinstance(typed.dtype, pd.CategoricalDtype):
        found = typed.cat.categories.tolist()
        are_levels = found != list(range(len(found)))
    else:
        found = typed.dropna().unique().tolist()
        are_numbers = typed.dtype.kind in "iuf"
        are_levels = are_numbers and typed.count() >= _MANY_ROWS and min(found) > max(expected.tested_codes)
    if are_levels:
        raise Mismatch(
            f"The model takes {name!r} as codes, such as {listed(sorted(expected.tested_codes), 5)}, and does not say "
            f"which levels they stand for. The dataset has the levels {listed(found, 5)}. Give that column as the "
            "plain numbers that the model was trained on: for a pandas categorical, its `.cat.codes`."
        )
