"""What weak spots show, in sentences."""

from explain.methods.weak_spots.result import ModelWeakSpots, WeakSpot, WeakSpotsResult
from explain.methods.weak_spots.texts import slice_text
from explain.plotting.headlines import Concern, Headline
from explain.plotting.scores import metric_name
from explain.stats.losses import LOSSES
from explain.wording import apart, capitalized, chance, counted, number, percent

N_SPOTS_IN_FINDINGS = 3
# A fault is serious if the mean loss, before any square root, is this many times the rest's in this share of the rows.
SERIOUS_RATIO = 2
SERIOUS_SHARE = 0.01
# A model that is merely less precise raises a concern from this ratio.
NOTABLE_RATIO = 2
# So does a bias of this share of the mean target, even without a high loss.
NOTABLE_BIAS = 0.1
# The size of the values is mentioned if it alone would make the loss this many times the rest's.
SIZE_MATTERS = 1.3


def findings(result: WeakSpotsResult) -> list[str]:
    sentences = []
    for model in result.models:
        prefix = f"{model.name}: " if len(result.models) > 1 else ""
        leading = _by_concern(model)[:N_SPOTS_IN_FINDINGS]
        own = [_spot_finding(spot, model, result) for spot in leading]
        n_more = len(model.spots) - len(leading)
        if n_more:
            own.append(f"{counted(n_more, 'more weak spot is', 'more weak spots are')} listed.")
        if not model.spots:
            own.append(_nothing_found(model, result))
        for spot in model.biased_slices[:1]:
            own.append(f"{_where(spot)}, {_cause(spot, result)}.")
        sentences += [prefix + sentence for sentence in own]
    return sentences


def headlines(result: WeakSpotsResult) -> list[Headline]:
    """The worst news of each model, or of a single model its two worst pieces."""
    is_single = len(result.models) == 1
    found = []
    for model in result.models:
        own = [_headline(spot, model, result) for spot in [*_by_concern(model), *model.biased_slices]]
        own.sort(key=lambda headline: -headline.concern)
        if not own:
            concern = Concern.REASSURING if model.has_enough_rows else Concern.NEUTRAL
            own = [Headline(concern, _nothing_found(model, result))]
        if is_single:
            return own[:1] + [headline for headline in own[1:2] if headline.concern >= Concern.NOTABLE]
        text = own[0].text
        found.append(Headline(own[0].concern, f"For {model.name}, {text[0].lower()}{text[1:]}"))
    return sorted(found, key=lambda headline: -headline.concern)[:2]


def _by_concern(model: ModelWeakSpots) -> list[WeakSpot]:
    """Faults come first. The sort is stable, so the worst of equal concern does."""
    return sorted(model.spots, key=lambda spot: (-_concern(spot, model), not spot.is_model_wrong))


def _concern(spot: WeakSpot, model: ModelWeakSpots) -> Concern:
    exponent = 1 / LOSSES[model.loss].power
    least_loss = spot.interval[0] ** exponent
    rest_loss = spot.rest_loss**exponent
    if spot not in model.spots:
        return Concern.NOTABLE if _has_large_bias(spot) else Concern.NEUTRAL
    if spot.is_model_wrong:
        is_serious = least_loss >= SERIOUS_RATIO * rest_loss and spot.share >= SERIOUS_SHARE
        return Concern.SERIOUS if is_serious else Concern.NOTABLE
    is_excused = spot.diagnosis in ("hard", "large_values")
    usual_loss = max(rest_loss, (spot.expected_loss or 0) ** exponent)
    is_notable = spot.loss**exponent >= NOTABLE_RATIO * usual_loss and least_loss > usual_loss
    return Concern.NOTABLE if is_notable and not is_excused else Concern.NEUTRAL


