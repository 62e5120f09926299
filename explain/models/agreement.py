"""Whether two computations of a model's predictions agree, and the words for where they do not."""

from dataclasses import dataclass

import numpy as np

from explain.values import Bools, Floats

# As a share of a prediction's size. It leaves room for a model that computes in single precision.
ROUNDING = 1e-5


def differing_rows(found: Floats, expected: Floats) -> Bools:
    """The rows of two `[row, output]` arrays that differ by more than rounding."""
    # Near 0, rounding follows the usual size. A median keeps one outlier from hiding every other fault.
    sizes = np.abs(expected).max(axis=1, keepdims=True)
    usual_size = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
    return np.asarray((np.abs(found - expected) > ROUNDING * (sizes + usual_size)).any(axis=1))


@dataclass(frozen=True)
class Difference:
    """The place where two arrays of predictions differ most."""

    position: int
    """Among the rows that were compared."""
    found: str
    expected: str

    @classmethod
    def between(cls, found: Floats, expected: Floats, classes: list[str] | None) -> "Difference | None":
        """None if they agree."""
        is_different = differing_rows(found, expected)
        if not is_different.any():
            return None
        errors = np.abs(found - expected) * is_different[:, None]
        row, output = np.unravel_index(errors.argmax(), errors.shape)
        of_class = f" for the class {classes[output]!r}" if classes else ""
        return cls(int(row), f"{found[row, output]:.7g}", f"{expected[row, output]:.7g}{of_class}")
