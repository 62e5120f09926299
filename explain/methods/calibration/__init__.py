"""Calibration: actual against predicted, by the size of the prediction and along each feature."""

from explain.methods.calibration.method import Calibration
from explain.methods.calibration.plot import CalibrationView
from explain.methods.calibration.result import CalibrationResult

__all__ = ["Calibration", "CalibrationResult", "CalibrationView"]
