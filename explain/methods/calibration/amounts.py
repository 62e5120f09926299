"""How predictions and targets are written in sentences, tables and charts."""

from math import isclose

from explain.methods.calibration.result import CalibrationBin, ModelCalibration
from explain.wording import chance, number


def amount(model: ModelCalibration, value: float, difference: float = 0) -> str:
    """A mean prediction or target, with enough digits to show this difference."""
    if model.scale == "probability":
        is_blurred = difference and chance(value) in (chance(value + difference), chance(value - difference))
        return f"{number(100 * value)}%" if is_blurred and 0 < value < 1 else chance(value)
    figures = 3
    while difference and figures < 8 and abs(value) > abs(difference) * 10 ** (figures - 1):
        figures += 1
    return number(value, figures)


def prediction_range(model: ModelCalibration, rows: CalibrationBin) -> str:
    """Such as `1.2% to 4.5%`."""
    ends = [end for end in rows.bounds or () if isinstance(end, float)]
    width = 0 if isclose(ends[0], ends[1], rel_tol=1e-6) else ends[1] - ends[0]
    return " to ".join(dict.fromkeys(amount(model, end, width) for end in ends))
