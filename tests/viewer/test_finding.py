"""Search, the side panel, traces, tags and calls."""

import pytest

import opscope
from opscope import Builder, TensorType
from opscope.analysis.query import find
from opscope.ir.importer import Importer
from tests.helpers.queries import BERT_QUERIES, HLO, HLO_QUERIES
from tests.helpers.support import BERT, DATA, Svg, chain, corpus
from tests.viewer.driver import centre

_HITS = """modules["data/query.js"]
    .find(pane.graph.model, argument).map((op) => pane.graph.model.idOf(op))"""


def test_queries_mean_the_same_as_on_the_command_line(bert):
    model = opscope.load(BERT)
    for query, count in BERT_QUERIES:
        ids = bert.inside(_HITS, query)
        assert (len(ids), ids) == (count, [node.id for node in find(model, query)]), query


def test_the_files_own_words_find_the_same_as_on_the_command_line(show):
    model = opscope.load(corpus(HLO))
    page = show(opscope.draw(model))
    for printed, own in HLO_QUERIES:
        assert page.inside(_HITS, printed) == [node.id for node in find(model, own)], printed


def test_a_bad_regex_gets_a_message(bert):
    bert.search("/(/")
    assert "Invalid regular expression" in bert.text("#hits")


def test_hits_are_listed_and_marked_and_closed_groups_count_them(bert):
    bert.search("op:Softmax")
    assert bert.all("#hits .row").count() == 12
    bert.tab.locator("#query").blur()
    bert.press("End")
    assert bert.all(".surface .badge").all_text_contents() == ["11", "1"]  # the repeat, an idiom
    bert.all("#hits .row").nth(7).click()
    assert bert.selected_ops() == ["Softmax"]
    assert "layer.7" in bert.crumbs()
    assert bert.is_in_view(bert.all(".surface rect.mark:not([stroke-dasharray])"))
    bert.press("n")
    assert "layer.8" in bert.crumbs()


def test_from_a_softmax_along_its_mask_to_the_input_and_on_to_a_weight(llama):
    llama.jump("softmax layers.17")
    assert llama.crumbs()[-3:] == ["layers.17", "self_attn", "Attention"]
    for op in ("Add", "Where", "Expand", "And", "Transpose", "GatherND", "Transpose", "Cast"):
        llama.all("#details section:has(h3:text('Operands')) button:has(b)").filter(
            has=llama.tab.locator(f"b:text-is('{op}')")
        ).last.click()
        assert llama.title.startswith(f"{op} %")
        assert llama.is_in_view(llama.selected())
    llama.follow("attention_mask")
    assert llama.title == "attention_mask"
    assert llama.is_in_view(llama.selected())

    llama.jump("op:MatMul scope:layers.17.mlp.up_proj")
    assert "model.layers.17.mlp.up_proj.weight\nfloat32 128×64" in llama.text("#details")


def test_the_panel_of_an_op_a_value_and_a_group(show):
    page = show(opscope.draw(corpus("onnx/gpt2_dynamic_dims.onnx")))
    page.jump("op:LayerNormalization")
    for fact in ("epsilon", "Scale", "float32", "ln_1", "modeling_gpt2.py:"):
        assert fact in page.text("#details")
    page.all("#details section:has(h3:text('Results')) .link").first.click()
    assert "MADE BY\nLayerNormalization" in page.text("#details")
    assert page.all(".surface path.edge[stroke-width]").count() >= 1
    page.press("Backspace")
    assert {"INPUTS", "OUTPUTS", "OP TYPES"} <= set(page.all("#details h3").all_inner_texts())


def test_clicking_an_edge_selects_its_value(show):
    graph = Builder()
    graph.output(graph.op("Relu", [graph.op("Exp", [graph.input("x")], "between")]))
    page = show(opscope.draw(graph))
    exp, relu = page.card("Exp").bounding_box(), page.card("Relu").bounding_box()
    page.mouse.click(exp["x"] + exp["width"] / 2, (exp["y"] + exp["height"] + relu["y"]) / 2)
    assert page.title == "between"


def test_long_values_are_whole_and_can_be_copied(show):
    graph, text = Builder(), "".join(map(str, range(2000)))
    graph.output(graph.op("Custom", [graph.input("x")], attributes={"config": text}))
    page = show(opscope.draw(graph), permissions=["clipboard-read", "clipboard-write"])
    page.click(page.card("Custom"))
    page.all("#details .copyable").filter(has_text=text).locator(".copy").click()
    page.tab.wait_for_selector("#notice div")
    assert page.tab.evaluate("navigator.clipboard.readText()") == text


def lit(page):
    cards = page.all(".surface g.op:not([data-dimmed])")
    return set(cards.evaluate_all("(all) => all.map((card) => card.dataset.op)"))


