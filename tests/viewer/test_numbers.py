"""Heat and the ranges of values in the page."""

import pytest
from onnx import parser

import opscope
from tests.helpers.support import BERT, DATA, corpus, need


def rows(page):
    return page.all("#outline-rows li .name").all_text_contents()


def test_the_measure_switches_and_sorts_the_outline(show):
    page = show(opscope.draw(BERT, heat="flops"))
    assert "Share of FLOPs" in page.text("#heat") and page.all(".swatches span").count() == 7
    assert rows(page)[1].startswith("encoder")
    page.jump("op:Softmax")
    selected = page.text("#details h2")
    page.tab.locator("#heat").get_by_text("params", exact=True).click()
    page.tab.wait_for_function("location.hash.includes('heat=params')")
    assert "Share of parameters" in page.text("#heat") and page.text("#details h2") == selected
    page.tab.locator("#close-all").click()
    page.tab.locator("#heat").get_by_text("Sort").click()
    page.tab.locator("#outline-rows li:nth-child(2)", has_text="embeddings").wait_for()
    page.tab.reload()
    page.tab.locator("#heat", has_text="Share of parameters").wait_for()


def test_a_value_of_a_verified_model_has_its_range_and_histogram(show):
    need("onnxruntime")
    models = (DATA / f"numbers/{name}.onnx" for name in ("cnn", "cnn_bias"))
    page = show(opscope.verify(*models, inputs=DATA / "numbers/cnn.npz"))
    page.jump("op:Relu")
    assert "range 0 to " in page.text("#details") and "error " in page.text("#details")
    assert page.all("#details .histogram").last.locator("span").count() == 16


def test_a_saved_models_page_finds_what_its_picture_leaves_out(show):
    page = show(opscope.draw(DATA / "tensorflow/while_cond_saved_model"))
    page.jump("op:SaveV2")
    assert page.text("#details h2").startswith("SaveV2")


def test_a_trace_a_group_and_a_search_in_it_stay_when_the_measure_changes(show):
    page = show(opscope.draw(BERT, heat="flops"))
    page.outline_row("encoder").locator(".name").click()
    page.section("Op types").filter(has_text="MatMul").locator("button").click()
    page.press("n", "n", "u", "1")
    page.outline_row("encoder").locator(".name").click()
    parts = "#trace", "#hits .status", "#details h2"
    before = list(map(page.text, parts))
    page.press("m")
    assert list(map(page.text, parts)) == before


def test_an_op_has_its_cost_and_a_place_in_the_ranking(show):
    numbers = DATA / "numbers"
    timed = {
        "profile": numbers / "bert_honest.profile.json",
        "optimized": numbers / "bert_honest.onnx",
    }
    page = show(opscope.draw(numbers / "bert.onnx", **timed))
    page.jump("%89")
    assert page.section("Cost").first.inner_text().split("\n")[1].startswith("9 µs")
    assert "9 µs" in page.selected().first.text_content()
    assert page.outline_row("encoder").inner_text().endswith("732 µs")
    page.all(".ranking summary").click()
    page.all(".ranking button").first.click()
    assert page.title == "Add %26"
    assert b"Share of time: 5.09 ms in all" in page.save(0)[1]


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
def test_the_outline_says_what_is_only_a_lower_bound(show):
    dims = {"sequence_length": 50}
    page = show(opscope.draw(corpus("onnx/hf_kokoro_82m.onnx"), heat="flops", dims=dims))
    assert page.outline()[0][-1].startswith("≥ ")
    assert sum(row[-1].startswith("≥ ") for row in page.outline()) > 1


def test_a_verification_steps_through_its_culprits_on_both_sides(show):
    need("onnxruntime")
    page = show(opscope.verify(*(DATA / f"numbers/{it}.onnx" for it in ("bert", "bert_two"))))
    page.press("]")
    assert "why: epsilon went from 1e-12 to 0.1" in page.text("#changes [aria-current]")
    assert (page.selected_ops(0), page.selected_ops(1)) == (
        ["Add", "LayerNormalization"],
        ["SkipLayerNormalization"],
    )
    assert "own error 0.044" in page.selected(1).first.text_content()
    page.press("x")
    assert "own error 0.044" in page.section("Results").first.inner_text()
    page.all("#close-all").click()
    assert "culprits 1, 2" in page.all(".surface").nth(1).text_content()
    assert "culprit 1 ·" not in page.all(".surface").nth(1).text_content()


def test_the_ops_that_make_nan_are_a_list_too(show):
    need("onnxruntime")
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[8] x) => (float[8] y) {'
    model = parser.parse_model(text + "a = Abs(x) n = Neg(a) y = Log(n) }")
    page = show(opscope.verify(model))
    assert page.text("#changes h2") == "1 op makes NaN or infinity"
    assert page.selected_ops() == ["Log"]


def test_a_closed_attention_names_its_ports_in_order(show):
    page = show(opscope.draw(corpus("manifest.json").parents[1] / "real/smollm2_fp32.onnx.gz"))
    page.jump("op:MatMul layers.0 o_proj")
    card = page.all(".surface g[data-box]").filter(has_text="key-value heads").last
    assert "qkvmaskpast kpast v" in card.text_content()
