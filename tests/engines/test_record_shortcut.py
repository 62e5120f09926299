"""Records that bypass a pipeline's steps get the predictions that the untouched model gives them."""

import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, PowerTransformer, RobustScaler, StandardScaler

from explain import Explainer, Shap
from explain.engines import record_shortcut, records
from explain.models.hints import ModelHints
from tests.support import oracle
from tests.support.generated import FEATURES, fitted, mixed_table
from tests.support.zoo import ZOO

TABLE = mixed_table(100)[FEATURES]
NEW = mixed_table(30, seed=7)[FEATURES].assign(size=lambda rows: 3 * rows["size"] - 20)


def responses(explainer, rows):
    return oracle.stacked(explainer.run(Shap(records=rows, n_background=2, n_permutations=4)).models[0].responses)


@pytest.mark.parametrize("final", [Ridge(), RandomForestRegressor(3, random_state=0)])
@pytest.mark.parametrize(
    ("step", "is_known"),
    [
        *((step, True) for step in (StandardScaler(), RobustScaler(), MinMaxScaler(), MaxAbsScaler(), "passthrough")),
        (PowerTransformer(), False),
    ],
)
def test_known_steps_are_bypassed_and_any_other_is_run(monkeypatch, final, step, is_known):
    model = fitted(final, "amount", numbers=make_pipeline(SimpleImputer(add_indicator=True), step))
    explainer = Explainer(model, TABLE)
    responses(explainer, NEW[:1])
    calls = []
    through_steps = records.encode_records
    monkeypatch.setattr(records, "encode_records", lambda *given: calls.append(1) or through_steps(*given))
    oracle.assert_close(responses(explainer, NEW), oracle.predictions(model, NEW))
    assert bool(calls) != is_known


def test_a_shortcut_that_differs_from_the_steps_is_not_used(monkeypatch):
    right = record_shortcut.evaluate
    monkeypatch.setattr(record_shortcut, "evaluate", lambda *given: right(*given) + 1e-3)
    model = fitted(Ridge(), "amount")
    oracle.assert_close(responses(Explainer(model, TABLE), NEW), oracle.predictions(model, NEW))


@pytest.mark.slow
@pytest.mark.parametrize("zoo", [entry for entry in ZOO if entry.hints == ModelHints()], ids=lambda entry: entry.name)
def test_every_kind_of_model_predicts_new_records_as_it_does_itself(zoo):
    model, table, target = zoo.build()
    frame = table.drop(columns=target)
    new = pd.concat([frame[200:206], frame[200:][frame[200:].isna().any(axis=1)][:3]])
    oracle.assert_close(responses(Explainer(model, frame[:200]), new), zoo.predict(model, new), 10 * zoo.tolerance)