def test_a_trace_lights_one_side_and_survives_a_walk_along_it(show):
    graph = Builder()
    x = graph.input("x")
    left, right = chain(graph, x, "A", "B"), chain(graph, x, "C")
    graph.output(graph.op("D", [left, right]))
    page = show(opscope.draw(graph))
    page.click(page.card("B"))
    page.press("u")
    assert lit(page) == {"A", "B"}
    assert page.all(".surface [data-dimmed] > path.edge").count() == 4
    page.press("1")
    assert (page.selected_ops(), lit(page)) == (["A"], {"A", "B"})
    page.press("d")
    assert lit(page) == {"A", "B", "D"}
    page.press("Escape")
    assert lit(page) == set("ABCD")


def test_a_trace_leaves_a_shared_function_by_the_call_it_entered(show):
    graph = Builder()
    function = graph.function("f")
    function.output(function.op("Inner", [function.input("p")]))
    x = graph.input("x")
    for before, call in (("A", "First"), ("B", "Second")):
        graph.output(graph.op(call, [graph.op(before, [x])], bodies={"callee": function}))
    page = show(opscope.draw(graph, depth="all"))
    page.click(page.card("First"))
    page.press("u")
    assert lit(page) == {"A", "First", "Inner"}


def test_a_closed_group_is_lit_if_it_holds_a_traced_op(bert):
    bert.jump("op:Softmax scope:layer.5")
    bert.press("u", "f")
    dimmed = "(all) => all.map((card) => 'dimmed' in card.dataset)"
    layers = bert.all(".surface g.group[data-open=false]").evaluate_all(dimmed)
    assert True in layers
    assert False in layers


def test_a_tag_jumps_to_its_other_end(show):
    graph = Builder()
    far = graph.op("Start", [graph.input("x")], "far", type=TensorType("float32", (2,)))
    graph.output(graph.op("End", [chain(graph, far, *(f"Op{n}" for n in range(90))), far]))
    page = show(opscope.draw(graph)).at_the_top()
    page.click(page.card("far", "g.tag"))
    assert page.is_in_view(page.card("End"))
    page.click(page.card("far", "g.tag"))
    assert page.is_in_view(page.card("Start"))
    page.tab.wait_for_timeout(500)  # or the next click is the second of two
    page.mouse.dblclick(*centre(page.card("far", "g.tag")))
    assert page.is_in_view(page.card("End"))
    assert page.title == "far"


def test_a_call_opens_its_function(show):
    page = show(opscope.draw(DATA / "onnx/local_functions.onnx", depth=1)).at_the_top()
    call = page.all(".surface g.op").filter(has_text="calls ").first
    name = call.locator("tspan").last.text_content()
    call.dblclick()
    assert page.title.startswith(name)
    assert page.selected().get_attribute("data-open") == "true"


@pytest.mark.parametrize("name", ["onnx/local_functions.onnx", "mindspore/while_if.mindir"])
def test_a_call_opens_its_function_in_the_ir_style(show, name):
    model = opscope.load(corpus(name))
    call = next(n for n in model.nodes.values() if len(n.bodies) == 1 and n.role(0) != "callee")
    page = show(opscope.draw(model, style="ir"), f"#select=op{call.id}")
    page.mouse.dblclick(*page.selection_centre())
    (function,) = call.bodies.values()
    assert page.title.startswith(model.graphs[function].name[:12])


def test_a_body_has_its_own_inputs_and_outputs_and_a_caller(hlo):
    hlo.outline_row("body").locator(".name").click()
    assert [hlo.section(side).count() for side in ("Inputs", "Outputs")] == [1, 1]
    hlo.section("Called by").locator("button").click()
    assert hlo.title.startswith("while")


def test_a_functions_parameter_leads_on_to_the_callers_operand(hlo):
    model = opscope.load(corpus("hlo/transformer.compiled.hlo.txt"))
    fusion = next(node for node in model.nodes.values() if node.name == "ynn_fusion.5")
    for key, operand in zip("12", fusion.operands, strict=True):
        producer = f"%{model.values[operand].producer}"
        hlo.jump("name:dot_general.35")
        hlo.press(key)
        assert hlo.title.startswith("param_")
        hlo.section("Passed in by").locator("button").first.click()
        assert hlo.title.endswith(producer)
        hlo.jump("name:dot_general.35")
        hlo.press(key, "1")
        assert hlo.title.endswith(producer)


def test_each_branch_is_passed_its_own_operand(show):
    graph, scalar = Builder(), TensorType("float32", ())
    branches = {name: graph.function(name) for name in ("yes", "no")}
    for name, branch in branches.items():
        branch.output(branch.op(name.title(), [branch.input(f"in_{name}", scalar)]))
    operands = [graph.input(name, scalar) for name in ("which", "first", "second")]
    graph.output(graph.op("Choose", operands, bodies=branches))
    page = show(opscope.draw(graph))
    for op, operand in (("Yes", "first"), ("No", "second")):
        page.jump(f"op:{op}")
        page.press("1", "1")
        assert page.title == operand


def test_a_groups_op_types_find_just_its_ops(kokoro):
    kokoro.outline_row("bert").locator("~ li", has_text="encoder").locator(".name").first.click()
    row = kokoro.section("Op types").filter(has_text="Add")
    assert row.inner_text().split() == ["133", "Add"]
    row.locator("button").click()
    assert kokoro.text("#hits .status").startswith("133 ops in encoder")
    assert "in=box" in kokoro.fragment
    kokoro.tab.reload()
    kokoro.all("#hits .status").filter(has_text="133 ops").locator("button").click()
    assert kokoro.text("#hits .status") == "441 ops"


