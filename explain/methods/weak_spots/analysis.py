"""One model's weak spots, from its predictions: the steps in their order. Only a worker imports this."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from explain.core.plan import ModelPlan
from explain.core.predictions import Predictions, concatenate
from explain.core.workspace import Workspace
from explain.methods.permutation_importance.default_loss import ChosenLoss, deviance_refusal, in_place_of_deviance
from explain.methods.weak_spots.answer import Answer, Request
from explain.methods.weak_spots.beam import MAX_COMBINED_FEATURES
from explain.methods.weak_spots.columns import Bins, make_bins
from explain.methods.weak_spots.confirmation import Confirmed, confirm
from explain.methods.weak_spots.measurement import measure
from explain.methods.weak_spots.result import ModelWeakSpots, WeakSpot
from explain.methods.weak_spots.row_errors import RowErrors, Score, row_errors
from explain.methods.weak_spots.search import MIN_SEARCH_ROWS, propose
from explain.methods.weak_spots.split import Split, split_rows
from explain.stats.deviance import power_of
from explain.stats.grids import LARGEST_EXACT_INTEGER, FeatureType
from explain.stats.intervals import standard_error
from explain.stats.losses import LOSSES, clipping_message, is_clipped
from explain.stats.truth import Truth
from explain.values import Note
from explain.whitebox.features import kind_of

# Some proposals fail or repeat another, so the search makes this many more than are to be listed.
N_SPARE_PROPOSALS = 6
MAX_BIASED_SLICES = 3
# A slice is usually found if it stands out by this many standard errors in the confirming rows.
FINDABLE_Z = 4


def find_weak_spots(
    request: Request, plan: ModelPlan[ChosenLoss], blocks: list[Predictions], workspace: Workspace
) -> Answer:
    split = split_rows(workspace, plan.sample, request.identifying_columns, request.seed)
    errors, notes = _errors(request, plan, concatenate(blocks), split, workspace)

    is_large_enough = split.n_search >= 2 * MIN_SEARCH_ROWS
    bins = _bins(request.features, plan, split, workspace) if is_large_enough else []
    scores = errors.scores(split) if bins else []
    most = request.max_spots + N_SPARE_PROPOSALS
    candidates = propose(bins, scores, split, request.max_conditions, most) if scores else []
    confirmed = confirm(candidates, scores[0], errors.losses, split, request.n_models) if candidates else []
    spots, biased_slices = _measured(confirmed, request, errors, split)

    if len(spots) > request.max_spots:
        message = f"{len(spots)} weak spots were confirmed. Raise max_spots to list more than {request.max_spots}."
        notes.append(plan.note("spots-left-out", message))
    # Where some must go, those in which the model is wrong stay.
    spots.sort(key=lambda spot: (spot.is_model_wrong, spot.diagnosis == "imprecise", spot.loss), reverse=True)
    model = ModelWeakSpots(
        name=plan.name,
        engine=plan.engine,
        scale=plan.outputs.scale,
        loss=errors.loss,
        deviance_power=power_of(errors.loss, plan.outputs.deviance_power),
        overall_loss=float(np.average(errors.losses, weights=split.weights)) ** LOSSES[errors.loss].power,
        spots=sorted(spots[: request.max_spots], key=lambda spot: -spot.loss),
        biased_slices=biased_slices[:MAX_BIASED_SLICES],
        n_tried=len(candidates),
        has_enough_rows=bool(bins) and _has_enough_rows(scores, split),
    )
    notes += _search_notes(split, bins, is_large_enough)
    return Answer(model, notes, split.n_search, split.n_confirming, split.n_measuring)


def _errors(
    request: Request, plan: ModelPlan[ChosenLoss], predictions: Predictions, split: Split, workspace: Workspace
) -> tuple[RowErrors, list[Note]]:
    loss = plan.details
    if power_of(loss.name, plan.outputs.deviance_power) is not None:
        by_row = LOSSES[loss.name].of_rows(predictions.values, workspace.truth[plan.sample.rows], plan.sample.weights)
        if np.isnan(by_row).any():
            fault = "some predictions are not above 0"
            if request.is_loss_named:
                raise deviance_refusal(loss.name, plan.name, fault)
            loss = in_place_of_deviance(loss.name, fault)
    notes = [plan.note("default-loss", loss.reason)] if loss.reason else []

    classes = None if predictions.classes is None else predictions.classes[split.positions]
    in_order = replace(predictions, values=predictions.values[split.positions], classes=classes)
    truth = Truth(workspace.truth.observed[plan.sample.rows[split.positions]], plan.outputs)
    if loss.name == "log_loss":
        n_clipped = int(split.n_copies @ is_clipped(in_order.values[:, None], truth)[:, 0])
        if n_clipped:
            notes.append(plan.note("log-loss-clipped", clipping_message(n_clipped, len(plan.sample), "predictions")))
    return row_errors(loss.name, in_order, truth, split), notes


def _bins(features: Sequence[str], plan: ModelPlan[ChosenLoss], split: Split, workspace: Workspace) -> list[Bins]:
    """Values are the dataset's own, as `where` reads them. Codes that the model takes as levels have no order."""
    rows = plan.sample.rows[split.positions]
    as_levels = {name for name in plan.features if workspace.binding.kind(name) == "category"}
    bins = []
    for name in features:
        series = workspace.dataset.column(name)
        type: FeatureType = "category" if name in as_levels else kind_of(series)
        # Floats cannot tell such numbers apart, and they are ids rather than amounts.
        if type == "integer" and (series.abs() > LARGEST_EXACT_INTEGER).any():
            type = "category"
        bins += make_bins(name, series, type, rows, split.n_search)
    return bins


