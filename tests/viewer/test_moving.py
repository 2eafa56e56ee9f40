"""Panning, zooming, and opening and closing groups."""

import pytest
from pytest import approx

import opscope
from tests.helpers.support import BERT, DATA, corpus, need
from tests.viewer.driver import centre


@pytest.mark.parametrize("name", ["resnet50.onnx", "bert_base.onnx", "hf_kokoro_82m.onnx"])
def test_the_top_has_real_ops_at_reading_size(show, name):
    (path,) = corpus("onnx").glob(f"{name}*")
    page = show(opscope.draw(path)).at_the_top()
    ops = [op for op in page.all(".surface g.op").all() if page.is_in_view(op)]
    assert len(ops) >= 3
    assert ops[0].locator("text").first.bounding_box()["height"] >= 12


def test_mouse_and_trackpad(bert):
    x, y, scale = bert.camera
    bert.mouse.move(100, 500)
    bert.mouse.down()
    bert.mouse.move(140, 300, steps=4)
    bert.mouse.up()
    assert bert.camera == approx([x - 40 / scale, y + 200 / scale, scale])
    assert bert.selected().count() == 0

    bert.mouse.wheel(40, -200)
    card = bert.card("Gather")
    assert bert.camera == approx([x, y, scale])

    before = centre(card)
    bert.mouse.move(*before)
    bert.tab.keyboard.down("Control")
    bert.mouse.wheel(0, -20)
    assert centre(bert.card("Gather")) == approx(before, abs=1)
    assert bert.camera[2] > scale


def test_touch(show, bert_html):
    page = show(bert_html, has_touch=True).at_the_top()
    device = page.tab.context.new_cdp_session(page.tab)

    def touch(*frames):
        kinds = ["touchStart", *["touchMove"] * (len(frames) - 1), "touchEnd"]
        for kind, points in zip(kinds, [*frames, []], strict=True):
            points = [{"x": x, "y": y} for x, y in points]
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            page.all("body")

    page.tab.touchscreen.tap(*centre(page.card("Gather", "g.op")))
    assert page.selected_ops() == ["Gather"]
    x, y = centre(page.card("Add", "g.op"))
    touch([(x, y)], [(x + 6, y)], [(x + 6, y + 6)])
    assert page.selected_ops() == ["Add"]
    _, y, scale = page.camera
    touch([(100, 500)], [(100, 450)], [(100, 400)])
    assert page.camera[1] == approx(y + 100 / scale)
    touch([(400, 400), (500, 400)], [(375, 400), (525, 400)], [(350, 400), (550, 400)])
    assert page.camera[2] == approx(2 * scale)


def test_keys_pan_zoom_and_fit(bert):
    _, y, scale = bert.camera
    bert.press("ArrowDown", "Shift+ArrowDown", "PageDown")
    assert bert.camera[1] > y + 500
    bert.press("+")
    assert bert.camera[2] > scale
    bert.press("End")
    assert bert.is_in_view(bert.all(".surface g.value").last)
    bert.press("f")
    assert all(map(bert.is_in_view, bert.all(".surface g.value").all()))
    assert bert.camera[2] < 0.6
    bert.press("0")
    assert bert.camera[2] > 1


def test_minimap_and_breadcrumbs(llama):
    window = llama.all(".minimap .window")
    top = window.bounding_box()["y"]
    box = llama.all(".minimap canvas").bounding_box()
    llama.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.45)
    assert llama.crumbs() == ["llama32_unoptimized.onnx.gz", "model", "layers.0", "self_attn"]
    assert window.bounding_box()["y"] > top + 50
    llama.follow("layers.0", within=".crumbs")
    assert llama.title == "layers.0 · LlamaDecoderLayer"


