"""Each op's meaning: shared by equal ops, opaque where anything is left over, and never saved."""

import pytest
from onnx import parser

import opscope
from opscope.analysis.flow import Flow
from opscope.analysis.folding import fold
from opscope.ir.kinds import Kind
from tests.helpers.support import BERT, DATA, op

WITHOUT_LOOPS = [
    *("keras/resnetish.keras", "keras/resnetish.h5", "keras/siamese.keras"),
    *("tensorflow/resnetish_frozen.pb", "tensorflow/resnetish_frozen.pbtxt"),
    *("tensorflow/resnetish_saved_model", "coreml/cnn.mlmodel", "coreml/cnn.mlpackage"),
]
SAVED = sorted((DATA / "saved").glob("version[12]/**/*.json.gz"))


def test_equal_ops_share_one_meaning():
    nodes = [node for node in opscope.load(BERT).nodes.values() if node.op == "Softmax"]
    assert len(nodes) > 1 == len({id(node.meaning) for node in nodes})
    assert (nodes[0].meaning.kind, nodes[0].meaning.arguments["axes"]) == (Kind.SOFTMAX, -1)


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize("call", ["Identity<gain = 2.0>(x)", "Identity(x, x)"])
def test_an_op_with_anything_left_over_is_opaque(call):
    model = opscope.load(
        parser.parse_model(f"""<ir_version: 8, opset_import: ["": 18]>
        g (float[2] x) => (float[2] y) {{ h = {call}  y = Relu(h) }}""")
    )
    assert op(model, "Identity").meaning.unknown
    assert not fold(Flow(model), simplify=True).folded
    assert opscope.cost(model).uncounted == {"Identity": 1}


@pytest.mark.filterwarnings("ignore:.*outside the signature")
@pytest.mark.parametrize("name", WITHOUT_LOOPS)
def test_a_file_that_states_no_inner_shapes_is_counted_in_full(name):
    model = opscope.load(DATA / name)
    is_open = any(None in model.values[id].type.shape for id in model.main.inputs)
    cost = opscope.cost(model, dims={"batch": 1} if is_open else None)
    assert (cost.macs > 0, cost.uncounted) == (True, {})


def test_a_loop_of_tensorflow_1_is_not_counted_as_if_it_ran_once():
    cost = opscope.cost(DATA / "tensorflow/v1_training_loop.pbtxt", dims={"batch": 1})
    assert "counted as one trip" in cost.text()


@pytest.mark.parametrize("path", SAVED, ids=lambda path: str(path.relative_to(DATA / "saved")))
def test_saved_json_gains_the_meanings_of_its_source(path):
    name = "/".join(path.relative_to(DATA / "saved").parts[1:]).removesuffix(".json.gz")
    saved, source = opscope.load(path), opscope.load(DATA / name)
    kinds = [{(it.op, it.meaning.kind) for it in model.nodes.values()} for model in (saved, source)]
    assert {it for it in kinds[1] if it[1] is not Kind.UNKNOWN} <= kinds[0]
