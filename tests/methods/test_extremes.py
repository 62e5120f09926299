"""Numbers at the edge of what floats hold give a right answer or a clear refusal."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import roc_auc_score

from explain import Ale, Challenger, Explainer, PartialDependence, Performance, PermutationImportance, SurrogateLinear
from explain.errors import Mismatch, PredictionFailed

FRAME = pd.DataFrame({"x": np.linspace(0, 1, 100)})
Y = np.exp(FRAME.x)
LINE = LinearRegression().fit(FRAME, Y)


@pytest.mark.parametrize("huge", [np.inf, -1e200])
def test_a_huge_target_is_refused_with_its_row(huge):
    with pytest.raises(Mismatch, match=r"'y' is infinite, or beyond .* in row 7"):
        Explainer(LINE, FRAME.assign(y=Y.mask(Y.index == 7, huge)), target="y").run(PermutationImportance())


LABELS = np.arange(100) % 7 < 1 + 5 * FRAME.x
LOGISTIC = LogisticRegression().fit(FRAME, LABELS)
WEIGHTS = 1.0 + np.arange(100) % 4


@pytest.mark.parametrize("scale", [1e-310, 1e-59, 1e59, 1e300, 4e307])
def test_no_measure_depends_on_the_scale_of_the_weights(scale):
    def measures(weights):
        explainer = Explainer(LOGISTIC, FRAME, target=LABELS, weights=weights)
        metrics = explainer.run(Performance()).models[0].metrics
        importance = explainer.run(PermutationImportance(loss="brier")).models[0].importances[0]
        curve = explainer.run(Ale(n_bins=4)).models[0].effects[0].effect["True"]
        return [metrics["auc"], metrics["log_loss"], importance.difference, *curve]

    found = measures(WEIGHTS * scale)
    assert found[0] == pytest.approx(roc_auc_score(LABELS, FRAME.x, sample_weight=WEIGHTS))
    assert found == pytest.approx(measures(WEIGHTS))


def test_a_class_of_next_to_no_weight_is_left_out():
    result = Explainer(LOGISTIC, FRAME, target=LABELS, weights=np.where(LABELS, 1e-310, 1)).run(Performance())
    assert result.models[0].metrics["auc"] is None
    assert "zero-weights" in [note.code for note in result.notes]


@pytest.mark.parametrize(
    "model", [PoissonRegressor(alpha=0), TransformedTargetRegressor(func=np.log, inverse_func=np.exp)]
)
@pytest.mark.parametrize("point", [500, 5000])
def test_a_grid_on_which_the_model_overflows_is_refused(model, point):
    with pytest.raises(PredictionFailed, match="in any grid"):
        Explainer(model.fit(FRAME, Y), FRAME).run(PartialDependence(grid={"x": [0, point]}))


def test_an_infinite_value_that_the_model_refuses_is_named_by_its_column():
    with pytest.raises(PredictionFailed, match="infinite values, which occur in 'x'"):
        Explainer(LINE, FRAME.mask(FRAME == 1, np.inf)).run(PartialDependence())


def test_the_last_bin_reaches_a_row_of_almost_no_weight():
    data = FRAME.assign(w=np.where(FRAME.x == 1, 1e-20, 1))
    effect = Explainer(LINE, data, weights="w").run(Ale(n_bins=4)).models[0].effects[0]
    assert effect.grid[-1] == 1
    np.testing.assert_allclose(np.diff(effect.effect["prediction"]), LINE.coef_ * np.diff(effect.grid))


def test_local_effects_are_centred_on_the_smallest_floats():
    data = pd.DataFrame({"x": np.arange(5) * 5e-324})
    effect = Explainer(lambda rows: rows.x / 5e-324, data).run(Ale()).models[0].effects[0]
    assert effect.effect["prediction"] == pytest.approx([-2, -1, 0, 1, 2])


def test_the_largest_unsigned_integers_stay_positive_on_a_grid():
    data = pd.DataFrame({"x": np.uint64([0, 2**63, 3 * 2**62])})
    effect = Explainer(lambda rows: rows.x / 2**62, data).run(PartialDependence()).models[0].effects[0]
    assert (effect.grid, effect.average["prediction"]) == ([0, 2**63, 3 * 2**62], [0, 2, 3])


def test_an_arrow_column_with_missing_values_gets_whole_numbers():
    data = pd.DataFrame({"x": pd.array([1, 4, None], dtype="float64[pyarrow]")})
    effect = Explainer(lambda rows: rows.x.fillna(0), data).run(PartialDependence()).models[0].effects[0]
    assert (effect.type, effect.grid, effect.average["prediction"]) == ("integer", [1, 4, None], [1, 4, 0])


@pytest.mark.parametrize("method", [Performance(), PermutationImportance(), Challenger(n_splits=2)], ids=type)
def test_a_target_whose_squares_underflow_is_refused(method):
    with pytest.raises(Mismatch, match="too small to compute with"):
        Explainer(LINE, FRAME, Y * 1e-200).run(method)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_surrogate_finds_the_slope_of_a_feature_in_any_unit(unit):
    found = Explainer(lambda rows: 3 * rows.x / unit, FRAME * unit).run(SurrogateLinear()).models[0]
    assert [one.value["prediction"] * unit for one in found.coefficients] == pytest.approx([3])


@pytest.mark.parametrize("method", [PartialDependence(), Ale(), SurrogateLinear()], ids=type)
def test_predictions_whose_squares_underflow_are_not_called_flat(method):
    with pytest.raises(PredictionFailed, match="too small to compute with"):
        Explainer(lambda rows: rows.x * 1e-200, FRAME).run(method)


def test_a_white_box_scores_alike_whatever_a_features_unit():
    method = Challenger(n_splits=2, candidates=[{"learner": "linear"}])
    results = [Explainer(None, FRAME * unit, Y.rename("y")).run(method) for unit in (1, 2.0**-700)]
    usual, tiny = (next(one for one in result.contenders if one.name == "linear") for result in results)
    assert tiny.metrics == pytest.approx(usual.metrics)