def test_a_repeat_opens_and_closes_under_the_pointer(bert):
    bert.press("End")
    stack = bert.card("×11")
    corner = stack.bounding_box()
    bert.mouse.click(corner["x"], corner["y"])
    opened = bert.card("×11", "[data-open=true]").bounding_box()
    assert (opened["x"], opened["y"]) == approx((corner["x"], corner["y"]), abs=1)

    layer = bert.card("layer.2 ", "[data-open=false]")
    pointer, before = centre(layer), layer.bounding_box()
    bert.mouse.dblclick(*pointer)
    after = bert.card("layer.2 ", "[data-open=true]").bounding_box()
    assert (after["x"], after["y"]) == approx((before["x"], before["y"]), abs=1)
    assert after["height"] > 3 * before["height"]

    # Closed from far inside, the card comes to the pointer.
    pointer = after["x"] + 4, after["y"] + 2.5 * before["height"]
    bert.mouse.dblclick(*pointer)
    closed = bert.card("layer.2 ", "[data-open=false]").bounding_box()
    assert 0 <= pointer[0] - closed["x"] <= closed["width"]
    assert 0 <= pointer[1] - closed["y"] <= closed["height"]


def test_only_what_is_in_view_is_painted(llama):
    llama.press("o")
    assert llama.inside("pane.arrangement.within(pane.arrangement.bounds).boxes.length") > 2000
    assert 0 < llama.all(".surface g[data-box]").count() < 120


def test_the_keyboard_alone_walks_the_graph(show):
    page = show(opscope.draw(BERT, depth=1))
    page.press("Enter")
    assert page.selected().count() == 1
    page.jump("op:Softmax scope:layer.3")
    page.press("ArrowUp")
    assert page.selected_ops() == ["Add"]
    page.press("1")
    assert page.selected_ops() == ["Mul"]
    page.press("Backspace")
    assert page.selected().get_attribute("data-open") == "false"
    page.press("Enter")
    assert page.selected().get_attribute("data-open") == "true"
    page.press("i", "Tab", "Enter")
    assert page.text("[aria-pressed=true]") == "↑ Upstream"
    page.press("c", "Escape", "Escape", "c")
    assert page.all(".surface [data-open=true]").count() == 0


@pytest.mark.parametrize("how", ["double-click", "button", "outline"])
def test_the_ops_of_an_opened_group_are_in_view(show, llama_html, how):
    page = show(llama_html, viewport={"width": 1100, "height": 700})
    page.outline_row("layers.1…31 ×31").locator(".twisty").click()
    page.all("#outline-rows").evaluate("(rows) => rows.scrollTo(0, 300)")
    page.outline_row("layers.17").locator(".name").click()
    for name in ("layers.17", "self_attn"):
        card = page.card(name, "[data-open=false]")
        if how == "outline":
            page.outline_row("layers.17").locator(
                "+ li" if name == "self_attn" else ":scope"
            ).locator(".twisty").click()
        elif how == "button":
            page.mouse.click(card.bounding_box()["x"], card.bounding_box()["y"])
        else:
            page.mouse.dblclick(*centre(card))
    assert page.title.startswith("self_attn")
    for name in ("q_proj", "k_proj", "v_proj", "heads = 4"):
        assert page.is_in_view(page.card(name))


def test_a_double_click_on_a_button_is_one_action(bert):
    bert.press("End")
    corner = bert.card("×11").bounding_box()
    bert.mouse.dblclick(corner["x"], corner["y"])
    assert bert.selected().get_attribute("data-open") == "true"


def test_scrolling_keys_belong_to_the_panel_that_has_the_focus(show, bert_html):
    page = show(bert_html, viewport={"width": 1400, "height": 560}).at_the_top()
    camera = page.camera
    page.press("i", "PageDown", "ArrowDown", "End")
    expect = need("playwright.sync_api").expect
    expect(page.all("#details")).not_to_have_js_property("scrollTop", 0)
    assert page.camera == camera
    page.press("Escape", "PageDown")
    assert page.camera != camera


@pytest.mark.parametrize("keys", [["0"], ["+"] * 8])
def test_zooming_in_from_afar_keeps_the_selection(bert, keys):
    bert.jump("op:Tanh")
    bert.press("f", *keys)
    assert bert.is_in_view(bert.selected())


def test_enter_does_not_press_a_clicked_button_again(bert):
    bert.press("End")
    bert.click(bert.card("×11"))
    bert.follow("Fit", within=".tools")
    bert.press("Enter")
    assert bert.selected().get_attribute("data-open") == "true"


