"""Heat and the ranges of values in the page."""

import opscope
from tests.helpers.support import BERT, DATA, need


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
