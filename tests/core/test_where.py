"""With `where`, every method gives what it gives on a frame that was filtered beforehand."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from explain import (
    Calibration,
    Challenger,
    Compare,
    Counterfactual,
    Explainer,
    Fairness,
    PartialDependence,
    Performance,
    Reasons,
    Shap,
)
from explain.core.binder import Binder
from explain.errors import InvalidRequest, Mismatch
from explain.methods import METHODS
from tests.support.generated import GRADES, fitted, mixed_table
from tests.support.requests import request_of

random = np.random.default_rng(0)
TABLE = mixed_table(900).assign(weight=random.integers(0, 4, 900), region=random.choice(["N", "E", "S"], 900))
WHERE = {"colour": ["red", "blue", None], "size": {"min": 7, "max": 13}, "region": ["N", "E"]}
IS_KEPT = ~TABLE["colour"].isin(["green", "grey"]) & TABLE["size"].between(7, 13) & (TABLE["region"] != "S")
KEPT = np.flatnonzero(IS_KEPT)
DROPPED = np.flatnonzero(~IS_KEPT)
TABLE.loc[::50, ["amount", "passed", "grade"]] = None
# What no method could use, in rows that are dropped.
TABLE.loc[DROPPED[:3], ["weight", "amount", "passed", "grade"]] = [None, np.inf, "pending", "pending"]
ROLES = {
    "regression": {"target": "amount"},
    "binary": {"target": "passed", "weights": "weight", "positive_class": "no"},
    "ordinal": {"target": "grade", "class_order": GRADES},
}
GOALS = {"regression": {"min": 12}, "binary": None, "ordinal": {"output": "high"}}


@cache
def models(task):
    kinds = (RandomForestRegressor, Ridge) if task == "regression" else (RandomForestClassifier, LogisticRegression)
    target = ROLES[task]["target"]
    return {"forest": fitted(kinds[0](4, max_depth=4, random_state=0), target), "linear": fitted(kinds[1](), target)}


@cache
def explainers(task, n_models=2):
    chosen = dict(list(models(task).items())[:n_models])
    return Explainer(chosen, TABLE, **ROLES[task], where=WHERE), Explainer(chosen, TABLE[IS_KEPT], **ROLES[task])


def renumbered(value, key=None):
    """A result on the filtered frame, with its row numbers as positions in the whole one."""
    if isinstance(value, dict):
        return {name: renumbered(member, name) for name, member in value.items()}
    if isinstance(value, list):
        return [renumbered(member, key) for member in value]
    return int(KEPT[value]) if key in ("row", "rows", "ice_rows") and isinstance(value, int) else value


def contents(result):
    """A report's summary is left out, since it names the filter."""
    left_out = {"provenance": True, "summary": True, "sections": {"__all__": {"provenance"}}}
    return result.model_dump(mode="json", exclude=left_out)


def assert_same(found, on_frame):
    first, *notes = found.notes
    assert first.code == "subset"
    assert contents(found.model_copy(update={"notes": notes})) == renumbered(contents(on_frame))
    assert found.provenance.options == renumbered(on_frame.provenance.options)


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__name__)
@pytest.mark.parametrize(
    "task", [pytest.param(task, marks=[] if task == "binary" else pytest.mark.slow) for task in ROLES]
)
def test_every_method_gives_what_it_does_on_a_filtered_frame(method, task):
    n_rows = 5 if method is Counterfactual else 150
    request = request_of(method, groups_in="shape", n_rows=n_rows, n_splits=2, goal=GOALS[task])
    with_where, on_frame = explainers(task, 2 if method.needs_model else 1)
    assert_same(with_where.run(request), on_frame.run(request))


def test_a_result_says_which_rows_it_is_about():
    result = explainers("regression")[0].run(Performance())
    assert result.provenance.where == WHERE
    assert result.notes[0].message == (
        f"The dataset was narrowed to {len(KEPT)} of its 900 rows: those where colour is red, blue or missing; "
        "size is 7 to 13; and region is N or E."
    )


@pytest.mark.slow
def test_a_challenger_without_a_model_has_the_classes_of_the_kept_rows():
    frame = mixed_table(200).drop(columns=["amount", "passed"]).assign(row_number=range(200))
    request = Challenger(n_splits=2, metric="auc", candidates=[{"learner": "tree"}])
    found = Explainer(None, frame, "grade", where={"grade": ["low", "high"]}).run(request)
    on_frame = Explainer(None, frame[frame["grade"] != "mid"].drop(columns="row_number"), "grade").run(request)
    assert (found.task, found.contenders) == ("binary", on_frame.contenders)


@pytest.mark.parametrize("request_", [Performance(), Calibration(), Fairness(by=["years"])], ids=lambda one: one.method)
def test_offsets_need_be_finite_only_in_kept_rows(request_):
    frame = pd.DataFrame({"x": np.linspace(0, 1, 60), "claims": np.arange(60) % 3, "years": np.arange(60) % 4 / 4})
    frame["log_years"] = np.log(frame["years"].where(frame["years"] > 0))
    model = PoissonRegressor().fit(frame[["x"]], frame["claims"])
    roles = {"target": "claims", "offset": "log_years"}
    found = Explainer(model, frame, **roles, where={"years": {"min": 0.1}}).run(request_)
    assert found.models == Explainer(model, frame.dropna(), **roles).run(request_).models
    with pytest.raises(InvalidRequest, match="missing in 15 rows"):
        Explainer(model, frame, **roles, where={"years": {"max": 0.5}})


