"""Random pipelines on random frames equal the untouched model on every row, or are refused with the cause.

To run more seeds than these, and count the outcomes: `python -m tests.fuzz.survey 0 3000`.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from explain.engines.linear import LinearEngine
from explain.engines.trial import Trial
from tests.fuzz.cases import Case, random_case
from tests.fuzz.causes import is_fault
from tests.fuzz.frames import Column
from tests.fuzz.routes import outcomes

# In 1390 a wrapper widens integers before its steps. In 1683 a column is both levels and numbers, and lost its NaN.
QUICK_SEEDS = [*range(32), 1390, 1683]
SLOW_SEEDS = range(32, 300)


@pytest.mark.parametrize("seed", [*QUICK_SEEDS, *(pytest.param(seed, marks=pytest.mark.slow) for seed in SLOW_SEEDS)])
def test_a_random_pipeline_equals_the_untouched_model(seed, tmp_path):
    case = random_case(seed)
    faults = [outcome for outcome in outcomes(case, tmp_path) if is_fault(outcome)]
    assert not faults, str(case)


def test_a_case_depends_only_on_its_seed():
    first = random_case(1)
    second = random_case(1)
    assert first.dataset.equals(second.dataset)
    assert (first.own_outputs(first.rows) == second.own_outputs(second.rows)).all()


def test_a_wrong_curve_is_found(monkeypatch, tmp_path):
    contribution = LinearEngine.contribution
    monkeypatch.setattr(LinearEngine, "contribution", lambda *arguments: contribution(*arguments) * 1.01)
    monkeypatch.setattr(Trial, "is_passed_by", lambda *arguments: True)
    rows = pd.DataFrame({"x": np.arange(9.0), "z": np.arange(9.0) % 2})
    columns = [Column(name, "number", values, values.to_numpy(), markers=[]) for name, values in rows.items()]
    case = Case(1, Ridge().fit(rows, rows["x"]), columns, rows, rows, takes_array=False)
    verdicts = {outcome.route: outcome.verdict for outcome in outcomes(case, tmp_path)}
    assert verdicts == {"library": "wrong", "function": "equal", "parquet": "wrong", "csv": "wrong"}
