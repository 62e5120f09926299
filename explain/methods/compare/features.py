"""Joining what was measured of each feature into the result's list, and the notes on those measures."""

from explain.methods.compare.budget import Budget
from explain.methods.compare.drivers import N_GROUPS, Drivers
from explain.methods.compare.feature_drift import is_beyond_noise
from explain.methods.compare.psi import Stability
from explain.methods.compare.result import FeatureChange
from explain.methods.shap.gaps import Gap
from explain.values import Note

# More noise than this in the driver change is half of the smallest change that findings call material.
HIGH_NOISE = 0.05


def between_models(features: list[str], drivers: Drivers) -> list[FeatureChange]:
    changes = [
        FeatureChange(feature=feature, share_before=before, share_after=after)
        for feature, (before, after) in zip(features, drivers.shares.T.tolist(), strict=True)
    ]
    return sorted(changes, key=lambda change: (-abs(change.share_after - change.share_before), -change.share_after))


def between_tables(
    features: list[str], drivers: Drivers, stabilities: list[Stability], gap: Gap
) -> list[FeatureChange]:
    errors = gap.standard_errors
    changes = [
        FeatureChange(
            feature=feature,
            psi=stability.psi,
            psi_is_beyond_noise=is_beyond_noise(stability.p_value, len(features)),
            contribution=float(gap.contributions[position]),
            contribution_standard_error=None if errors is None else float(errors[position]),
            share_before=float(drivers.shares[0, position]),
            share_after=float(drivers.shares[1, position]),
            bins=stability.bins,
        )
        for position, (feature, stability) in enumerate(zip(features, stabilities, strict=True))
    ]
    return sorted(changes, key=lambda change: (-abs(change.contribution or 0), -change.psi))


def driver_notes(drivers: Drivers, budget: Budget, n_rows: int) -> list[Note]:
    """`n_rows` are those of the larger side."""
    notes = []
    is_sampled = budget.n_cases < n_rows
    if is_sampled or budget.n_background is not None:
        against = "the whole table"
        if budget.n_background is not None:
            against = f"up to {budget.n_background:,} background rows"
        message = (
            f"The features' shares are estimates, from the SHAP values of {budget.n_cases:,} rows, each against "
            f"{against}. Raise n_explained or n_background for closer ones."
        )
        notes.append(Note(code="shares-sampled", message=message))
    if drivers.noise is None:
        message = f"With fewer than {N_GROUPS} rows, driver_change may be mostly noise. Do not let it decide anything."
        notes.append(Note(code="driver-change-noisy", message=message))
    elif drivers.noise > HIGH_NOISE:
        way_out = "Raise n_explained" if is_sampled else "Use more rows"
        message = (
            f"Sampling alone could give a driver_change of {drivers.noise:.2f}. {way_out}, or keep any limit on it "
            "well above that."
        )
        notes.append(Note(code="driver-change-noisy", message=message))
    return notes


def gap_notes(gap: Gap) -> list[Note]:
    notes = []
    if gap.standard_errors is not None:
        message = (
            "The contributions are estimates from pairs of rows, with standard errors. They still add up to the shift. "
            "Raise n_pairs for closer ones."
        )
        notes.append(Note(code="contributions-sampled", message=message))
    if gap.n_left_out:
        message = (
            f"The {gap.n_left_out:,} features that move the predictions least have a contribution of 0. "
            "What they add to the shift together is in rest."
        )
        notes.append(Note(code="contributions-pooled", message=message))
    return notes
