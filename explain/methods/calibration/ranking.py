"""Which features a result keeps, and its findings and charts lead with."""

from collections.abc import Collection, Iterable

from explain.methods.calibration.result import FeatureCalibration


def worst_first(effects: Iterable[FeatureCalibration], outputs: Collection[str]) -> list[FeatureCalibration]:
    """Ranked by how clearly the model is off for any of these outputs."""

    def severity(effect: FeatureCalibration) -> tuple[bool, float]:
        is_off = any(found.output in outputs for found in effect.miscalibrations)
        return is_off, max((effect.z_scores[output] for output in outputs), default=0)

    return sorted(effects, key=severity, reverse=True)
