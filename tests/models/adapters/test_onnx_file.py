"""Bad ONNX files get a clear refusal, and onnxruntime never sees those that it could be harmed by."""

import sys
from contextlib import suppress

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

from explain.errors import ExplainError, LimitExceeded, UnusableModel
from explain.models.files.load import load_model
from tests.support.onnx_graphs import from_sklearn, model_of, network, onnx_outputs
from tests.support.zoo import NUMBERS, houses

TABLE = houses()
X = TABLE[NUMBERS]
SUM = helper.make_node("ReduceSum", ["x", "axes"], ["y"])
AXES = {"axes": [1]}


def forest():
    return from_sklearn(RandomForestClassifier(2, max_depth=2, random_state=0), X, TABLE["sold"])


@pytest.fixture
def load(tmp_path):
    def load(model):
        path = tmp_path / "model.onnx"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return load_model(path)

    return load


@pytest.fixture
def refusal(load, monkeypatch):
    """The message, which must come before any session is made."""
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_, **__: pytest.fail("onnxruntime saw the file"))

    def refusal(model):
        with pytest.raises((UnusableModel, LimitExceeded)) as error:
            load(model)
        return str(error.value)

    return refusal


def function(name, nodes, **options):
    return helper.make_function("local", name, ["x"], ["y"], nodes, [helper.make_opsetid("", 18)], **options)


def call(name, source="x", result="y"):
    return helper.make_node(name, [source], [result], domain="local")


def calling(name, *functions):
    model = model_of([call(name)], functions=functions)
    model.opset_import.append(helper.make_opsetid("local", 1))
    return model


def subgraph(nodes, **options):
    return helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info("y")], **options)


def branching(graph):
    return helper.make_node("If", ["x"], ["y"], then_branch=graph, else_branch=graph)


def in_training(node):
    model = network(1)
    model.training_info.add().algorithm.node.append(node)
    return model


PLACES_OF_A_NODE = {
    "graph": lambda node: model_of([node]),
    "nested subgraph": lambda node: model_of([branching(subgraph([branching(subgraph([node]))]))]),
    "list of subgraphs": lambda node: model_of([helper.make_node("Relu", ["x"], ["y"], more=[subgraph([node])])]),
    "function": lambda node: calling("F", function("F", [node])),
    "function's default": lambda node: calling(
        "F", function("F", [SUM], attribute_protos=[helper.make_attribute("body", subgraph([node]))])
    ),
    "training": in_training,
}


@pytest.mark.parametrize("place", PLACES_OF_A_NODE)
@pytest.mark.parametrize(("domain", "name"), [("ai.onnx.contrib", "PyOp"), ("com.microsoft", "Gelu"), ("", "Affine")])
def test_a_custom_operator_is_refused_wherever_it_is(refusal, place, domain, name):
    message = refusal(PLACES_OF_A_NODE[place](helper.make_node(name, ["x"], ["y"], domain=domain)))
    assert "custom operators" in message
    assert name in message


def external():
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="weights.bin")
    return tensor


def sparse(values, size=1):
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([0])), [size])


@pytest.mark.parametrize("place", PLACES_OF_A_NODE)
@pytest.mark.parametrize(
    "node",
    [
        helper.make_node("Constant", [], ["y"], value=external()),
        helper.make_node("Constant", [], ["y"], values=[external()]),
        helper.make_node("Constant", [], ["y"], sparse_value=sparse(external())),
        branching(subgraph([SUM], initializer=[external()])),
        branching(subgraph([SUM], sparse_initializer=[sparse(external())])),
    ],
    ids=["attribute", "list", "sparse attribute", "initializer", "sparse initializer"],
)
def test_external_data_is_refused_wherever_it_is(refusal, place, node):
    assert "another file" in refusal(PLACES_OF_A_NODE[place](node))


def test_a_function_of_standard_operators_runs(load):
    nodes = [helper.make_node("Constant", [], ["axes"], value_ints=[1]), SUM]
    np.testing.assert_allclose(load(calling("F", function("F", nodes))).predict(X)[:, 0], X.sum(axis=1), rtol=1e-6)


