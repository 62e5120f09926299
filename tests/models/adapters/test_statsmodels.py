import numpy as np
import pandas as pd
import polars
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel

from explain import Explainer, Interactions, PartialDependence, Performance, Shap, adapt
from explain.errors import ExplainError, UnusableModel
from explain.models.model import Model
from explain.wording import chance
from tests.support.predictions import assert_explains, by_class, largest_h2, policies

# Fitting warns of links that suit a family only in part.
pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")

X, TARGETS = policies()
DATA = pd.concat([X, TARGETS], axis=1)
NUMBERS = X[["age", "power"]]
TERMS = "age + np.log(power) + region + C(zone) + garage"
LINKS = sm.families.links


def one_probability(results, prepare=lambda rows: rows):
    return lambda rows: {"0": 1 - results.predict(prepare(rows)), "1": results.predict(prepare(rows))}


def with_constant(rows):
    return sm.add_constant(rows[NUMBERS.columns], has_constant="add")


@pytest.mark.parametrize(
    ("target", "family", "scale", "power"),
    [
        ("cost", sm.families.Gaussian(), "response", None),
        ("claims", sm.families.Poisson(), "log", 1),
        ("claims", sm.families.NegativeBinomial(alpha=0.5), "log", 1),
        ("claims", sm.families.Tweedie(var_power=1.4), "log", 1.4),
        ("cost", sm.families.Gamma(LINKS.Log()), "log", 2),
        ("cost", sm.families.Gamma(), "linear_predictor", 2),
        ("cost", sm.families.InverseGaussian(LINKS.Log()), "log", 3),
        ("cost", sm.families.Poisson(LINKS.Sqrt()), "linear_predictor", 1),
    ],
)
def test_an_additive_glm_has_no_interactions(target, family, scale, power):
    results = smf.glm(f"{target} ~ {TERMS}", DATA, family=family).fit()
    assert_explains(results, X, results.predict, "zone")
    assert largest_h2(results, X) == (pytest.approx(0, abs=1e-12), scale)
    assert Model.of(results).info.deviance_power == power


@pytest.mark.parametrize("link", [LINKS.Logit(), LINKS.Probit(), LINKS.CLogLog(), LINKS.LogLog(), LINKS.Cauchy()])
def test_a_binomial_glm_is_a_classifier_whose_shap_values_are_its_terms(link):
    results = sm.GLM(TARGETS["lapsed"], with_constant(X), family=sm.families.Binomial(link)).fit()
    assert_explains(results, X, one_probability(results, with_constant))
    shap = Explainer(results, X).run(Shap(rows=[0], n_background=None)).models[0]
    terms = results.params[NUMBERS.columns] * (NUMBERS.iloc[0] - NUMBERS.mean())
    np.testing.assert_allclose(shap.values["1"][0], terms, rtol=1e-6)


@pytest.mark.parametrize("link", [LINKS.Probit(), LINKS.CLogLog()])
def test_a_waterfall_gives_the_probability_under_any_link(link):
    design = with_constant(X)
    results = sm.GLM(TARGETS["lapsed"], design, family=sm.families.Binomial(link)).fit()
    result = Explainer(results, X).run(Shap(rows=[0], n_background=None))
    assert f"(a probability of {chance(results.predict(design).iloc[0])})" in " ".join(result.findings())
    assert f"({chance(link.inverse(design.mean() @ results.params))})" in str(result.chart().spec)


@pytest.mark.parametrize("fit", [smf.logit, smf.probit])
def test_logit_and_probit_get_the_metrics_of_a_classifier(fit):
    results = fit(f"lapsed ~ {TERMS}", DATA).fit(disp=0)
    metrics = Explainer(results.predict, DATA, "lapsed").run(Performance()).models[0].metrics
    assert metrics["log_loss"] == pytest.approx(-results.llf / len(X))
    assert largest_h2(results, X)[0] == pytest.approx(0, abs=1e-12)


def test_of_a_text_target_the_probability_is_that_of_the_first_level():
    results = smf.glm(f"status ~ {TERMS}", DATA, family=sm.families.Binomial()).fit()
    assert_explains(results, X, lambda rows: {"bad": results.predict(rows), "good": 1 - results.predict(rows)})
    assert Explainer(results, DATA, "status").run(Performance()).models[0].metrics["auc"] > 0.65


def test_least_squares_on_0_and_1_and_a_binomial_of_shares_stay_regressors():
    results = smf.ols("lapsed ~ power", DATA).fit()
    metrics = Explainer(results, DATA, "lapsed").run(Performance()).models[0].metrics
    assert metrics["r2"] == pytest.approx(results.rsquared)
    shares = smf.glm("claims + I(claims * 0 + 3) ~ age", DATA, family=sm.families.Binomial()).fit()
    assert_explains(shares, X, shares.predict)


