import joblib
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from explain import Client, PartialDependence, dump_model
from explain.errors import ExplainError
from service.cli import main
from tests.service.server import Server, problem
from tests.support import oracle
from tests.support.third_party import install_own_package, loans

ROWS, RISK, _ = loans()
X = ROWS[["amount", "job", "term"]]


@pytest.fixture
def acme(monkeypatch):
    return install_own_package(monkeypatch)


@pytest.mark.slow
def test_a_model_runs_only_while_its_package_is_trusted(acme, tmp_path):
    model = make_pipeline(acme.JobMeans(), Ridge()).fit(X, RISK)
    with Server(tmp_path, workers=1, trusted_modules="acme_features") as server:
        with Client(server.url) as client:
            stored = client.upload_model(model, sample=ROWS)
            dataset = client.upload_dataset(ROWS)
            result = client.run(PartialDependence(features=["job"], ice_rows=[0, 1, 2]), stored, dataset)
        [effect] = result.models[0].effects
        oracle.assert_close(oracle.stacked(effect.ice), oracle.ice(model, X[:3], "job", effect.grid))

        server.stop()
        server.settings["trusted_modules"] = None
        server.start()
        for refused in (
            server.post_job("partial_dependence", stored.id, dataset.id),
            server.post_file("models", dump_model(model)),
        ):
            assert "EXPLAIN_TRUSTED_MODULES=acme_features" in problem(refused, 422, "unusable-model")["detail"]


def test_an_error_of_a_teams_own_class_is_the_models_failure(acme, tmp_path):
    rows = X[["amount", "term"]]
    model = make_pipeline(FunctionTransformer(acme.within_limit), Ridge()).fit(rows, RISK)
    with Server(tmp_path, workers=1, trusted_modules="acme_features") as server, Client(server.url) as client:
        request = PartialDependence(features=["amount"], grid={"amount": [1, 1e7]})
        with pytest.raises(ExplainError, match="amount cannot be so large") as raised:
            client.run(request, client.upload_model(model), client.upload_dataset(rows))
    assert raised.value.code == "prediction-failed"


def test_a_converted_pickle_needs_the_commands_flag(acme, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    rows = X[["amount", "term"]]
    joblib.dump(make_pipeline(FunctionTransformer(acme.ratios), Ridge()).fit(rows, RISK), "model.pkl")
    rows.to_csv("rows.csv", index=False)
    assert main(["convert", "model.pkl", "model.skops"]) == 0
    command = ["partial-dependence", "model.skops", "rows.csv"]
    assert main(command) == 1
    assert "--trusted-modules acme_features" in capfd.readouterr().err
    assert main([*command, "--trusted-modules", "acme_features"]) == 0
