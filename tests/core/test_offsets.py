"""The offset role: how it is given, and what is refused."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge

from explain import Challenger, Explainer, PartialDependence, Performance, Shap, adapt
from explain.client import Client
from explain.core.binder import Binder
from explain.core.roles import Roles
from explain.core.study import DATASET
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest, Mismatch, UnusableModel
from explain.models.live import as_model
from explain.tables.table import Table
from tests.support.offsets import FEATURES, TRAIN, rate, subject_named

ROWS = TRAIN[FEATURES]
YEARS = np.exp(TRAIN["log_years"]).rename("years")
POISSON = subject_named("xgboost poisson")


def predictions(explainer, output="prediction"):
    return (
        explainer.run(PartialDependence(features=["power"], grid_size=2, ice_rows=[0, 1, 2]))
        .models[0]
        .predictions[output]
    )


def codes(explainer):
    return [note.code for note in explainer.run(PartialDependence(features=["power"], grid_size=2)).notes]


def test_values_stand_for_a_column_and_do_not_borrow_the_exposures_name():
    explainer = Explainer(POISSON.model, ROWS, offset=np.log(YEARS))
    assert predictions(explainer) == pytest.approx(POISSON.predict(TRAIN)[:3], rel=1e-5)
    with pytest.raises(InvalidRequest, match="Record 0: It needs its offset: a finite number under 'offset'"):
        explainer.run(Shap(records=ROWS.assign(years=YEARS).head(1)))


def test_zero_asks_for_a_rate_unless_a_column_has_that_name():
    explainer = Explainer(POISSON.model, ROWS, offset="zero")
    rates = POISSON.predict(TRAIN, log_years=0.0)[:3]
    assert predictions(explainer) == pytest.approx(rates, rel=1e-5)
    assert explainer.run(Shap(records=ROWS.head(3))).models[0].responses["prediction"] == pytest.approx(rates, rel=1e-5)
    assert predictions(Explainer(POISSON.model, ROWS.assign(zero=-1), offset="zero")) == pytest.approx(
        rates / np.e, rel=1e-5
    )


def test_another_offset_does_not_bind_the_model_again():
    table = Table.from_frame(TRAIN)
    binder = Binder(as_model(POISSON.model, None), table)
    plain, added, zero = (
        Workspace({DATASET: table}, Roles(offset=name), binder) for name in (None, "log_years", "zero")
    )
    assert added.bound.engine.inner is zero.bound.engine.inner is plain.bound.engine
    assert plain.bound.rows(np.arange(2)).shape == (2, 3)


def test_an_offset_brings_back_a_probability_that_had_rounded_to_one():
    subject = subject_named("mixing step")
    far = ROWS.head(3).assign(power=200.0)
    log_odds = subject.model.decision_function(far)
    assert (subject.model.predict_proba(far)[:, 1] == 1).all()
    explainer = Explainer(subject.model, far, offset=-log_odds + [-1, 0, 2])
    assert predictions(explainer, "1") == pytest.approx(expit([-1, 0, 2]))


@pytest.mark.parametrize(
    ("offsets", "cause"),
    [
        (TRAIN["log_years"].mask(TRAIN.index < 2), "missing in 2 rows"),
        (
            TRAIN["log_years"].mask(TRAIN.index == 4, -np.inf),
            "-inf in row 4. That is the logarithm of an exposure of 0",
        ),
        (TRAIN["log_years"].mask(TRAIN.index == 4, np.inf), "inf in row 4. Correct it"),
        (["short"] * len(TRAIN), "must be a number"),
        ("power", "also a feature"),
        ("claims", "cannot be the offset too"),
        ("log_year", "Did you mean 'log_years'"),
    ],
)
def test_what_is_no_offset_is_refused(offsets, cause):
    with pytest.raises(InvalidRequest, match=cause) as refusal:
        Explainer(POISSON.model, TRAIN, "claims", offset=offsets).run(Performance())
    assert refusal.value.field == "offset"


@pytest.mark.parametrize(
    "make_model",
    [
        lambda: rate,
        lambda: CalibratedClassifierCV(LogisticRegression(), cv=2).fit(ROWS, TRAIN["claimed"]),
        lambda: TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp).fit(ROWS, TRAIN["cost"]),
    ],
)
def test_a_model_without_a_known_link_is_refused(make_model):
    with pytest.raises(InvalidRequest, match="hint `link`"):
        Explainer(make_model(), ROWS, offset=TRAIN["log_years"])


def test_a_link_that_the_predictions_contradict_is_refused():
    """Only a value on the grid shows it."""
    explainer = Explainer(adapt(lambda rows: 9 + rows["power"], link="log"), ROWS, offset=TRAIN["log_years"])
    with pytest.raises(UnusableModel, match="needs predictions above 0"):
        explainer.run(PartialDependence(features=["power"], grid={"power": [0, -20]}))


def test_a_classifier_that_has_no_link_is_refused():
    model = RandomForestClassifier(2, random_state=0).fit(ROWS, TRAIN["claimed"])
    with pytest.raises(InvalidRequest, match="through no link"):
        Explainer(model, TRAIN, offset="log_years")


def test_several_classes_are_refused():
    model = LogisticRegression().fit(ROWS[["power"]], TRAIN["zone"])
    with pytest.raises(InvalidRequest, match="each of its 3 classes"):
        Explainer(model, TRAIN, offset="log_years")


def test_a_model_that_was_fitted_with_an_offset_needs_one():
    with pytest.raises(Mismatch, match=r"Give `offset`.*rate per unit of exposure, give the offset 'zero'"):
        Explainer(subject_named("lightgbm tweedie").model, TRAIN)


def test_the_challenger_refuses_an_offset():
    with pytest.raises(InvalidRequest, match="challenger fits its models without an offset"):
        Explainer(None, TRAIN, "claims", offset="log_years").run(Challenger())


def test_an_exposure_in_place_of_its_logarithm_never_passes_silently():
    with pytest.raises(Mismatch, match=r"not on the log scale.*give their logarithm"):
        codes(Explainer(POISSON.model, ROWS, TRAIN["claims"], offset=YEARS))
    with pytest.raises(Mismatch, match="too large for a logarithm"):
        codes(Explainer(POISSON.model, ROWS, offset=365 * YEARS))
    assert "offset-scale" in codes(Explainer(POISSON.model, ROWS, offset=YEARS))
    assert "offset-scale" not in codes(Explainer(POISSON.model, ROWS, offset=np.log(YEARS)))


def test_positive_offsets_that_fit_the_target_pass():
    daily = adapt(lambda rows: rate(rows) / 365, link="log")
    claims = TRAIN["claims"].mask(TRAIN.index < 9)
    assert "offset-scale" not in codes(Explainer(daily, ROWS, claims, offset=np.log(365 * YEARS)))


def test_probabilities_in_place_of_log_odds_are_refused():
    model = subject_named("xgboost classifier").model
    with pytest.raises(Mismatch, match="give their log-odds"):
        codes(Explainer(model, ROWS, TRAIN["claimed"], offset=expit(TRAIN["log_years"])))


def test_the_client_checks_the_offsets_that_the_server_has(server):
    with Client(server.url) as client:
        model, dataset = client.upload_model(POISSON.model), client.upload_dataset(TRAIN)
        dataset._local_rows["log_years"] += 0.01
        with pytest.raises(Mismatch, match="does not reproduce"):
            client.run(Performance(), model, dataset, target="claims", offset="log_years")
        with pytest.raises(InvalidRequest, match="no column 'days'"):
            client.run(Performance(), model, dataset, target="claims", offset="days")


@pytest.mark.parametrize(
    ("target", "family"),
    [
        ("claimed", sm.families.Binomial()),
        ("claimed", sm.families.Binomial(sm.families.links.CLogLog())),
        ("claimed", sm.families.Binomial(sm.families.links.Probit())),
        ("cost", sm.families.Gaussian()),
    ],
)
def test_a_glm_adds_its_offset_under_its_own_link(target, family):
    design = sm.add_constant(ROWS)
    fitted = sm.GLM(TRAIN[target], design, family, offset=TRAIN["log_years"]).fit()
    shap = Explainer(fitted, TRAIN, offset="log_years").run(Shap(rows=[0, 1, 2], n_background=5)).models[0]
    output = list(shap.responses)[-1]
    assert shap.responses[output] == pytest.approx(fitted.predict(design, offset=TRAIN["log_years"])[:3].tolist())
    assert shap.offsets[output] == pytest.approx(TRAIN["log_years"][:3].tolist())
    with pytest.raises(Mismatch, match="was fitted with an offset"):
        Explainer(fitted, TRAIN)


def test_the_constant_takes_its_offset_under_the_models_link():
    link = sm.families.links.CLogLog()
    fitted = sm.GLM(
        TRAIN["claimed"], sm.add_constant(ROWS), sm.families.Binomial(link), offset=TRAIN["log_years"]
    ).fit()
    intercept = brentq(lambda value: link.inverse(value + TRAIN["log_years"]).mean() - TRAIN["claimed"].mean(), -9, 9)
    expected = np.mean((link.inverse(intercept + TRAIN["log_years"]) - TRAIN["claimed"]) ** 2)
    result = Explainer(fitted, TRAIN, "claimed", offset="log_years").run(Performance())
    assert result.models[0].baseline["brier"] == pytest.approx(expected)