@pytest.mark.parametrize("size", [(568, 320), (640, 360), (844, 390), (360, 640)])
def test_a_phone_has_room_for_the_graph_and_the_panels(show, bert_html, size):
    viewport = dict(zip(("width", "height"), size, strict=True))
    page = show(bert_html, viewport=viewport, has_touch=True, is_mobile=True)
    assert {"embeddings", "encoder"} <= set(page.readable())
    page.jump("op:Softmax")
    for part in (".stage", "#hits", "#details"):
        box = page.all(part).bounding_box()
        assert min(box["height"], box["width"] / 2) >= 110
    assert page.is_in_view(page.selected())
    page.section("Results").locator(".link").last.tap()
    assert page.selected_ops() == ["MatMul"]


def test_help_lists_the_keys(bert):
    bert.press("?")
    assert "Trace upstream or downstream" in bert.text("dialog[open]")
    bert.press("Escape")
    assert bert.all("dialog[open]").count() == 0


def test_light_and_dark_follow_the_system(show, bert_html):
    page = show(bert_html, color_scheme="dark").at_the_top()

    def inks():
        text = page.all(".surface g.op text").first
        colour = text.evaluate("(text) => getComputedStyle(text.lastElementChild ?? text).fill")
        return colour, page.all("body").evaluate("(body) => getComputedStyle(body).backgroundColor")

    dark = inks()
    page.tab.emulate_media(color_scheme="light")
    page.tab.wait_for_selector("html[style*='color-scheme: light']")
    light = inks()
    assert (dark[1], light[1]) == ("rgb(20, 23, 28)", "rgb(255, 255, 255)")
    assert dark[0] != light[0]


def test_a_branch_opens_in_place(show):
    page = show(opscope.draw(DATA / "onnx/control_flow_nested.onnx", depth=0))
    before = page.all(".surface g.op").count()
    page.mouse.dblclick(*centre(page.card("", "g.op[data-open=false]")))
    assert page.all(".surface [data-open=true]").count() >= 1
    assert page.all(".surface g[data-box]").count() > before


def test_a_graph_without_ops(show):
    page = show(opscope.draw(opscope.Builder("nothing")))
    page.press("f", "Enter", "ArrowDown", "o", "u", "Backspace", "End")
    assert page.title == "nothing"


_TO_THE_MIDDLE = """pane.move(() => {
    const { x, y } = pane.arrangement.rectOf(viewer.selection.box);
    pane.camera.pin([x, y]);
})"""


@pytest.mark.parametrize(("name", "how"), [("embeddings", "double-click"), ("N.0", "button")])
def test_a_group_in_mid_screen_opens_under_the_pointer(kokoro, name, how):
    kokoro.outline_row(name).locator(".name").click()
    kokoro.inside(_TO_THE_MIDDLE)
    card = kokoro.selected().locator("> :first-child")
    before = card.bounding_box()
    if how == "button":
        kokoro.mouse.click(before["x"], before["y"])
    else:
        kokoro.mouse.dblclick(*centre(card))
    assert kokoro.selected().get_attribute("data-open") == "true"
    after = card.bounding_box()
    assert (after["x"], after["y"]) == approx((before["x"], before["y"]), abs=1)


def test_on_a_phone_the_panel_scrolls_to_what_was_asked_for(show, bert_html):
    page = show(bert_html, viewport={"width": 390, "height": 844}, has_touch=True, is_mobile=True)

    def scroll_down():
        page.all("aside").evaluate("(panel) => panel.scrollTo(0, panel.scrollHeight)")

    def is_in_sight(selector):
        header, box = page.all("header").bounding_box(), page.all(selector).first.bounding_box()
        return header["y"] + header["height"] - 4 <= box["y"] <= 845 - box["height"]

    scroll_down()
    page.search("op:Softmax")
    assert is_in_sight("#hits .row")
    page.all("#hits .row").nth(2).tap()
    assert is_in_sight("#details h2")
    scroll_down()
    page.section("Results").locator(".link").last.tap()
    assert is_in_sight("#details h2")
