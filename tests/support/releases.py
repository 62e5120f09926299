"""Marks for tests whose model cannot be made at the lower bounds of the dependencies."""

import pytest
import sklearn

IS_SKLEARN_1_5 = sklearn.__version__.startswith("1.5.")


def skip_on_sklearn_1_5(which: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(IS_SKLEARN_1_5, reason=f"scikit-learn 1.5 {which}")


fits_on_polars = skip_on_sklearn_1_5("does not know the frames of polars 2")
