import pytest
from hypothesis import given
from hypothesis import strategies as st

import opscope
from opscope.analysis.query import find
from tests.helpers.queries import BERT_QUERIES, HLO, HLO_QUERIES
from tests.helpers.strategies import TRAITS, models
from tests.helpers.support import BERT, DATA, Svg, chain, corpus


@pytest.fixture(scope="module")
def bert():
    return opscope.load(BERT)


@pytest.mark.parametrize(("query", "count"), BERT_QUERIES)
def test_queries(bert, query, count):
    assert len(find(bert, query)) == count


@pytest.mark.parametrize(("printed", "own"), HLO_QUERIES)
def test_a_query_may_use_the_files_words(printed, own):
    model = opscope.load(corpus(HLO))
    assert find(model, printed) == find(model, own) != []


def test_bad_queries(bert):
    with pytest.raises(opscope.OpscopeError, match="bad regex"):
        find(bert, "/(/")
    with pytest.raises(opscope.OpscopeError, match="empty"):
        find(bert, " ")


def ops(svg):
    return [box.get("data-op") for box in svg.ops]


def test_a_scope_slice_shows_where_it_was_cut(bert):
    svg = Svg(bert, scope="layer.1.intermediate", depth="all")
    assert ops(svg) == ["MatMul", "Add", "Gelu"]
    assert {"cut from LayerNormalization", "cut to MatMul", "B 768×3072"} <= set(svg.texts)


def test_around_and_between():
    graph = opscope.Builder()
    graph.output(chain(graph, graph.input("x"), *"ABCDEFG"))
    assert ops(Svg(graph, around="op:D", radius=1)) == list("CDE")
    assert ops(Svg(graph, from_="op:F")) == list("FG")
    assert ops(Svg(graph, to="op:B")) == list("AB")
    assert ops(Svg(graph, from_="op:B", to="op:D")) == list("BCD")
    with pytest.raises(opscope.OpscopeError, match="no op meets all"):
        opscope.draw(graph, from_="op:D", to="op:B")


def test_a_slice_inside_a_body_keeps_the_ops_around_it():
    svg = Svg(DATA / "onnx/control_flow_nested.onnx", around="op:Clip", radius=0)
    assert sorted(ops(svg)) == ["Clip", "If", "Loop", "Scan"]


def test_a_slice_keeps_ids(bert):
    (softmax,) = find(bert, "op:Softmax scope:layer.7")
    assert str(softmax.id) in Svg(bert, scope="layer.7", depth="all").boxes


def slice_of(model, **options):
    return opscope.load(opscope.draw(model, **options).bytes("json"))


def test_a_slice_goes_on_through_a_shape():
    graph = opscope.Builder()
    size = chain(graph, graph.input("x"), "NonZero", "Shape")
    graph.output(chain(graph, graph.op("Expand", [graph.input("y"), size]), "Tanh"))
    model = graph.build(traits=TRAITS)
    for options in ({"from_": "op:NonZero"}, {"to": "op:Tanh"}):
        assert ops(Svg(model, **options)) == ["NonZero", "Expand", "Tanh"]


@given(models, st.integers(0), st.sampled_from(["around", "from_", "to"]))
def test_any_slice_is_a_sound_model_that_shows_its_op(model, pick, kind):
    if model.nodes:
        id = pick % len(model.nodes)
        options = {kind: f"id:{id}", "depth": "all"}
        assert str(id) in Svg(model, **options).boxes
        part = slice_of(model, **options)
        assert all(node == model.nodes[node.id] for node in part.nodes.values())


@given(models, st.integers(0))
def test_a_slice_has_all_that_leads_to_its_op_and_nothing_later(model, pick):
    main = model.main.nodes
    if not main:
        return
    id = main[pick % len(main)]
    part = slice_of(model, to=f"id:{id}")
    assert max(part.main.nodes) == id
    needed, pending = {id}, [id]
    while pending:
        node = model.nodes[pending.pop()]
        producers = {model.values[value].producer for value in node.operands} - {None} - needed
        needed |= producers
        pending += producers
    computing = {op for op in needed if model.nodes[op].op == "MatMul" or model.nodes[op].bodies}
    assert computing <= part.nodes.keys()
    if len(model.graphs) == 1:
        assert part.nodes.keys() <= needed


@given(models, st.integers(0))
def test_a_slice_has_all_that_its_op_leads_to(model, pick):
    main = model.main.nodes
    if not main:
        return
    id = main[pick % len(main)]
    tainted = {id}
    for node in map(model.nodes.get, main):
        if any(model.values[value].producer in tainted for value in node.operands):
            tainted.add(node.id)
    kept = slice_of(model, from_=f"id:{id}").nodes
    products = {op for op in main if model.nodes[op].op == "MatMul"}
    assert products & tainted <= kept.keys()
    if len(model.graphs) == 1:
        assert products & kept.keys() <= tainted


def test_idioms_are_sought_only_for_a_term_that_can_name_one(bert, monkeypatch):
    sought = []
    monkeypatch.setattr("opscope.analysis.idioms.idiom_names", lambda _: sought.append(1) or {})
    assert find(bert, "float32") and not find(bert, "op:Nothing") and not sought
    find(bert, "op:/^Rotary/")
    assert sought