def _measured(
    confirmed: Sequence[Confirmed], request: Request, errors: RowErrors, split: Split
) -> tuple[list[WeakSpot], list[WeakSpot]]:
    """The weak spots, and the slices that are only biased."""
    places = {feature: place for place, feature in enumerate(request.features)}
    spots = []
    biased_slices = []
    for found in confirmed:
        spot = measure(tuple(sorted(found.rules, key=lambda rule: places[rule.column.name])), errors, split)
        if spot is None:
            continue
        if found.has_high_loss and spot.loss > spot.rest_loss:
            spots.append(spot)
        elif spot.diagnosis in ("too_high", "too_low"):
            biased_slices.append(spot)
    return spots, biased_slices


def _has_enough_rows(scores: Sequence[Score], split: Split) -> bool:
    """Whether a tenth of the confirming rows, with twice the mean loss, would stand out."""
    if not scores:
        return True  # The model makes no errors.
    losses = scores[0].values[split.confirming]
    shares = split.weights[split.confirming] / split.weights[split.confirming].sum()
    error_of_a_tenth = standard_error(losses, shares) * 10**0.5
    return split.n_confirming >= 10 * MIN_SEARCH_ROWS and float(shares @ losses) >= FINDABLE_Z * error_of_a_tenth


def _search_notes(split: Split, bins: Sequence[Bins], is_large_enough: bool) -> list[Note]:
    notes = []
    n_copies = int(split.n_copies.sum()) - len(split.n_copies)
    if n_copies:
        message = f"Copies of other rows ({n_copies:,}) add to those rows' weight, but count as no further evidence."
        notes.append(Note(code="copied-rows", message=message))
    if not is_large_enough:
        message = f"No slices were sought. That takes about 100 distinct rows, and there are {len(split.weights)}."
        notes.append(Note(code="not-searched", message=message))
    elif not bins:
        message = "No slices were sought, since every feature is constant, or has only values that hardly repeat."
        notes.append(Note(code="not-searched", message=message))
    if len(bins) > MAX_COMBINED_FEATURES:
        message = (
            f"Every feature was tried alone, but conditions were combined only among the {MAX_COMBINED_FEATURES} that "
            "did best alone. Name fewer in features to combine others."
        )
        notes.append(Note(code="search-narrowed", message=message))
    return notes
