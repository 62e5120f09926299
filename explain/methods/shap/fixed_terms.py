"""What a case's index label and its offset add to its prediction. They are no players: every mixed row keeps them.

From the base value, which is taken at an offset of 0, a case first gets its label, then its offset, and only then its
features. So the features share out what is left.
"""

from dataclasses import replace

from explain.engines.bound import BoundModel
from explain.engines.offset import OFFSET
from explain.methods.shap.coalitions import Game
from explain.models.binding.row_index import INDEX
from explain.values import Floats


def fixed_terms(game: Game, bound: BoundModel, adds_offset: bool) -> dict[str, Floats]:
    """`[case, output]` for each name in `bound.fixed`. `adds_offset` is whether no link comes after the offset."""
    terms = {}
    at_zero = game
    if OFFSET in bound.fixed:
        cases = without_offsets(game.cases, bound)
        at_zero = replace(game, cases=cases, case_predictions=game.predict(cases))

    before_offset = game.base_value
    if INDEX in bound.fixed:
        before_offset = at_zero.empty_values()
        terms[INDEX] = before_offset - game.base_value
    if OFFSET in bound.fixed and adds_offset:
        # It adds the same to every mixed row, so the case itself shows how much.
        terms[OFFSET] = game.case_predictions - at_zero.case_predictions
    elif OFFSET in bound.fixed:
        terms[OFFSET] = game.empty_values() - before_offset
    return terms


def without_offsets(cases: Floats, bound: BoundModel) -> Floats:
    at_zero = cases.copy()
    at_zero[:, bound.fixed_column(OFFSET)] = 0
    return at_zero
