"""What a reviewer must hear of a comparison: how the predictions changed, and whether their drivers did."""

from explain.methods.compare import words
from explain.methods.compare.result import CompareResult, RowChanges
from explain.plotting.headlines import Concern, Headline
from explain.wording import joined, number, percent

# A shift or a typical move is material from this many standard deviations of the predictions before.
MATERIAL_DEVIATIONS = 0.2
# A mean probability or rate has also moved materially if it changed by this share of itself.
MATERIAL_RATIO = 0.1
MATERIAL_FLIPS = 0.05
# Fewer changed decisions than this may be a few odd rows.
MIN_FLIPS = 5


def headlines(result: CompareResult) -> list[Headline]:
    if result.row_changes is not None:
        found = [_of_models(result, result.row_changes)]
    else:
        found = [*_of_predictions(result), *_of_inputs(result)] or [_of_steady_data(result)]
    found += _of_drivers(result)
    # Steady shares are no comfort beside a real change: a feature whose effect is reversed keeps its share.
    concerning = [headline for headline in found if headline.concern >= Concern.NOTABLE]
    return (concerning or found)[:2]


def _of_predictions(result: CompareResult) -> list[Headline]:
    is_large = words.predictions_drifted(result) and result.prediction_psi >= words.LARGE_PSI
    concern = Concern.SERIOUS if is_large and words.has_enough_rows(result) else Concern.NOTABLE
    if _has_mean_moved(result):
        return [Headline(concern, f"Since the reference data, {_mean_change(result)}{_main_cause(result)}.")]
    if words.predictions_drifted(result):
        return [Headline(concern, "The predictions are spread differently than they were in the reference data.")]
    return []


def _of_inputs(result: CompareResult) -> list[Headline]:
    drifted = [feature.feature for feature in words.drifted(result)]
    text = f"Since the reference data, the values of {joined(drifted, most=3)} have changed markedly."
    return [Headline(Concern.NOTABLE, text)] if drifted else []


def _of_steady_data(result: CompareResult) -> Headline:
    if words.has_enough_rows(result):
        return Headline(Concern.REASSURING, "The model's inputs and predictions look much as in the reference data.")
    return Headline(Concern.NEUTRAL, "The rows are too few to tell whether the data differ from the reference data.")


def _of_models(result: CompareResult, changes: RowChanges) -> Headline:
    old, new = words.side_names(result)
    moved = _has_mean_moved(result)
    also = f", and {_mean_change(result)}" if moved else ""
    if changes.n_flipped is not None:
        text = f"{new} decides {percent(changes.share_flipped)} of cases differently from {old}{also}"
        is_material = (changes.share_flipped or 0) >= MATERIAL_FLIPS and changes.n_flipped >= MIN_FLIPS
    else:
        move = number(changes.mean_absolute, 2)
        text = f"From {old} to {new}, a case's {words.response_name(result)} moves by {move} on average{also}"
        is_material = _are_moves_large(result, changes)
    if is_material or moved:
        return Headline(Concern.NOTABLE, f"{text}.")
    if not words.has_enough_rows(result):
        return Headline(Concern.NEUTRAL, f"{text}, but the rows are too few to rely on that.")
    if _are_moves_large(result, changes) or words.predictions_drifted(result):
        return Headline(Concern.NOTABLE, f"{text}, and the predictions behind the decisions differ markedly.")
    return Headline(Concern.REASSURING, f"{text}, so the two mostly agree.")


def _are_moves_large(result: CompareResult, changes: RowChanges) -> bool:
    return changes.mean_absolute > MATERIAL_DEVIATIONS * result.before.response_deviation + _rounding(result)


def _rounding(result: CompareResult) -> float:
    """A model whose predictions never vary has no deviation to measure a change by."""
    return 1e-6 * abs(words.mean_responses(result)[0])


def _has_mean_moved(result: CompareResult) -> bool:
    """Whether the mean response changed materially, and surely by half of what is material."""
    interval = result.response_shift_interval
    if interval is None:
        return False
    before, after = words.mean_responses(result)
    least = MATERIAL_DEVIATIONS * result.before.response_deviation
    if words.is_probability(result) or result.scale == "log":
        least = min(least, MATERIAL_RATIO * before)
    least += _rounding(result)
    return abs(after - before) > least and (interval[0] > least / 2 or interval[1] < -least / 2)


def _mean_change(result: CompareResult) -> str:
    before, after = words.mean_responses(result)
    old, new = words.mean_texts(result)
    return f"the average {words.response_name(result)} {'rose' if after > before else 'fell'} from {old} to {new}"


def _main_cause(result: CompareResult) -> str:
    """The feature, or the offset, that makes more than half of all that pushes the mean the way it went."""
    before, after = words.mean_responses(result)
    direction = 1 if after > before else -1
    if direction * result.prediction_shift <= 0:
        return ""  # The contributions share out a shift that went the other way, before the link.
    parts = [(feature.feature, feature.contribution or 0) for feature in result.features]
    parts.append(("the offset", result.offset_contribution or 0))
    pushes = [(name, direction * part) for name, part in parts if direction * part > 0]
    total = sum(push for _, push in pushes) + max(direction * result.rest, 0)
    return next((f", mostly through a change in {name}" for name, push in pushes if push > total / 2), "")


def _of_drivers(result: CompareResult) -> list[Headline]:
    old, new = words.side_names(result)
    when = "since the reference data" if result.compared == "tables" else f"from {old} to {new}"
    if words.drivers_changed(result) and result.driver_change >= words.MATERIAL_DRIVER_CHANGE:
        mover = words.by_share_change(result)[0]
        text = (
            f"What drives the predictions has changed {when}: the share of the influence that comes from "
            f"{mover.feature} went {words.share_change(mover)}."
        )
        return [Headline(Concern.NOTABLE, text)]
    noise = result.driver_change_noise
    if not words.has_enough_rows(result):
        return []
    if noise is None or result.driver_change + noise >= words.MATERIAL_DRIVER_CHANGE:
        return []
    return [Headline(Concern.REASSURING, f"How much each feature drives the predictions has changed little {when}.")]
