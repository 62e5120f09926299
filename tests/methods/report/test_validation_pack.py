"""A report with groups, a reference, a title and labels, and the summary that opens it."""

import html
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from explain import Compare, Explainer, Report
from explain.errors import InvalidRequest
from explain.methods import AnyResult
from explain.methods.report.summary import summarize
from explain.plotting.headlines import Concern, Headline
from explain.plotting.view import view_of

FEATURES = ["inc_m", "dbt_r", "zip_z"]
LABELS = {"inc_m": "Income", "dbt_r": "Debt <ratio>", "zip_z": "Zone", "sex_c": "Sex", "dflt_f": "Default"}


def applicants(n_rows, seed, *, later=False):
    """The zone stands in for sex. Later, debts are higher, and those with a high income default far more often."""
    random = np.random.default_rng(seed)
    is_female = random.random(n_rows) < 0.4
    table = pd.DataFrame(random.normal(size=(n_rows, 3)), columns=FEATURES)
    table["zip_z"] += 1.5 * is_female
    table["dbt_r"] += 0.8 * later
    margin = table["dbt_r"] + table["zip_z"] - table["inc_m"] - 2 + 4 * later * (table["inc_m"] > 1)
    return table.assign(sex_c=np.where(is_female, "F", "M"), dflt_f=(random.random(n_rows) < expit(margin)).astype(int))


BEFORE = applicants(3000, 0)
AFTER = applicants(12_000, 1, later=True)
MODEL = LogisticRegression().fit(BEFORE[FEATURES], BEFORE["dflt_f"])
TREE = DecisionTreeClassifier(max_depth=3, random_state=0).fit(BEFORE[FEATURES], BEFORE["dflt_f"])


@cache
def pack(is_labelled=False):
    explainer = Explainer({"scorer": MODEL}, AFTER, target="dflt_f", reference=BEFORE)
    named = {"title": "Q3 <review>", "labels": LABELS} if is_labelled else {}
    return explainer.run(Report(by="sex_c", threshold=0.3, **named))


def section(report, method):
    [found] = [one for one in report.sections if one.method == method]
    return found


def test_it_takes_in_what_applies_and_validates_on_more_rows_than_it_explains():
    report = pack()
    validating = ["performance", "calibration", "weak_spots", "fairness", "compare"]
    assert [one.method for one in report.sections[:5]] == validating
    assert [one.n_rows for one in report.sections[:6]] == [12_000] * 5 + [10_000]
    [sampled] = [note.message for note in report.notes if note.code == "sampled"]
    assert sampled.startswith("For “Importance”, “Effects”")

    [performance] = section(report, "performance").models
    probabilities = MODEL.predict_proba(AFTER[FEATURES])[:, 1]
    assert performance.metrics["auc"] == pytest.approx(roc_auc_score(AFTER["dflt_f"], probabilities))
    assert performance.metrics["recall"] == pytest.approx(recall_score(AFTER["dflt_f"], probabilities >= 0.3))
    assert [segment.label for segment in performance.segments] == ["F", "M"]


def test_a_count_of_rows_holds_for_every_section():
    report = Explainer(MODEL, AFTER, target="dflt_f", reference=BEFORE).run(Report(by="sex_c", n_rows=150, n_top=1))
    assert {one.n_rows for one in report.sections} == {report.n_rows} == {150}


def test_the_summary_tells_of_each_planted_fault_in_plain_words():
    summary = pack().summary
    assert len(summary) <= 8
    said = " ".join(summary)
    assert re.search(r"inc_m is (above|at least) (1|0\.9)", said)
    assert re.search(r"sex_c is F.*zip_z", said)
    assert re.search(r"reference data.*dbt_r", said)
    assert "of the time" in said
    assert not re.search("AUC|Brier|PSI|SHAP|log-odds|interval|deviance", said)
    assert not any(". " in sentence for sentence in summary)


