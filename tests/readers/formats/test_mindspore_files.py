import re

import pytest

import opscope
from opscope.ir import ScalarType, TensorType
from opscope.readers.formats.mindspore import mindir_values
from tests.helpers.cuts import check_cuts
from tests.helpers.support import DATA, corpus, corpus_files, op, sources, value, wiring


def dot_of(name):
    """A pass's .dot has its .ir's counter plus 1."""
    return corpus(re.sub(r"(\d+)\.ir$", lambda found: f"{int(found[1]) + 1:04}.dot", name))


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize(
    "name",
    [n for n in corpus_files("mindspore-ir") if not re.search("graph_build|partial_elim", n)],
)
def test_text_and_dot_give_the_same_ops_and_edges(name, recwarn):
    text, dot = opscope.load(corpus(name)), opscope.load(dot_of(name))
    ours, theirs = (wiring(model, rename=lambda name: "parameter") for model in (text, dot))
    if any(
        "several nodes fit" in str(warning.message) for warning in recwarn
    ):  # the text loses this
        assert sorted(op for op, _ in ours.elements()) == sorted(op for op, _ in theirs.elements())
        assert (ours & theirs).total() >= 0.9 * ours.total()
    else:
        assert ours == theirs
    assert all(value.kind != "undefined" for value in dot.values.values())


@pytest.mark.parametrize(
    ("developer", "user"),
    [
        ("shard/21_validate_0553.dot", "shard/ModelDigraph_0610.dot"),
        ("v2.0/13_validate_0628.dot", "v2.0/ModelDigraph_1058.dot"),
    ],
)
def test_both_dot_flavours_agree(developer, user):
    a, b = (opscope.load(corpus(f"mindspore/{name}")) for name in (developer, user))
    assert wiring(a) == wiring(b)


@pytest.mark.parametrize(
    "name",
    [
        "shard/21_validate_0552.ir",
        "shard/21_validate_0553.dot",
        "shard/ModelDigraph_0610.dot",
        "shard_attrs.mindir",
    ],
)
def test_strategy_attributes_and_weights_in_every_form(name):
    model = opscope.load(corpus(f"mindspore/{name}"))
    first = op(model, "MatMul")
    assert first.strategy == "[[2, 1], [1, 2]]"
    assert first.attributes["note"] == "first layer"
    assert sources(model, first)[:2] == ["x", "Load"]
    assert model.values[first.operands[2]].data == (False,)
    assert (value(model, "w1").kind, value(model, "w1").type.shape) == ("weight", (8, 16))


def test_the_strategy_row_of_the_user_flavour():
    source = corpus("mindspore/shard/ModelDigraph_0610.dot").read_text()
    source = source.replace("in_strategy ((4, 1))CNode", "Strategy (0, ((4, 1)))CNode")
    relu = op(opscope.load(source.encode()), "ReLU")
    assert (relu.strategy, relu.attributes) == ("[[4, 1]]", {"stage": 0})


def test_a_loop_is_recursion_between_functions():
    model = opscope.load(corpus("mindspore/while_if.mindir"))
    test = next(graph for graph in model.graphs.values() if "↵" in graph.name)
    assert sum(test.id in node.bodies.values() for node in model.nodes.values()) == 2
    switch = op(model, "Switch")
    assert sources(model, switch) == ["Less", "Partial", "Partial"]
    call = next(node for node in model.nodes.values() if node.operands[:1] == switch.results)
    assert (call.op, call.roles) == ("call", ("callee",))


def test_a_closure_captures_from_another_function():
    model = opscope.load(corpus("mindspore/v2.0/04_abstract_specialize_0016.ir"))
    tanh, matmul = op(model, "Tanh"), op(model, "MatMul")
    assert tanh.operands == matmul.results
    assert not any({tanh.id, matmul.id} <= set(graph.nodes) for graph in model.graphs.values())
    assert (
        tanh.id in opscope.load(opscope.draw(model, around="op:Tanh", radius=0).bytes("json")).nodes
    )


def test_scopes_shapes_and_source_lines():
    model = opscope.load(corpus("passes/mindspore-conv/21_validate_0552.ir"))
    conv = op(model, "Conv2D")
    assert (model.scope_path(conv.scope), model.scopes[conv.scope].class_name) == ("conv", "Conv2d")
    assert model.values[conv.results[0]].type == TensorType("float32", (1, 2, 4, 4))
    assert conv.source.startswith("/src/msnets.py:")
    assert conv.instance == "conv2d"


def test_dynamic_dimensions():
    model = opscope.load(corpus("mindspore/lenet_dynamic.mindir"))
    assert model.values[model.main.inputs[0]].type.shape[0] is None


def test_a_callee_with_nested_braces():
    text = corpus(
        "passes/mindspore-if-grad/opt_substep_opt_a_r1_j0_34_meta_fg_expand_0167.ir"
    ).read_text()
    nested = text.replace("{BpropMetaFuncGraphTanh}(", "{fn_leaf: add{(Number, Number), (A, B)}}(")
    assert nested != text
    assert wiring(opscope.load(nested.encode())) == wiring(opscope.load(text.encode()))


