"""What every method stands on: the study, parts, samples, losses, grids and the common result."""