def _has_large_bias(spot: WeakSpot) -> bool:
    target = spot.mean_target or 0
    # A class's share is as far off as that of the other classes, which may be the rarer.
    size = abs(target) if spot.output == "prediction" else min(target, 1 - target)
    return abs((spot.mean_prediction or 0) - target) >= NOTABLE_BIAS * size


def _headline(spot: WeakSpot, model: ModelWeakSpots, result: WeakSpotsResult) -> Headline:
    start = f"Where {slice_text(spot.conditions)} ({percent(spot.share)} of {_whole(result)})"
    if spot.is_model_wrong:
        return Headline(_concern(spot, model), f"{start}, {_cause(spot, result)}.")
    return Headline(_concern(spot, model), f"{start}, {_comparison(spot, model)}; {_cause(spot, result)}.")


def _spot_finding(spot: WeakSpot, model: ModelWeakSpots, result: WeakSpotsResult) -> str:
    loss, rest_loss = apart([spot.loss, spot.rest_loss], spot.loss - spot.rest_loss)
    name = metric_name(model.loss, model.deviance_power)
    return f"{_where(spot)}, the {name} is {loss}, against {rest_loss} elsewhere. {capitalized(_cause(spot, result))}."


def _where(spot: WeakSpot) -> str:
    return f"Where {slice_text(spot.conditions)} ({counted(spot.n_rows, 'row')})"


def _whole(result: WeakSpotsResult) -> str:
    return "the rows" if result.provenance.weights is None else "the rows, by weight"


def _comparison(spot: WeakSpot, model: ModelWeakSpots) -> str:
    """The loss against the rest's, without naming it. Only some losses have a ratio that a lay reader can use."""
    if model.loss == "error_rate":
        return f"{chance(spot.loss)} of the model's answers are wrong, against {chance(spot.rest_loss)} elsewhere"
    if model.loss in ("rmse", "mae") and spot.loss < 1000 * spot.rest_loss:
        return f"errors are {number(spot.loss / spot.rest_loss, 2)} times as large as elsewhere"
    return "errors are larger than elsewhere"


def _cause(spot: WeakSpot, result: WeakSpotsResult) -> str:
    """The diagnosis, as a clause."""
    match spot.diagnosis:
        case "too_high" | "too_low":
            return _bias(spot, result.provenance.target)
        case "overconfident":
            return "the model is too sure of itself: it is wrong more often than its own probabilities say"
        case "hard":
            return "these cases are hard to predict, and the model's probabilities rightly show that doubt"
        case "large_values":
            return "that is to be expected, since the predicted values are larger there"
        case "imprecise" if (spot.expected_loss or 0) > SIZE_MATTERS * spot.rest_loss:
            return "larger values explain only part of that, and the model is not clearly too high or too low"
        case "imprecise":
            return "the model is less precise there, but not clearly too high or too low"
    if spot.output is None:
        return "without probabilities, one cannot tell whether the model is at fault or the cases are hard"
    return "the rows do not show whether the model is at fault or the cases are hard"


def _bias(spot: WeakSpot, target: str | None) -> str:
    assert spot.mean_prediction is not None
    assert spot.mean_target is not None
    direction = "high" if spot.diagnosis == "too_high" else "low"
    if spot.output == "prediction":
        predicted, actual = apart([spot.mean_prediction, spot.mean_target], spot.mean_prediction - spot.mean_target)
        return f"the model predicts too {direction}: {predicted} on average, against an actual {target} of {actual}"
    return (
        f"the model puts the chance that {target} is {spot.output} too {direction}: "
        f"{chance(spot.mean_prediction)} on average, against an actual {chance(spot.mean_target)}"
    )


def _nothing_found(model: ModelWeakSpots, result: WeakSpotsResult) -> str:
    if model.has_enough_rows:
        return "No group of rows was found in which the model does clearly worse than elsewhere."
    if any(note.code == "not-searched" for note in result.notes):
        return "The table has too few rows, or too few features that divide them, to look for weak spots."
    return "No weak spot was confirmed, but the rows are too few to rule out even a large one."
