"""Reading the target column in a model's terms: as numbers, or as positions among its classes."""

import numpy as np
import pandas as pd

from explain.errors import Mismatch, listed
from explain.models.info import ModelInfo
from explain.stats.labels import positions
from explain.stats.outputs import Outputs
from explain.stats.truth import Truth
from explain.tables.info import ColumnInfo
from explain.tables.table import Table
from explain.values import LARGEST, SMALLEST, Bools, Floats

# A regressor of two values lies beyond them by more than their distance in at most this share of rows.
MAX_SHARE_FAR_OUTSIDE = 0.05

HOW_TO_GIVE_CLASSES = (
    "If it was fitted on codes, give the hint `classes` with the model: the label of each code in turn, "
    "as in `explain.adapt(model, classes=[1, 2])` or `--model-classes 1,2`."
)


def read_truth(table: Table, target: str, outputs: Outputs, is_kept: Bools | None = None) -> Truth:
    """The target of every row. For a regressor, an ordinal target's classes become the numbers that it predicts.

    A row that is not kept has none, whatever it holds.
    """
    check_target(table.info.column(target), outputs, with_labels=is_kept is None)
    if outputs.classes is not None:
        return Truth(class_positions(table, target, outputs.classes, is_kept), outputs)
    if outputs.class_order is not None:
        ranks = class_positions(table, target, outputs.class_order, is_kept)
        return Truth(np.interp(ranks, np.arange(len(outputs.class_order)), outputs.rank_values), outputs)
    observed = table.column(target).to_numpy(np.float64, na_value=np.nan)
    if is_kept is not None:
        observed = np.where(is_kept, observed, np.nan)
    is_too_large = np.abs(observed) > LARGEST
    if is_too_large.any():
        message = f"The target {target!r} is infinite, or beyond {LARGEST:g}, in row {is_too_large.argmax()}."
        raise Mismatch(f"{message} Correct it, or leave it missing.", "target")
    if 0 < np.nanmax(np.abs(observed), initial=0) < SMALLEST:
        message = f"All values of the target {target!r} are below {SMALLEST:g}, which is too small to compute with."
        raise Mismatch(f"{message} Express it in a smaller unit.", "target")
    return Truth(observed, outputs)


def check_target(column: ColumnInfo, outputs: Outputs, *, with_labels: bool = True) -> None:
    """Refuse a target that its metadata shows not to fit."""
    classes = outputs.classes or outputs.class_order
    if classes is not None:
        if with_labels:
            _require_known(column.name, column.levels or [], classes)
    elif not column.holds_numbers:
        examples = f" ({listed(column.levels, 4)})" if column.levels else ""
        raise Mismatch(
            f"The model predicts numbers, but the target {column.name!r} holds {column.type}{examples}. "
            "Name another target, or give class_order if the model predicts ranks.",
            "target",
        )


def class_positions(table: Table, target: str, classes: list[str], is_kept: Bools | None = None) -> Floats:
    """Each row's position among the classes, or NaN where it has none or is not kept."""
    rows = slice(None) if is_kept is None else is_kept
    codes, distinct = pd.factorize(table.column(target)[rows])
    found = _require_known(target, [str(label) for label in distinct], classes)
    observed: Floats = np.array([*found, np.nan])[codes]  # a missing value's code is -1
    written = table.written(target)
    if written is not None:
        # A class may be spelled like a missing value (`None`), or like another class's number (`01` and `1`).
        exact = pd.Index(classes).get_indexer(pd.Index(written[rows]))
        observed[exact >= 0] = exact[exact >= 0]
    of_all_rows = np.full(table.info.n_rows, np.nan)
    of_all_rows[rows] = observed
    return of_all_rows


def _require_known(target: str, labels: list[str], classes: list[str]) -> list[int]:
    found = positions(labels, classes)
    unknown = [label for label, position in zip(labels, found, strict=True) if position < 0]
    if unknown:
        facts = f"The target {target!r} has the labels {listed(labels)}, but the known classes are {listed(classes)}."
        if may_be_coded(labels, classes):
            raise Mismatch(f"{facts} {HOW_TO_GIVE_CLASSES}", "target")
        raise Mismatch(f"{facts} Remove or relabel the rows with {listed(unknown)}.", "target")
    return found


def may_be_coded(labels: list[str], classes: list[str]) -> bool:
    """Whether the classes are 0, 1, 2 and so on, and could be codes for these other labels."""
    are_codes = classes == [str(code) for code in range(len(classes))]
    return are_codes and len(labels) <= len(classes) and -1 in positions(labels, classes)


def check_codes(column: ColumnInfo, model: ModelInfo, is_scored: bool) -> None:
    """Refuse a target whose labels could be taken for the wrong codes, if the model has only codes for its classes.

    The labels 1 and 2 are two of the codes 0, 1 and 2, but may as well be the first two of the labels 1, 2 and 3.
    Where the target is not `is_scored`, a code misleads only if it is plainly another class's label.
    """
    labels = column.levels or []
    if model.knows_classes or not model.classes:
        return
    are_codes = [position >= 0 for position in positions(labels, model.classes)]
    lacks_a_code = all(are_codes) and len(labels) < len(model.classes)
    if any(are_codes) and (may_be_coded(labels, model.classes) or (is_scored and lacks_a_code)):
        raise Mismatch(
            f"The target {column.name!r} has the labels {listed(labels)}. The model records only the codes "
            f"{listed(model.classes)}, and not which label each stands for. {HOW_TO_GIVE_CLASSES}",
            "target",
        )


def could_be_scores(model: ModelInfo, truth: Truth) -> bool:
    """Whether the model's numbers are of an unknown kind, and the target has just two values, as classes would."""
    if model.classes is not None or model.link_source != "unknown":
        return False
    return int(pd.Series(truth.observed).nunique()) == 2


def check_not_scores(predictions: Floats, truth: Truth, target: str) -> None:
    """Refuse log-odds or a scorecard's points. As predictions of the target they would seem worse than a constant."""
    low = np.nanmin(truth.observed)
    high = np.nanmax(truth.observed)
    is_far_outside = (predictions < low - (high - low)) | (predictions > high + (high - low))
    if is_far_outside.mean() > MAX_SHARE_FAR_OUTSIDE:
        raise Mismatch(
            f"The target {target!r} is {low:g} or {high:g}, but the model returns numbers from {predictions.min():.3g} "
            f"to {predictions.max():.3g}. Those look like scores, which have no error to measure. Give a function that "
            'returns the probability, or `explain.adapt(model, link="identity")` if it is a regressor.',
            "target",
        )
