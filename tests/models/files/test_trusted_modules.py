import sys

import joblib
import pytest
import sklearn
import skops.io
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from explain import Explainer, PartialDependence, dump_model
from explain.errors import InvalidRequest, UnusableModel
from explain.models.files import trust
from explain.models.files.load import load_model
from explain.models.files.probe import saved_release
from explain.models.files.save import convert
from explain.models.hints import ModelHints
from tests.models.files.tampering import node, with_attribute
from tests.support.third_party import assert_curves_match, csv_table, install_own_package, loans, reloaded

ROWS, RISK, DEFAULTED = loans()
X = ROWS[["amount", "term"]]


@pytest.fixture
def acme(monkeypatch):
    package = install_own_package(monkeypatch)
    monkeypatch.setenv(trust.VARIABLE, "acme_features")
    return package


def with_ratios(acme):
    return make_pipeline(FunctionTransformer(acme.ratios), Ridge()).fit(X, RISK)


@pytest.mark.parametrize("dump", [dump_model, skops.io.dumps])
def test_a_trusted_function_and_subclass_are_explained(acme, dump, tmp_path):
    model = make_pipeline(FunctionTransformer(acme.ratios), acme.Floored()).fit(X, RISK)
    loaded = reloaded(model, tmp_path, dump)
    assert loaded.info.own_modules == ["acme_features"]
    assert_curves_match(model, loaded, csv_table(X, tmp_path), X, "predict")


@pytest.mark.parametrize("setting", ["", "acme", "acme_features.other"])
def test_saving_needs_no_setting_and_loading_says_which(acme, load, monkeypatch, setting):
    monkeypatch.setenv(trust.VARIABLE, setting)
    data = dump_model(with_ratios(acme))
    monkeypatch.delitem(sys.modules, "acme_features")
    with pytest.raises(UnusableModel, match=r"acme_features\.ratios.*EXPLAIN_TRUSTED_MODULES=\S*acme_features"):
        load(data)
    assert "acme_features" not in sys.modules


@pytest.mark.parametrize(
    ("loader", "name", "cause"),
    [
        ("FunctionNode", "acme_features.which", "only imports"),
        ("ObjectNode", "acme_features.Ridge", "only imports"),
        ("TypeNode", "acme_features.np", "only imports"),
        ("ConstructorFromReduceNode", "acme_features.ratios", "not a class or a function"),
        ("DictNode", "acme_features.Floored", "not a class or a function"),
        ("MethodNode", "acme_features.Floored", "not a class or a function"),
        ("FunctionNode", "acme_features.renamed", "does not define"),
        ("FunctionNode", "acme_features.gone.ratios", "could not be imported"),
        ("FunctionNode", "acme_features.__main__.main", "may not hold"),
    ],
)
def test_only_what_the_package_defines_counts(acme, load, loader, name, cause):
    with pytest.raises(UnusableModel, match=cause):
        load(with_attribute(dump_model(Ridge().fit(X, RISK)), node(loader, name, content={})))


@pytest.mark.parametrize("setting", ["os", "numpy", "__main__", "acme-features", "*", "not_installed_here"])
def test_a_setting_that_names_no_package_of_ones_own_is_refused(monkeypatch, setting):
    monkeypatch.setenv(trust.VARIABLE, setting)
    with pytest.raises(InvalidRequest, match=trust.VARIABLE):
        trust.require_installed()


def test_code_that_cannot_be_imported_again_is_told_where_to_move(acme, monkeypatch, tmp_path):
    in_script = type("Scripted", (Ridge,), {"__module__": "__main__"})
    with monkeypatch.context() as script:
        script.setattr(sys.modules["__main__"], "Scripted", in_script, raising=False)
        joblib.dump(in_script(), tmp_path / "model.pkl")
        for model in (in_script(), acme.Outer.Inner(), FunctionTransformer(lambda rows: rows)):
            with pytest.raises(UnusableModel, match="top level of a module in an installed package"):
                dump_model(model)
    with pytest.raises(UnusableModel, match=r"__main__\.Scripted.*top level of a module"):
        convert(tmp_path / "model.pkl", tmp_path / "model.skops")


def test_a_first_step_that_records_no_columns_takes_a_hint_or_a_sample(acme, tmp_path):
    rows = ROWS[["amount", "job", "term"]]
    model = make_pipeline(acme.JobMeans(), Ridge()).fit(rows, RISK)
    table = csv_table(ROWS, tmp_path)
    with pytest.raises(UnusableModel, match=r"`features`.*sample=X"):
        reloaded(model, tmp_path)
    hinted = reloaded(model, tmp_path, hints=ModelHints(features=list(rows)))
    sampled = reloaded(model, tmp_path, lambda model: dump_model(model, sample=ROWS))
    for loaded in (hinted, sampled):
        assert loaded.info.features == list(rows)
        assert_curves_match(model, loaded, table, rows, "predict")


def test_a_function_is_tried_on_its_sample_and_keeps_its_dtypes(acme, tmp_path):
    rows = ROWS.astype({"job": "category"})
    with pytest.raises(UnusableModel, match="does not record what it predicts"):
        reloaded(acme.chance_of_default, tmp_path)
    loaded = reloaded(acme.chance_of_default, tmp_path, lambda model: dump_model(model, sample=rows))
    assert (loaded.info.task, loaded.info.features) == ("binary", ["amount", "job"])
    assert_curves_match(acme.chance_of_default, loaded, csv_table(rows, tmp_path), rows, "predict")


def test_code_that_depends_on_its_batch_is_refused(acme, tmp_path):
    model = make_pipeline(FunctionTransformer(acme.centred_on_the_batch), Ridge()).fit(X, RISK)
    with pytest.raises(UnusableModel, match="alone than among other rows"):
        Explainer(reloaded(model, tmp_path), csv_table(X, tmp_path)).run(PartialDependence())


def test_answers_that_belie_the_attributes_are_refused_or_read_from_a_sample(acme, tmp_path):
    model = acme.Cutoff().fit(X, DEFAULTED.map({0: "good", 1: "late"}))
    with pytest.raises(UnusableModel, match="not what its attributes say"):
        Explainer(reloaded(model, tmp_path), csv_table(X, tmp_path)).run(PartialDependence())
    loaded = reloaded(model, tmp_path, lambda model: dump_model(model, sample=X))
    late = loaded.predict(X[loaded.info.features])[:, loaded.info.classes.index("late")]
    assert late == pytest.approx(model.predict_proba(X)["late"])


def test_a_subclass_of_a_librarys_step_needs_that_librarys_release(acme, tmp_path, monkeypatch):
    rows = ROWS[["amount", "job"]]
    model = make_pipeline(acme.Halved(), Ridge()).fit(rows, RISK)
    assert_curves_match(model, reloaded(model, tmp_path), csv_table(rows, tmp_path), rows, "predict")
    monkeypatch.setattr("feature_engine.__version__", "9.0.0")
    with pytest.raises(UnusableModel, match="Halved was made by feature-engine"):
        load_model(tmp_path / "model.skops")


def test_a_subclass_runs_on_the_scikit_learn_that_saved_it(acme, stored):
    assert saved_release(stored(dump_model(acme.Monotone().fit(X["amount"], RISK)))) == sklearn.__version__
