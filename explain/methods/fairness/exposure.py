"""Counts under an offset with a log link are compared as rates, with each row weighted by its exposure."""

import numpy as np

from explain.core.offsets import read_offsets
from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.methods.calibration.outcomes import LARGEST_OFFSET, has_exposure
from explain.values import Floats


def read_exposures(sample: Sample, workspace: Workspace) -> Floats | None:
    """None unless the offset is the logarithm of an exposure."""
    if workspace.roles.offset is None or not has_exposure(workspace):
        return None
    offsets = read_offsets(workspace.dataset, workspace.roles.offset)[sample.rows]
    exposures: Floats = np.exp(np.clip(offsets, -LARGEST_OFFSET, LARGEST_OFFSET))
    return exposures


def weighted_by(exposures: Floats | None, sample: Sample) -> Sample:
    return sample if exposures is None else Sample(sample.rows, sample.weights * exposures)
