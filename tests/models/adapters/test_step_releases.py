"""A step that another release of its library saved is proved right, or refused."""

import sys

import feature_engine
import numpy as np
import pandas as pd
import pytest
import skops.io
from feature_engine.discretisation import EqualWidthDiscretiser
from feature_engine.encoding import MeanEncoder
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from explain import dump_model
from explain.errors import UnusableModel
from tests.support.third_party import fitted, loans

ROWS, RISK, _ = loans()
X = ROWS[["amount", "job"]]


@pytest.fixture
def model():
    return fitted(make_pipeline(EqualWidthDiscretiser(), MeanEncoder(unseen="encode"), Ridge()), X, RISK)


@pytest.fixture
def from_another_release(model, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(feature_engine, "__version__", "1.0.0")
        return dump_model(model)


def test_a_release_that_reads_it_alike_loads_it(model, from_another_release, load):
    np.testing.assert_array_equal(load(from_another_release).predict(X)[:, 0], model.predict(X))


def closed_on_the_left(step, rows):
    return rows.assign(amount=pd.cut(rows["amount"], step.binner_dict_["amount"], right=False, labels=False))


def new_levels_as_zero(step, rows):
    return rows.assign(job=rows["job"].map(step.encoder_dict_["job"]).fillna(0))


@pytest.mark.parametrize(
    ("kind", "transform"), [(EqualWidthDiscretiser, closed_on_the_left), (MeanEncoder, new_levels_as_zero)]
)
def test_a_release_that_differs_only_in_a_corner_refuses_it(from_another_release, load, monkeypatch, kind, transform):
    monkeypatch.setattr(kind, "transform", transform)
    with pytest.raises(UnusableModel, match=rf"{kind.__name__} was made by feature-engine 1\.0\.0.*==1\.0\.0"):
        load(from_another_release)


def test_a_file_from_plain_skops_must_have_the_installed_releases_settings(model, load):
    model[0].later_setting = True
    with pytest.raises(UnusableModel, match="another release of feature-engine"):
        load(skops.io.dumps(model))
    del model[0].later_setting, model[0].precision
    with pytest.raises(UnusableModel, match="another release of feature-engine"):
        load(skops.io.dumps(model))
    with pytest.raises(UnusableModel, match="another release of feature-engine"):
        dump_model(model)


def test_a_missing_library_is_named_with_its_extra(from_another_release, load, monkeypatch):
    monkeypatch.setitem(sys.modules, "feature_engine", None)
    with pytest.raises(UnusableModel, match=r"explain-service\[steps\]"):
        load(from_another_release)