FAULTS = DATA / "faults"
ODD = DATA / "mindspore/odd.mindir"


def parsed():
    return mindir_values.parser()(ODD.read_bytes())


def test_a_dictionary_attribute_differs():
    text = opscope.diff(*sorted((FAULTS / "diff-mindir-dict").iterdir())).text()
    assert "options: [[mode, 1]] → [[mode, 2]]" in text


def test_weights_in_external_data(tmp_path):
    old, new = sorted((FAULTS / "diff-mindir-external").glob("*.mindir"))
    assert opscope.diff(old, new, weights=False).same
    assert not opscope.diff(old, new).same
    (tmp_path / "a.mindir").write_bytes(old.read_bytes())
    (tmp_path / "external_a.bin").write_bytes(bytes(100))
    with pytest.raises(opscope.OpscopeError, match=r"'external_a\.bin' is cut short"):
        opscope.diff(old, tmp_path / "a.mindir", weights=True)


def test_dtypes():
    model = opscope.load(FAULTS / "read-mindir-dtype-value/dtype_value.mindir")
    cast = op(model, "Cast")
    assert cast.attributes == {"dst_type": "float16"}
    assert model.values[cast.operands[1]].data == ("float16",)
    assert value(opscope.load(FAULTS / "read-mindir-int4/int4.mindir"), "w").type.dtype == "int4"


@pytest.mark.parametrize("elements", [80, 400])
def test_large_constants_are_hashed(elements):
    model = parsed()
    tensors = (t for node in model.graph.nodes for a in node.attributes for t in a.tensors)
    table = next(tensor for tensor in tensors if len(tensor.data) == 4 * elements)
    table.data = table.data[:-1] + b"\0"
    changed = model.SerializeToString()
    assert not opscope.diff(ODD, changed).same


@pytest.mark.parametrize(("flag", "matters"), [("fp16", True), ("training", True), ("less", False)])
def test_the_flags_that_decide_what_a_function_computes(flag, matters):
    text = (DATA / "corpus/mindspore/v2.0/00_parse_0000.ir").read_text()
    flagged = text.replace("subgraph attr:\n", f"subgraph attr:\n{flag} : 1\n", 1)
    assert opscope.diff(text.encode(), flagged.encode()).same != matters


def test_respelling_mindir_leaves_it_the_same():
    model = parsed()
    model.primitives.reverse()
    for primitive in model.primitives:
        primitive.attributes.reverse()
    renamed = model.SerializeToString().replace(b"CNode", b"DNode").replace(b".fc.", b".xy.")
    assert opscope.diff(ODD, renamed, weights=True).same


@pytest.mark.parametrize("end", ["mindir", "ir", "dot"])
def test_writes_and_random_ops_never_fold(end):
    model = opscope.load(DATA / f"mindspore/odd.{end}")
    assert model.traits_of(op(model, "AssignAdd")).writes == (0,)
    assert "= StandardNormal(" in opscope.draw(model, depth="all").text()


def test_the_parameters_of_a_failed_compile_stay_apart():
    model = opscope.load(FAULTS / "read-ms-para0/ms_para0.ir")
    assert sources(model, op(model, "Sub")) == ["left", "right"]
    model = opscope.load(DATA / "mindspore/analyze_fail.ir")
    entry, again, *_ = model.graphs.values()
    inner = next(graph for graph in model.graphs.values() if graph.name.startswith("inner"))
    assert entry.name == again.name
    assert again.inputs[0] in {id for node in inner.nodes for id in model.nodes[node].operands}


@pytest.mark.parametrize("path", ["read-ms-refused/ms_parent_a", "read-ms-refused-b/ms_noentry_b"])
def test_older_dumps_of_a_failed_compile(path):
    model = opscope.load(FAULTS / f"{path}.ir")
    assert sources(model, op(model, "MatMul"))[0] == "Tanh"
    assert sources(model, op(model, "Tanh")) == ["x"]


def test_numbers_have_their_width_in_text_and_dot():
    for name in ("13_validate_0627.ir", "13_validate_0628.dot"):
        types = [v.type for v in opscope.load(corpus(f"mindspore/v2.0/{name}")).values.values()]
        assert ScalarType("int32") in types


def test_a_dump_that_ends_between_subgraphs_is_refused():
    with pytest.raises(opscope.OpscopeError, match=r"states 5 subgraphs, but holds 2.*cut short"):
        opscope.load(FAULTS / "read-mindspore-cut-short/cut.ir")


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize(
    "name", ["v2.0/if.mindir", "v2.0/13_validate_0627.ir", "shard/21_validate_0553.dot"]
)
def test_no_part_of_a_file_passes_for_the_whole(name):
    check_cuts(corpus(f"mindspore/{name}").read_bytes())