def test_the_rows_of_hits_differ_where_they_can_be_seen(kokoro):
    kokoro.search("op:Softmax")
    names = kokoro.all("#hits .row > span")
    assert len(set(names.all_inner_texts())) == 12
    assert names.evaluate_all("(all) => all.every((name) => name.scrollWidth <= name.clientWidth)")


def test_what_is_printed_can_be_found(llama):
    for query in ("LlamaRMSNorm", "%3347", "1×4×16×16", "shape:[1,4,16,16]", "float32 512×64"):
        llama.search(query)
        assert llama.all("#hits .row").count() > 0, query


def test_no_hits_get_a_hint(bert):
    hints = {
        "op:Sofmax": "Did you mean Softmax?",
        "Softmax layer.99": "Nothing matches layer.99",
        "op:Softmax op:Gelu": "no op matches them all",
        "type:Conv": "'type' is no field",
    }
    for query, hint in hints.items():
        bert.search(query)
        assert hint in bert.text("#hits")


def test_after_enter_in_the_search_letters_are_keys(bert):
    bert.search("op:Softmax")
    bert.press("Enter", "Enter", "u")
    assert bert.tab.input_value("#query") == "op:Softmax"
    assert bert.text("#hits .status") == "2 of 12 ops"
    assert bert.text("#trace").startswith("Upstream of Softmax")


@pytest.mark.parametrize("style", ["dag", "ir", "bipartite", "tensors"])
def test_cards_are_those_of_the_picture(show, style):
    path = DATA / "onnx/qdq_cnn.onnx"
    picture, page = Svg(path, style=style), show(opscope.draw(path, style=style)).at_the_top()
    cards = page.all(".surface g.op").all()
    assert cards
    for card in cards:
        texts = Svg.text_of(picture.boxes[card.get_attribute("data-id")])
        assert card.locator("text").all_text_contents() == texts


def test_the_side_panel_shows_details(show):
    graph = Importer()
    graph.input("x", opscope.TensorType("float32", (None,), details="at most 8"))
    graph.describe_value("x", details={"donated": True})
    graph.output(graph.op("Relu", ["x"]))
    graph.describe_op(details={"kernel": "fast"})
    graph.describe_graph(details={"mesh": (2, 4)})
    page = show(opscope.draw(graph))
    assert "mesh\n[2, 4]" in page.text("#details")
    page.jump("Relu")
    assert "kernel\nfast" in page.text("#details")
    assert "float32 ?, at most 8" in page.text("#details")
    page.all("#details .value button.link").first.click()
    assert "donated\ntrue" in page.text("#details")


def test_a_body_that_is_not_drawn_says_so_and_leads_to_its_ops(show):
    page = show(opscope.draw(corpus("mlir/mlp_grad.mlir")), "#select=op24")
    body = page.section("Bodies and functions")
    assert "not drawn, as the card says what it does" in body.inner_text()
    body.locator(".link").click()
    assert page.title.startswith("stablehlo.add")
    assert page.selected_ops() == ["stablehlo.reduce"]


def test_an_op_that_is_not_drawn_says_so(show):
    page = show(opscope.draw(DATA / "tensorflow/while_cond_saved_model"))
    page.jump("%4")
    assert "not drawn" in page.text("#hits")
    assert page.text("#notice") == "This Placeholder is not drawn"
    assert "outside serving_default left out" in page.text("#details")


def test_a_trace_stays_along_arrows_and_folded_ops(llama):
    llama.jump("%3344")
    llama.press("u")
    start = llama.text("#trace")
    for key in ["ArrowUp"] * 25 + ["1", "2"] * 6:
        llama.press(key)
        assert llama.text("#trace") == start


def test_a_trace_stays_at_an_op_that_is_folded_into_a_card_off_it(show):
    graph = Builder()
    shared = graph.op("Transpose", [graph.weight("w", type=TensorType("float32", (2, 2)))])
    for op in ("First", "Second"):
        graph.output(graph.op(op, [graph.input(op.lower()), shared]))
    page = show(opscope.draw(graph))
    page.jump("op:Second")
    page.press("u", "2")
    assert page.title.startswith("Transpose")
    assert page.text("#trace").startswith("Upstream of Second")


def test_a_sharded_value_is_found_and_has_its_shards_in_the_panel(show):
    model = opscope.load(DATA / "sharded/jax_accident.propagated.sdy.mlir.gz")
    page = show(opscope.draw(model))
    for query in "sharding:model", "sharding:split", "not:sharding:data":
        assert page.inside(_HITS, query) == [node.id for node in find(model, query)] != []
    page.search("op:tanh sharding:model")
    page.all("#hits .row").first.click()
    panel = page.all(".sharding").last
    assert "8/data × 32 × 256/model4×32×64 on a device" in panel.text_content()
    assert panel.locator("td").all_text_contents() == [*"01234567"]