def test_an_unknown_label_in_a_kept_row_is_still_refused():
    with pytest.raises(Mismatch, match="pending"):
        Explainer(models("binary"), TABLE, "passed", where={"passed": ["yes", "pending"]}).run(Performance())


def test_the_model_may_refuse_rows_that_are_dropped():
    frame = mixed_table()[["size", "gappy", "amount"]]
    complete = frame.dropna()
    model = Ridge().fit(complete[["size", "gappy"]], complete["amount"])
    found = Explainer(model, frame, "amount", where={"gappy": {"min": 0}}).run(Shap(n_rows=None))
    assert found.models[0].values == Explainer(model, complete, "amount").run(Shap(n_rows=None)).models[0].values


@pytest.mark.parametrize("target", ["passed", None])
def test_the_positive_class_is_that_of_the_whole_table(target):
    frame = mixed_table(400)
    frame = frame[(frame["passed"] == "no") | (frame["size"] > 13)]
    model = models("binary")["linear"]
    request = Shap(n_rows=1)
    found = Explainer(model, frame, target, where={"size": {"min": 12}}).run(request)
    on_frame = Explainer(model, frame[frame["size"] >= 12], target).run(request)
    assert (found.provenance.positive_class, on_frame.provenance.positive_class) == ("yes", "no")


def test_another_filter_binds_no_model_again(monkeypatch):
    frame = mixed_table()
    explainer = Explainer(models("binary"), frame, reference=mixed_table(50, seed=1), where={"count": 0})
    whole = explainer.with_where(None).run(Shap(n_rows=None))
    monkeypatch.delattr(Binder, "_bind")
    monkeypatch.setattr("explain.engines.selection.choose_engine", None)

    flat = explainer.with_where({"SHAPE": "flat"}).run(Shap(n_rows=None))
    assert flat.models[0].rows == np.flatnonzero(frame["shape"] == "flat").tolist()
    assert (whole.n_rows, whole.provenance.where) == (200, None)
    assert explainer.run(Shap(n_rows=None)).n_rows == (frame["count"] == 0).sum()


@pytest.mark.parametrize(
    ("method", "option"), [(Shap, "rows"), (Reasons, "rows"), (Counterfactual, "rows"), (PartialDependence, "ice_rows")]
)
def test_rows_are_positions_in_the_whole_dataset(method, option):
    with_where, on_frame = explainers("binary")
    assert_same(with_where.run(method(**{option: [KEPT[-1]]})), on_frame.run(method(**{option: [len(KEPT) - 1]})))
    with pytest.raises(InvalidRequest, match=f"{option} names {DROPPED[0]}, which where leaves out"):
        with_where.run(method(**{option: [KEPT[0], DROPPED[0]]}))


def test_ids_need_differ_only_among_kept_rows():
    frame = mixed_table(6).assign(customer=["a", "b", "c", "b", "a", "d"], month=[1, 1, 1, 2, 2, 2])
    explainer = Explainer(models("regression"), frame, id_column="customer", where={"month": 2})
    model = explainer.run(Shap(ids=["a", "d"])).models[0]
    assert (model.rows, model.ids) == ([4, 5], ["a", "d"])
    with pytest.raises(InvalidRequest, match="ids names 'c', which where leaves out"):
        explainer.run(Shap(ids=["a", "c"]))
    with pytest.raises(InvalidRequest, match="No row has the id 'z'"):
        explainer.run(Shap(ids=["z"]))


def test_a_background_from_the_reference_is_not_filtered():
    reference = mixed_table(80, seed=1)  # It has no region.
    found = Explainer(models("regression"), TABLE, reference=reference, where=WHERE).run(Shap(n_rows=3))
    assert_same(found, Explainer(models("regression"), TABLE[IS_KEPT], reference=reference).run(Shap(n_rows=3)))
    assert found.models[0].n_background == 80


def test_compare_filters_both_tables():
    model = models("regression")["linear"]
    after = mixed_table(300).assign(region=["N", "E", "S"] * 100)
    before = mixed_table(200, seed=1).assign(Region=["N", "S"] * 100)
    found = Explainer(model, after, reference=before, where={"region": ["N", "E"]}).run(Compare())
    on_frames = Explainer(model, after[after["region"] != "S"], reference=before[before["Region"] == "N"])
    assert_same(found, on_frames.run(Compare()))

    with pytest.raises(InvalidRequest, match="In the reference table: where keeps no row"):
        Explainer(model, after, reference=before, where={"region": "E"}).run(Compare())
    with pytest.raises(InvalidRequest, match="In the reference table: where names 'region'"):
        Explainer(model, after, reference=before.drop(columns="Region"), where={"region": "N"}).run(Compare())
