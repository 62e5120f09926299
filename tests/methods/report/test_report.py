"""The report method."""

from functools import cache

import pytest
from pydantic import TypeAdapter
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from explain import Explainer, Interactions, PermutationImportance, Report, SurrogateTree
from explain.core.parts import Part
from explain.core.stages import run_concurrently, run_stages
from explain.errors import ExplainError, LimitExceeded, PredictionFailed
from explain.methods import AnyMethod
from tests.support.generated import FEATURES, fitted, mixed_table

TABLE = mixed_table(260)


@cache
def models():
    return {"forest": fitted(RandomForestRegressor(10, random_state=0), "amount"), "ridge": fitted(Ridge(), "amount")}


def methods(report):
    return [section.method for section in report.sections]


def test_each_section_is_what_its_method_gives_alone():
    explainer = Explainer(models(), TABLE, target="amount")
    report = explainer.run(Report(n_top=4, seed=3))
    assert methods(report) == [
        *("performance", "calibration", "weak_spots", "permutation_importance", "partial_dependence"),
        *("interactions", "partial_dependence_2d", "surrogate_tree"),
    ]
    for section in report.sections:
        assert section.provenance.options["seed"] == 3
        assert (
            section.models == explainer.run(TypeAdapter(AnyMethod).validate_python(section.provenance.options)).models
        )
    assert {effect.feature for effect in report.sections[4].models[0].effects} == {"size", "count", "colour", "gappy"}
    assert [note.code for note in report.notes].count("sampled") == 1


def test_without_a_target_features_are_ranked_by_their_effects():
    report = Explainer(models()["ridge"], TABLE[FEATURES]).run(Report(n_top=2))
    assert methods(report) == ["partial_dependence", "interactions", "surrogate_tree"]
    assert report.sections[0].provenance.options["features"] == ["size", "count"]
    assert "no-target" in [note.code for note in report.notes]
    assert "Without a target" in report.to_html()
    assert report.summary[0].startswith("No true outcomes were given")


def test_tied_features_get_local_effects_and_one_note():
    frame = TABLE[["size", "noise", "amount"]].assign(twin=2 * TABLE["size"] + TABLE["noise"] / 100)
    report = Explainer(lambda rows: rows["size"] + rows["twin"], frame, target="amount").run(Report())
    assert "ale" in methods(report)
    assert [note.code for note in report.notes].count("tied-features") == 1


def test_models_of_different_features_share_a_report():
    pair = {name: Ridge().fit(TABLE[[name]], TABLE["amount"]) for name in ("size", "count")}
    report = Explainer(pair, TABLE, target="amount").run(Report(n_top=1))
    assert "section-failed" not in [note.code for note in report.notes]
    assert report.chart(models="count").spec


def test_a_section_whose_part_fails_does_not_lose_the_rest():
    known = set()

    def fussy(rows):
        if known and not known.issuperset(zip(rows["size"], rows["count"], strict=True)):
            raise ValueError("no such row")
        return rows["size"]

    explainer = Explainer(fussy, TABLE[["size", "count", "amount"]], target="amount")
    explainer.run(SurrogateTree())  # binding tries made-up rows too
    known.update(zip(TABLE["size"], TABLE["count"], strict=True))
    report = explainer.run(Report())
    assert methods(report) == ["performance", "calibration", "weak_spots", "surrogate_tree"]
    assert report.notes[0].code == "section-failed"
    assert report.notes[0].message.startswith("Importance could not be computed.")
    assert "no such row" in report.notes[0].message
    assert any(sentence.startswith("This report lacks “Importance”") for sentence in report.summary)


@pytest.mark.parametrize("error", [LimitExceeded("Too much."), ZeroDivisionError()])
def test_a_section_that_raises_between_stages_does_not_lose_the_rest(monkeypatch, error):
    def stages(self, study):
        yield from self.briefs(study)
        raise error

    monkeypatch.setattr(PermutationImportance, "stages", stages)
    monkeypatch.setattr(Interactions, "stages", stages)
    report = Explainer(models(), TABLE, target="amount").run(Report(n_top=2))
    assert methods(report) == ["performance", "calibration", "weak_spots", "partial_dependence", "surrogate_tree"]
    assert [note.code for note in report.notes[:2]] == ["section-failed"] * 2


def test_a_model_that_cannot_predict_fails_the_report():
    with pytest.raises(PredictionFailed):
        Explainer(lambda rows: 1 / 0, TABLE[["size", "amount"]], target="amount").run(Report())


def test_a_target_that_does_not_fit_is_refused_before_any_work():
    study = Explainer(models(), TABLE, target="passed").study
    with pytest.raises(ExplainError, match="passed"):
        Report().check(study)


def test_runs_share_stages_and_each_gets_its_own_answers():
    def run(name, sizes):
        answers = []
        for size in sizes:
            answers += yield [Part(None, f"{name}{index}") for index in range(size)]
        return answers

    stages = []

    def answer(parts):
        stages.append([part.work for part in parts])
        return [part.work.upper() for part in parts]

    results = run_stages(run_concurrently({"a": run("a", [2, 0, 1]), "b": run("b", [1, 1]), "c": run("c", [])}), answer)
    assert stages == [["a0", "a1", "b0"], ["b0"], ["a0"]]
    assert results == {"a": ["A0", "A1", "A0"], "b": ["B0", "B0"], "c": []}
