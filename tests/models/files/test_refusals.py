import io
import json
import pickle
import random
import re
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_LZMA

import joblib
import numpy as np
import pytest
import skops.io
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from explain.errors import LimitExceeded, UnusableModel
from explain.models.files import archive
from explain.models.files.probe import saved_release
from explain.models.files.save import dump_model
from tests.models.files.tampering import entry, members, node, saved, with_attribute, with_nodes, with_schema, zipped

FORMATS = ["forest", "xgboost json", "xgboost binary", "xgboost regressor", "lightgbm text", "lightgbm regressor"]


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


class OwnRidge(Ridge):
    pass


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_is_not_run_and_the_refusal_shows_how_to_convert_it(load, tmp_path, protocol):
    with pytest.raises(UnusableModel, match=r"`explain convert model\.pkl model\.skops`"):
        load(pickle.dumps(Touch(tmp_path / "ran"), protocol))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("compress", [0, 3, ("gzip", 3), ("bz2", 3), ("xz", 3), ("lzma", 3)])
def test_a_joblib_file_is_called_a_pickle(load, compress):
    joblib.dump(Ridge(), buffer := io.BytesIO(), compress=compress)
    with pytest.raises(UnusableModel, match=r"is a pickle.*explain convert"):
        load(buffer.getvalue())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not a skops file"),
        (b'{"a": 1}', "JSON, but not a model file"),
        (b'{"learner": {}}', "not an XGBoost model"),
        (zipped({"model.skops": b""}), "unzipped"),
        (zipped({"schema.json": b"{}"}, ZIP_LZMA), "ZIP_DEFLATED"),
        (zipped({"schema.json": b"[]"}), "damaged"),
        (zipped({"schema.json": b'{"protocol": 0}'}), "skops 0.16"),
        (skops.io.dumps(Ridge()), "not been fitted"),
        (skops.io.dumps({"model": Ridge()}), "a predict method"),
        (skops.io.dumps(StandardScaler().fit([[0], [1]])), "a transformer"),
        (skops.io.dumps(OwnRidge()), "OwnRidge"),
        (skops.io.dumps(make_pipeline(FunctionTransformer(lambda rows: rows), Ridge())), "<lambda>"),
        (skops.io.dumps(make_pipeline(CountVectorizer(input="filename"), Ridge())), "would open files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_usable_model_is_refused_with_the_cause(load, data, cause):
    with pytest.raises(UnusableModel, match=cause):
        load(data)


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_cut_off_anywhere_is_refused_without_naming_a_path(load, tmp_path, name):
    data = saved(name)
    for length in [*range(8, len(data) - 2, len(data) // 40), len(data) - 2]:
        with pytest.raises(UnusableModel, match="cut off or damaged") as refusal:
            load(data[:length])
        assert str(tmp_path) not in str(refusal.value)


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_with_changed_bytes_is_refused_or_else_loads_and_never_crashes(load, name):
    data, chance, n_refused = saved(name), random.Random(0), 40
    for _ in range(40):
        mangled = bytearray(data)
        for _ in range(8):
            mangled[chance.randrange(len(data))] = chance.choice(b"0179-\xff")
        with suppress(UnusableModel, LimitExceeded):
            load(bytes(mangled))
            n_refused -= 1
    assert n_refused > 10


@pytest.mark.parametrize(
    "added_node",
    [
        node("FunctionNode", "os.getcwd"),
        node("FunctionNode", "numpy.load"),
        node("ObjectNode", "sklearn.utils._testing.TempMemmap"),
        node(
            "ConstructorFromReduceNode", "xgboost.core.Booster", content=node("TupleNode", "builtins.tuple", content=[])
        ),
        node("MethodNode", "sklearn.linear_model._ridge.Ridge"),
    ],
    ids=lambda added_node: added_node["__class__"],
)
def test_only_listed_pairs_of_loader_and_name_are_built(load, added_node):
    with pytest.raises(UnusableModel, match=f"holds '.*{added_node['__class__']}'"):
        load(with_attribute(saved("least squares"), added_node))


def test_the_code_in_a_saved_distribution_is_never_run(load, tmp_path):
    code = node("JsonNode", "builtins.str", content=json.dumps(f"open({str(tmp_path / 'ran')!r}, 'w').close()"))
    keys = node("ListNode", "builtins.list", content=[node("TypeNode", "builtins.str")])
    state = node("DictNode", "builtins.dict", content={"_parse_arg_template": code}, key_types=keys)
    distribution = node("ObjectNode", "scipy.stats._continuous_distns.uniform_gen", content=state)

    assert load(with_attribute(saved("least squares"), distribution)).estimator.extra.name == "uniform"
    assert not (tmp_path / "ran").exists()


def test_an_object_cannot_skip_its_check_by_having_no_id(load):
    def edit(schema):
        schema["content"]["content"]["tree_"]["__id__"] = 0

    with pytest.raises(UnusableModel, match="not numbered"):
        load(with_schema(saved("tree"), edit))


def test_settings_that_point_outside_the_model_are_dropped(load):
    booster = entry("lightgbm regressor").build().model.set_params(forced_splits="splits.json", max_bin=9)
    loaded = load(dump_model(make_pipeline(booster, memory="cache"))).estimator
    assert loaded.memory is None
    assert {"forced_splits", "max_bin"} & set(loaded[-1].get_params()) == {"max_bin"}


@pytest.mark.parametrize(
    ("name", "field", "value", "cause"),
    [
        ("forest", "left_child", 10**6, "node index"),
        ("forest", "right_child", -1, "node index"),
        ("forest", "left_child", 0, "cycle"),
        ("forest", "right_child", 1, "cycle"),
        ("forest", "feature", 10**6, "feature index"),
        ("boosting", "feature", -2, "feature index"),
        ("adaboost", "feature", 3, "feature index"),
        ("histograms", "left", 10**6, "node index"),
        ("histograms", "right", 0, "cycle"),
        ("histograms", "feature_idx", 5, "feature index"),
        ("poisson histograms", "is_categorical", 1, "set of categories"),
        ("neighbours", "idx_end", 10**6, "neighbour tree"),
        ("ball tree", "idx_start", -1, "neighbour tree"),
    ],
)
def test_a_tree_with_a_bad_index_is_refused(load, name, field, value, cause):
    with pytest.raises(UnusableModel, match=cause):
        load(with_nodes(saved(name), field, value))


def test_a_neighbour_tree_without_its_last_leaf_is_refused(load):
    with pytest.raises(UnusableModel, match="neighbour tree"):
        load(with_nodes(saved("neighbours"), "is_leaf", 0, position=-1))


def test_trees_wider_than_their_ensemble_are_refused(load):
    model = entry("boosting").build().model
    model.n_features_in_ = 1
    with pytest.raises(UnusableModel, match="number of features"):
        load(dump_model(model))


def test_support_vectors_without_coefficients_are_refused(load):
    model = entry("svm scores").build().model
    model[-1]._dual_coef_ = np.zeros((1, 1))
    with pytest.raises(UnusableModel, match="support vectors"):
        load(dump_model(model))


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("left_children", 999, "node index"),
        ("right_children", 0, "cycle"),
        ("split_indices", 5, "feature index"),
        ("categories_segments", 999, "set of categories"),
        ("categories_nodes", 0, "set of categories"),
        ("split_type", 2, "set of categories"),
        ("tree_info", 1, "list of trees"),
    ],
)
def test_an_xgboost_file_with_a_bad_index_is_refused(load, key, value, cause):
    with pytest.raises(UnusableModel, match=cause):
        load(re.sub(rf'"{key}":\[\d+'.encode(), f'"{key}":[{value}'.encode(), saved("xgboost json")))


def test_an_xgboost_file_with_leaves_of_the_wrong_width_is_refused(load):
    with pytest.raises(UnusableModel, match="number of outputs"):
        load(saved("xgboost json").replace(b'"size_leaf_vector":"1"', b'"size_leaf_vector":"71"'))


def test_an_xgboost_estimator_with_a_cycle_is_refused(load):
    root = rb"(left_children\[\$l#L.{8})\0\0\0\x01"
    files = {name: re.sub(root, rb"\1\0\0\0\0", data) for name, data in members(saved("xgboost regressor")).items()}
    with pytest.raises(UnusableModel, match="cycle"):
        load(zipped(files))


@pytest.mark.parametrize("name", ["lightgbm text", "lightgbm regressor"])
@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("left_child", 99, "node index"),
        ("left_child", -99, "node index"),
        ("right_child", 0, "cycle"),
        ("split_feature", 99, "feature index"),
        ("num_leaves", 99, "number of nodes"),
        ("cat_boundaries", 99, "set of categories"),
    ],
)
def test_a_lightgbm_model_with_a_bad_index_is_refused(load, name, key, value, cause):
    def edit(data):
        return re.sub(rf"{key}=-?\d+".encode(), f"{key}={value}".encode(), data)

    data = saved(name)
    with pytest.raises(UnusableModel, match=cause):
        load(edit(data) if name.endswith("text") else zipped({key: edit(part) for key, part in members(data).items()}))


