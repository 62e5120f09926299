"""Counterfactuals on the adult data, beside treecf and dice-ml. Each case is asked for alone, as an app would."""

import math
import statistics
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO

import dice_ml
import numpy as np
import treecf
from raiutils.exceptions import UserConfigValidationException
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

from benchmarks.adult import LEVELS, NUMBERS, adult, encoded
from benchmarks.subjects import SEED
from benchmarks.timing import format_duration, format_ratio, print_header, print_row, time_once
from explain import Counterfactual, Explainer

FIXED = ["gain", "loss", "sex", "race"]
FREE = [feature for feature in NUMBERS + LEVELS if feature not in FIXED]
N_CASES = 30
TREECF_SECONDS = 10
OTHER_MODELS = {
    "Random forest, 100 trees of any depth": RandomForestClassifier(random_state=SEED, n_jobs=1),
    "MLP": MLPClassifier(max_iter=30, random_state=SEED),
}


def proofs(server, _):
    """Proved counterfactuals for 300 trees of depth 6, beside treecf's exact search."""
    booster = XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1, enable_categorical=True)
    subject = adult(booster, as_categories=True)
    if subject is None:
        return
    rows = _declined(subject)
    scales, cases, ours = _solve(subject, rows)
    ranges = [treecf.Range(name, subject.X[name].min(), subject.X[name].max()) for name in NUMBERS if name in FREE]
    peer = treecf.Explainer(
        subject.model,
        constraints=[*map(treecf.Freeze, FIXED), *ranges],
        normalizers=dict.fromkeys(subject.X, 1.0) | scales,
        categories={name: list(subject.X[name].cat.categories) for name in LEVELS},
        value_policy={name: "integer" for name in NUMBERS if name in FREE},
    )
    codes = subject.X.assign(**{name: subject.X[name].cat.codes for name in LEVELS}).to_numpy(float)
    target = treecf.Target.probability(range=(0.5, 1))
    search = partial(
        peer.explain, target=target, backend="exact", seed=0, time_budget_s=TREECF_SECONDS, node_budget=10**12
    )
    with warnings.catch_warnings(action="ignore"):
        answers, theirs = zip(*(time_once(partial(search, codes[row])) for row in rows), strict=True)

    n_proved = sum(case.status in ("optimal", "impossible") for case in cases)
    they_proved = np.array([answer.solver_stats["completed"] for answer in answers])
    their_distances = np.array([getattr(answer, "distance", math.inf) for answer in answers])
    own_distances = np.array(list(map(_distance, cases)))
    n_same = np.isclose(their_distances, own_distances)[they_proved].sum()
    assert (own_distances <= their_distances + 1e-9).all()
    columns = ("Cases", "We prove", "treecf proves", "Of those, the same optimum", *_time_columns("treecf"))
    print_header("Proved counterfactuals", *columns, "Median, live route")
    over_http = format_duration(_over_http(server, subject, rows))
    print_row(len(rows), n_proved, they_proved.sum(), n_same, *_times(theirs, ours), over_http)


def searches(server, is_wanted):
    """Counterfactuals for a deep forest and an MLP, beside dice-ml."""
    columns = ("dice-ml solves", "We solve", "Of those, ours is no farther", "Mean distance, theirs", "Ours")
    print_header("Counterfactuals without proof", "Model", *columns, *_time_columns("dice-ml"))
    for name, estimator in OTHER_MODELS.items():
        subject = adult(encoded(estimator)) if is_wanted(name) else None
        if subject is None:
            continue
        rows = _declined(subject)
        scales, cases, ours = _solve(subject, rows)
        data = dice_ml.Data(dataframe=subject.table, continuous_features=NUMBERS, outcome_name="target")
        peer = dice_ml.Dice(data, dice_ml.Model(subject.model, backend="sklearn"), method="random")
        answers, theirs = zip(*(time_once(partial(_dice, peer, subject.X.iloc[[row]])) for row in rows), strict=True)
        their_distances = np.array(
            [_dice_distance(subject, row, found, scales) for row, found in zip(rows, answers, strict=True)]
        )
        own_distances = np.array(list(map(_distance, cases)))
        solved = np.isfinite(their_distances)
        counts = solved.sum(), np.isfinite(own_distances).sum(), (own_distances <= their_distances + 1e-9)[solved].sum()
        means = [f"{distances[solved].mean():.2f}" for distances in (their_distances, own_distances)]
        print_row(name, *counts, *means, *_times(theirs, ours))


def _declined(subject):
    return np.flatnonzero(subject.model.predict(subject.X[:1000]) == 0)[:N_CASES].tolist()


def _options():
    """Neither peer limits the number of changes."""
    return {"fixed": FIXED, "max_changes": len(FREE)}


def _solve(subject, rows):
    """The scales, each case's result, and each one's seconds. The model's own `predict` must accept every answer."""
    explainer = Explainer(subject.model, subject.X, n_workers=1)
    scales = explainer.run(Counterfactual(rows=[len(subject.X) - 1], **_options())).models[0].scales
    timed = [time_once(partial(explainer.run, Counterfactual(rows=[row], **_options()))) for row in rows]
    cases = [result.models[0].cases[0] for result, _ in timed]
    for case in cases:
        for alternative in case.alternatives:
            changed = subject.X.iloc[[case.row]].copy()
            for change in alternative.changes:
                changed.loc[case.row, change.feature] = change.new_value
            assert subject.model.predict(changed) == [1]
    return scales, cases, [seconds for _, seconds in timed]


def _over_http(server, subject, rows):
    """The median seconds."""
    inputs = {
        "model_ids": [server.upload_model(subject.model)["id"]],
        "dataset_id": server.upload_dataset(subject.X)["id"],
    }

    def ask(record):
        analysis = {"method": "counterfactual", "records": [record], **_options()}
        server.http.post("/v1/explain", json=inputs | {"analysis": analysis}).raise_for_status()

    return statistics.median(time_once(partial(ask, record))[1] for record in subject.X.iloc[rows].to_dict("records"))


def _distance(case):
    return case.alternatives[0].distance if case.alternatives else math.inf


def _dice(peer, case):
    """Its changed row, or None."""
    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        try:
            found = peer.generate_counterfactuals(
                case.astype(dict.fromkeys(LEVELS, object)), 1, features_to_vary=FREE, random_seed=SEED
            )
        except UserConfigValidationException:
            return None
    return found.cf_examples_list[0].final_cfs_df_sparse[case.columns].astype(case.dtypes)


def _dice_distance(subject, row, found, scales):
    if found is None or subject.model.predict(found) != [1]:
        return math.inf
    old = subject.X.iloc[row]
    new = found.iloc[0]
    return sum(abs(new[name] - old[name]) / scales[name] if name in scales else new[name] != old[name] for name in FREE)


def _time_columns(peer):
    return f"Median, {peer}", "Ours", "Ratio", f"In all, {peer}", "Ours", "Ratio"


def _times(theirs, ours):
    cells = []
    for summary in (statistics.median, sum):
        cells += [format_duration(summary(theirs)), format_duration(summary(ours))]
        cells.append(format_ratio(summary(theirs) / summary(ours)))
    return cells