def test_functions_that_never_end_or_keep_doubling_are_refused(refusal):
    assert "damaged" in refusal(calling("F", function("F", [call("G")]), function("G", [call("F")])))
    doubling = [function(f"F{n}", [call(f"F{n + 1}", result="z"), call(f"F{n + 1}", "z")]) for n in range(40)]
    assert "1,000,000 operators" in refusal(calling("F0", *doubling, function("F40", [SUM])))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("nodes_truenodeids", 99, "node index out of range"),
        ("nodes_falsenodeids", -7, "node index out of range"),
        ("nodes_truenodeids", 0, "cycle"),
        ("nodes_nodeids", 1, "one node twice"),
        ("nodes_treeids", 1, "not together"),
        ("nodes_featureids", 3, "feature index out of range"),
        ("nodes_featureids", -1, "feature index out of range"),
        ("class_ids", 2, "output index out of range"),
        ("class_nodeids", 99, "node index out of range"),
        ("nodes_featureids", None, "differ in length"),
        ("class_ids", None, "differ in length"),
    ],
)
def test_a_bad_index_in_a_tree_is_refused(refusal, name, value, cause):
    model = forest()
    (values,) = (attribute.ints for attribute in model.graph.node[0].attribute if attribute.name == name)
    values[:1] = [] if value is None else [value]
    assert cause in refusal(model)


def test_a_feature_index_is_checked_behind_a_step_that_mixes_columns(load):
    model = from_sklearn(make_pipeline(PCA(2), RandomForestClassifier(2, random_state=0)), X, TABLE["sold"])
    (trees,) = (node for node in model.graph.node if node.op_type == "TreeEnsembleClassifier")
    next(attribute for attribute in trees.attribute if attribute.name == "nodes_featureids").ints[0] = 2
    with pytest.raises(UnusableModel, match="feature index out of range"):
        load(model)


def test_huge_declared_sizes_are_refused(refusal):
    model = network(1)
    model.graph.initializer[0].dims[0] = 1 << 40
    assert "fewer values than it declares" in refusal(model)
    huge = sparse(numpy_helper.from_array(np.ones(1, np.float32), "w"), 1 << 40)
    assert "sparse tensor" in refusal(model_of([helper.make_node("Constant", [], ["y"], sparse_value=huge)]))
    assert "100,000 columns" in refusal(model_of([SUM], n_columns=1 << 40, weights=AXES))
    assert "large batches" in refusal(model_of([SUM], batch_size=1 << 40, weights=AXES))


def test_a_graph_that_is_no_model_of_a_table_is_refused(refusal):
    images = model_of([SUM], weights=AXES)
    images.graph.input[0].type.tensor_type.shape.dim.add(dim_value=28)
    assert "not a matrix" in refusal(images)
    images.graph.output.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, None))
    assert "one output of floats" in refusal(images)
    loop = [helper.make_node("Add", ["x", "y"], ["z"]), helper.make_node("Identity", ["z"], ["y"])]
    assert "damaged" in refusal(model_of(loop))


def test_a_file_that_is_cut_short_is_refused(load):
    data = network(1).SerializeToString()
    for length in [*range(0, len(data), 29), len(data) - 24]:
        with pytest.raises(UnusableModel):
            load(data[:length])


@pytest.mark.parametrize("build", [forest, lambda: network(2, "Softmax")], ids=["forest", "network"])
def test_a_flipped_bit_gives_a_refusal_or_a_model(load, build):
    data = build().SerializeToString()
    for bit in np.random.default_rng(0).integers(8 * len(data), size=100).tolist():
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        with suppress(ExplainError):
            load(bytes(flipped)).predict(X)


def test_a_session_has_one_thread_and_no_zipmap(load):
    model = load(forest())
    session = model.adapter._session._session
    assert session.get_session_options().intra_op_num_threads == 1
    assert [output.type for output in session.get_outputs()] == ["tensor(float)"]
    np.testing.assert_array_equal(model.predict(X), onnx_outputs(forest(), X))


@pytest.mark.parametrize("package", ["onnx", "onnxruntime"])
def test_a_missing_library_is_named_with_its_extra(load, monkeypatch, package):
    data = network(1).SerializeToString()
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UnusableModel, match=rf"needs {package},.*explain-service\[onnx\]"):
        load(data)
