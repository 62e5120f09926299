"""The sections on features: importance, and then the effects and interactions of the top features."""

from collections import Counter

from explain.core.dimensions import Dimensions
from explain.core.method import Method
from explain.core.result import Result
from explain.core.stages import Stages
from explain.methods.ale import Ale
from explain.methods.interactions import Interactions, InteractionsResult
from explain.methods.partial_dependence import PartialDependence
from explain.methods.partial_dependence_2d import PartialDependence2D
from explain.methods.permutation_importance import PermutationImportance, PermutationImportanceResult
from explain.methods.report.sections import Failure, Outcome, Sections, run_all
from explain.plotting.view import view_of

# Interactions cost the square of the rows. This many rank features and pairs well, and smooth a surface.
N_FEW_ROWS = 200
ROUGH_GRID_SIZE = 10
SURFACE_GRID_SIZE = 15
N_PAIRED_FEATURES = 4
MAX_N_ICE = 40
# A pair gets a picture if its stronger feature's interactions make up this share of the variance.
NOTABLE_H2 = 0.01


def sections_on_features(sections: Sections, features: list[str] | None, n_top: int) -> Stages[list[Outcome]]:
    outcomes: list[Outcome] = []
    if sections.study.roles.target is not None:
        outcomes = yield from sections.run(PermutationImportance(features=features))
    if outcomes and isinstance(outcomes[0], PermutationImportanceResult):
        ranked = _rank_by_importance(outcomes[0])
    else:
        ranked = yield from _rank_by_effect(sections, features)

    top = ranked[:n_top]
    runs = [_effects(sections, top)]
    if len(sections.study.features) > 1:
        runs.append(_interactions(sections, top))
    return outcomes + (yield from run_all(runs))


def likely_requests(
    sections: Sections, features: list[str] | None, n_top: int, dimensions: Dimensions
) -> list[Method[Result]]:
    """What `sections_on_features` will run, for a forecast."""
    top = dimensions.features_among(features, n_top)
    on_all_rows: list[Method[Result]] = []
    on_few_rows: list[Method[Result]] = []
    if sections.study.roles.target is None:
        on_few_rows.append(PartialDependence(features=features, grid_size=ROUGH_GRID_SIZE))
    else:
        on_all_rows.append(PermutationImportance(features=features))
    if top:
        on_all_rows.append(PartialDependence(features=top))
        on_few_rows.append(Interactions(features=top, n_top=N_PAIRED_FEATURES))
    # These two sections depend on what the others find.
    if len(top) > 1 and dimensions.choice != "cheapest":
        on_all_rows.append(Ale(features=top))
        on_few_rows.append(PartialDependence2D(pairs=[(top[-2], top[-1])], grid_size=SURFACE_GRID_SIZE))
    requests = [sections.request(method) for method in on_all_rows]
    return requests + [sections.request(method, N_FEW_ROWS) for method in on_few_rows]


def _rank_by_importance(result: PermutationImportanceResult) -> list[str]:
    """Each model has an equal say, whatever the size of its losses."""
    votes: Counter[str] = Counter()
    for model in result.models:
        largest = max((abs(row.difference) for row in model.importances), default=0) or 1
        votes.update({row.feature: row.difference / largest for row in model.importances})
    return [feature for feature, _ in votes.most_common()]


def _rank_by_effect(sections: Sections, features: list[str] | None) -> Stages[list[str]]:
    """The features, starting with the one whose rough partial dependence moves most."""
    rough = PartialDependence(features=features, n_ice=0, grid_size=ROUGH_GRID_SIZE)
    [curves] = yield from sections.run(rough, N_FEW_ROWS)
    if isinstance(curves, Failure):
        return features or sections.study.features
    return list(view_of(curves).chart_options().features)


def _effects(sections: Sections, top: list[str]) -> Stages[list[Outcome]]:
    """Partial dependence misleads where features are correlated, so local effects then stand beside it."""
    n_ice = min(MAX_N_ICE, PartialDependence(features=top).resolve_n_ice(sections.study))
    [curves] = yield from sections.run(PartialDependence(features=top, n_ice=n_ice))
    if isinstance(curves, Failure) or any(note.code == "tied-features" for note in curves.notes):
        return [curves, *(yield from sections.run(Ale(features=top)))]
    return [curves]


def _interactions(sections: Sections, top: list[str]) -> Stages[list[Outcome]]:
    [interactions] = yield from sections.run(Interactions(features=top, n_top=N_PAIRED_FEATURES), N_FEW_ROWS)
    pair = _notable_pair(interactions) if isinstance(interactions, InteractionsResult) else None
    if pair is None:
        return [interactions]
    surface = PartialDependence2D(pairs=[pair], grid_size=SURFACE_GRID_SIZE)
    return [interactions, *(yield from sections.run(surface, N_FEW_ROWS))]


def _notable_pair(result: InteractionsResult) -> tuple[str, str] | None:
    """The strongest pair of the first model that has a notable one."""
    for model in result.models:
        if model.pairs and max(model.overall[0].h2.values()) >= NOTABLE_H2:
            return model.pairs[0].features
    return None