@pytest.mark.parametrize(
    ("old", "new"), [(b"[max_bin: ", b"[max_bin\n"), (b"leaf_coeff=", b"leaf_cost="), (b"shrinkage=", b"shrinkage ")]
)
def test_malformed_lines_that_would_crash_lightgbm_are_refused(load, old, new):
    with pytest.raises(UnusableModel, match="damaged"):
        load(saved("lightgbm linear leaves").replace(old, new))


@pytest.mark.parametrize("depth", [150, 50_000])
def test_deep_nesting_is_refused(load, depth):
    opening = json.dumps(node("ListNode", "builtins.list", protocol=2))[:-1] + ', "content": ['
    with pytest.raises(LimitExceeded, match="nested"):
        load(zipped({"schema.json": opening * depth + "]}" * depth}))


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "MAX_SCHEMA_BYTES", "MAX_DIRECTORY_BYTES"])
def test_a_file_past_a_limit_is_refused_before_it_is_unpacked(load, stored, monkeypatch, limit):
    data = saved("forest")
    monkeypatch.setattr(archive, limit, 1000)
    with pytest.raises(LimitExceeded, match="smaller model"):
        load(data)
    with pytest.raises(LimitExceeded, match="smaller model"):
        saved_release(stored(data))


def test_what_a_sparse_matrix_unpacks_to_counts_as_well(load, monkeypatch):
    from scipy.sparse import csr_matrix

    model = entry("least squares").build().model
    model.extra = csr_matrix(np.ones((500, 500)))
    data = dump_model(model)
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1_000_000)
    with pytest.raises(LimitExceeded, match="unpacks"):
        load(data)


def test_a_whole_file_whose_model_lacks_a_part_is_not_called_damaged(load):
    pipeline = make_pipeline(SimpleImputer(), Ridge()).fit([[0], [1]], [0, 1])
    del pipeline[0].statistics_
    with pytest.raises(UnusableModel, match="Pipeline has parts that could not be understood"):
        load(skops.io.dumps(pipeline))