def test_labels_replace_every_name_on_the_page_and_none_in_the_data():
    report = pack(is_labelled=True)
    assert report.sections == pack().sections
    assert report.to_csv() == pack().to_csv()
    assert TypeAdapter(AnyResult).validate_json(report.model_dump_json()) == report

    page = report.to_html()
    assert "<ratio>" not in page
    assert "<h1>Q3 &lt;review&gt;</h1>" in page
    shown = html.unescape(page.partition('id="notes"')[0])
    assert [column for column in LABELS if column in shown] == []
    assert [label for label in LABELS.values() if label not in shown] == []
    assert shown.index(report.summary[0]) < shown.index("<h2>Performance</h2>")

    def with_labels(sentence):
        return re.sub("|".join(LABELS), lambda match: LABELS[match[0]], sentence)

    assert report.summary == list(map(with_labels, pack().summary))
    assert report.findings() == list(map(with_labels, pack().findings()))
    [rules] = view_of(report).sections()[-1].page_tables()
    assert [row[0] for row in rules.rows] == [with_labels(rule.text) for rule in report.sections[-1].models[0].rules]


def test_a_chart_is_narrowed_by_the_columns_own_name():
    drawn = str(pack(is_labelled=True).chart(features="inc_m").spec)
    assert "Income" in drawn
    assert len(drawn) < len(str(pack(is_labelled=True).chart().spec))


def test_each_model_is_compared_with_itself_on_the_reference():
    models = {"scorer": MODEL, "tree": TREE}
    report = Explainer(models, AFTER[:400], reference=BEFORE[:400]).run(Report(n_top=1))
    changes = [one for one in report.sections if one.method == "compare"]
    alone = [Explainer({name: models[name]}, AFTER[:400], reference=BEFORE[:400]).run(Compare()) for name in models]
    assert [one.features for one in changes] == [one.features for one in alone]
    assert sum("the values of dbt_r have changed" in sentence for sentence in report.summary) == 1
    assert any(sentence.startswith("tree: ") for sentence in report.summary)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"inc": "Income"}}, "no column 'inc'"),
        ({"labels": {"inc_m": "dbt_r"}}, "Both 'inc_m' and 'dbt_r' would be shown as 'dbt_r'"),
        ({"by": "sex"}, "no column 'sex'"),
        ({"threshold": 30}, "from 0 to 1"),
    ],
)
def test_a_mistake_is_refused_before_any_work(options, message):
    with pytest.raises(InvalidRequest, match=message):
        Report(**options).check(Explainer(MODEL, AFTER, target="dflt_f").study)


def test_a_summary_has_the_worst_first_and_no_section_crowds_out_another():
    def headlines(name, *concerns):
        return [Headline(concern, f"{name}{place}") for place, concern in enumerate(concerns)]

    sections = [
        [Headline(Concern.NEUTRAL, "quality", is_essential=True)],
        headlines("a", *[Concern.NOTABLE] * 7),
        headlines("b", Concern.REASSURING),
        headlines("c", Concern.NOTABLE, Concern.SERIOUS),
    ]
    assert summarize(sections) == ["c1", "a0", "a1", "a2", "a3", "a4", "c0", "quality"]
    assert summarize(sections[2:]) == ["c1", "c0", "b0"]


def test_a_fact_that_two_methods_find_is_told_once():
    mild = Headline(Concern.NOTABLE, "too low", topic="mean")
    grave = Headline(Concern.SERIOUS, "far too low", topic="mean")
    assert summarize([[mild], [grave]]) == ["far too low"]


def test_a_feature_whose_effect_has_reversed_is_named_as_harmful():
    def said(table):
        return " ".join(Explainer(MODEL, table, target="dflt_f").run(Report(n_top=1)).summary)

    assert "made worse by the way in which they use inc_m." in said(BEFORE.assign(inc_m=-BEFORE["inc_m"]))
    assert "made worse" not in said(BEFORE)


def test_the_summary_names_a_filter_and_gives_the_top_features_extremes():
    report = Explainer(MODEL, BEFORE, target="dflt_f", where={"sex_c": "F"}).run(Report(n_top=1, labels=LABELS))
    assert "This report is only about the rows where Sex is F." in report.summary

    [effect] = section(report, "partial_dependence").models[0].effects
    women = BEFORE[BEFORE["sex_c"] == "F"][FEATURES]
    ends = [MODEL.predict_proba(women.assign(**{effect.feature: effect.grid[end]}))[:, 1].mean() for end in (0, -1)]
    [sentence] = [one for one in report.summary if one.startswith(f"If only {LABELS[effect.feature]} is changed")]
    assert [float(share) / 100 for share in re.findall(r"([\d.]+)%", sentence)] == pytest.approx(
        sorted(ends), abs=0.005
    )