@pytest.mark.parametrize("kind", [sm.OLS, sm.Poisson, sm.NegativeBinomial, sm.ZeroInflatedPoisson])
def test_the_constant_and_further_parameters_are_no_features(kind):
    model = kind(TARGETS["claims"], with_constant(X))
    results = model.fit() if kind is sm.OLS else model.fit(disp=0, maxiter=100)
    assert Model.of(results).info.features == ["age", "power"]
    assert_explains(results, X.iloc[:, ::-1], lambda rows: results.predict(with_constant(rows)))


def test_an_array_is_taken_with_or_without_its_constant():
    matrix = sm.add_constant(NUMBERS.to_numpy(), prepend=False)
    results = sm.OLS(TARGETS["cost"].to_numpy(), matrix).fit()
    for data in (matrix, NUMBERS.to_numpy(), NUMBERS):
        assert Explainer(results, data, TARGETS["cost"]).run(Performance()).models[0].metrics["r2"] == pytest.approx(
            results.rsquared
        )


def test_a_feature_that_had_one_value_in_training_is_not_the_constant():
    results = sm.OLS(TARGETS["cost"], NUMBERS.assign(garage=1.0)).fit()
    assert_explains(results, NUMBERS.assign(garage=X["garage"].astype(float)), results.predict)


def test_multinomial_and_ordered_models_name_their_classes():
    multinomial = sm.MNLogit(TARGETS["grade"].astype(str), with_constant(X)).fit(disp=0)
    in_order = ["high", "low", "mid"]
    assert_explains(multinomial, X, lambda rows: by_class(in_order, multinomial.predict(with_constant(rows))))
    assert largest_h2(multinomial, X) == (pytest.approx(0, abs=1e-12), "log_odds")

    for ordered in (OrderedModel(TARGETS["grade"], NUMBERS), OrderedModel.from_formula("grade ~ age + power", DATA)):
        fitted = ordered.fit(method="bfgs", disp=0)
        assert_explains(fitted, NUMBERS, lambda rows, fit=fitted: by_class(["low", "mid", "high"], fit.predict(rows)))
        assert Explainer(fitted, NUMBERS).run(Interactions(n_rows=20)).models[0].link_is_unknown


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize("removes_data", [False, True])
def test_the_features_are_the_columns_that_the_formula_reads(engine, removes_data, monkeypatch):
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", engine)
    data = DATA.rename(columns={"power": "engine power"})
    results = smf.poisson("claims ~ I(age ** 2) + np.log(Q('engine power')):region + C(zone)", data).fit(disp=0)
    if removes_data:
        results.remove_data()
    effects = Explainer(results, data).run(PartialDependence()).models[0].effects
    kinds = {effect.feature: effect.type for effect in effects}
    assert kinds == {"age": "number", "engine power": "number", "region": "category", "zone": "category"}
    assert_explains(results, data, results.predict, "region")


@pytest.mark.parametrize(
    "fit", [smf.poisson, lambda *given, **more: smf.glm(*given, family=sm.families.Poisson(), **more)]
)
def test_an_exposure_is_asked_for_and_added(fit):
    years = X["power"] / 2
    results = fit("claims ~ age + region", DATA, exposure=years).fit(disp=0)
    data = DATA.assign(log_years=np.log(years))
    with pytest.raises(ExplainError, match="offset"):
        Explainer(results, data, "claims").run(Performance())
    metrics = Explainer(results, data, "claims", offset="log_years").run(Performance()).models[0].metrics
    assert metrics["mae"] == pytest.approx(np.abs(results.predict(DATA, exposure=years) - DATA["claims"]).mean())


def test_a_formula_takes_a_polars_frame():
    results = smf.logit("lapsed ~ age + region", DATA).fit(disp=0)
    metrics = Explainer(results, polars.from_pandas(DATA), "lapsed").run(Performance()).models[0].metrics
    assert metrics["log_loss"] == pytest.approx(-results.llf / len(X))


def test_a_model_of_a_logarithm_is_not_scored_against_the_plain_target():
    results = smf.ols("np.log(cost) ~ age", DATA).fit()
    for model in (results, adapt(results)):
        with pytest.raises(ExplainError, match=r"predicts np\.log\(cost\)"):
            Explainer(model, DATA, "cost")
    metrics = Explainer(results, X, np.log(DATA["cost"])).run(Performance()).models[0].metrics
    assert metrics["r2"] == pytest.approx(results.rsquared)


def test_what_cannot_be_explained_is_refused_with_the_cause():
    with pytest.raises(UnusableModel, match="what its fit method returns"):
        Explainer(smf.ols("cost ~ age", DATA), X)
    with pytest.raises(UnusableModel, match="knows its link: log"):
        Explainer(adapt(smf.poisson("claims ~ age", DATA).fit(disp=0), link="identity"), X)
    with pytest.raises(ExplainError, match="other rows"):
        Explainer(smf.ols("cost ~ I(age - age.mean())", DATA).fit(), X).run(PartialDependence())
