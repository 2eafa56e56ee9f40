"""Links, saved pictures, and what a shared page must not hold or do."""

import io
import re
from xml.etree import ElementTree

import pytest
from pytest import approx

import opscope
from opscope import Builder, TensorType
from tests.helpers.payload import payload_text
from tests.helpers.support import BERT, DATA, SVG, Svg, need
from tests.viewer.driver import Page


def test_a_link_opens_the_same_place_in_another_window(show, llama_html):
    page = show(llama_html, permissions=["clipboard-read", "clipboard-write"])
    page.jump("softmax layers.17")
    page.press("u", "1", "+", "l")
    page.tab.wait_for_selector("#notice div")
    link = page.tab.evaluate("navigator.clipboard.readText()")
    assert link == f"page0.html{page.fragment}"

    other = show(llama_html, page.fragment)
    assert other.selected_ops() == ["Add"]
    assert other.selection_centre() == approx(page.selection_centre(), abs=2)
    assert other.crumbs() == page.crumbs()
    assert other.text("[aria-pressed=true]") == "↑ Upstream"
    assert other.tab.input_value("#query") == "softmax layers.17"


def test_back_and_forward(bert):
    start = bert.camera
    bert.jump("op:Softmax scope:layer.9")
    bert.press("1")
    bert.tab.go_back()
    bert.tab.wait_for_selector("[data-selected][data-op=Softmax]")
    bert.tab.go_back()
    bert.tab.wait_for_selector("[data-selected]", state="detached")
    assert bert.camera == approx(start, abs=1)
    bert.tab.go_forward()
    bert.tab.wait_for_selector("[data-selected][data-op=Softmax]")
    assert "layer.9" in bert.crumbs()


def test_an_id_from_the_command_line_is_enough_for_a_link(show, bert_html):
    tanh = next(node for node in opscope.load(BERT).nodes.values() if node.op == "Tanh")
    page = show(bert_html, f"#select=op{tanh.id}")
    assert page.selected_ops() == ["Tanh"]
    assert page.is_in_view(page.selected())


def test_a_damaged_link_opens_the_start(show, bert_html):
    page = show(bert_html, "#select=op99999.box-1&open=x-y.9999999&at=NaN_1_-3&upstream=&q=%")
    assert page.all(".surface g[data-box]").count() > 0


def test_saving_pictures_and_the_page(show, bert):
    bert.jump("op:Softmax scope:layer.4")
    name, content = bert.save(0)
    in_view = ElementTree.fromstring(content)
    assert name == "bert.svg"
    assert "Softmax" in Svg.text_of(in_view)
    assert "input_ids" not in Svg.text_of(in_view)
    assert "input_ids" in Svg.text_of(ElementTree.fromstring(bert.save(2)[1]))
    assert not [g for g in in_view.iter(f"{SVG}g") if g.get("class") == "button"]

    image = need("PIL.Image").open(io.BytesIO(bert.save(1)[1]))
    assert image.size == (int(in_view.get("width")), int(in_view.get("height")))
    assert len(image.getcolors(1 << 20)) > 100

    saved = show(bert.save(4)[1].decode())
    assert (saved.selected_ops(), saved.crumbs()) == (["Softmax"], bert.crumbs())


def test_back_leaves_a_page_that_was_reached_by_a_short_link(show, bert_html):
    page = show(bert_html, "#select=op145")
    assert page.selected().count() == 1
    page.tab.go_back()
    assert page.tab.url == "about:blank"
    page.tab.go_forward()
    page.tab.wait_for_selector("[data-selected][data-id='145']")


def test_a_link_and_a_reload_keep_the_hit(show, bert, bert_html):
    bert.search("op:Softmax")
    bert.press(*["Enter"] * 5)
    other = show(bert_html, bert.fragment)
    bert.tab.reload()
    for page in (other, Page(bert.tab)):
        assert page.text("#hits .status") == "5 of 12 ops"
        page.press("n")
        assert "layer.5" in page.crumbs()


def test_back_returns_to_the_query_before(bert):
    bert.search("op:Softmax")
    bert.press("Enter", "Enter", "/")
    bert.tab.keyboard.type("op:Gelu")
    assert "Gelu" in bert.fragment
    bert.press("Enter")
    bert.tab.go_back()
    bert.tab.wait_for_selector("[data-selected][data-op=Softmax]")
    assert bert.tab.input_value("#query") == "op:Softmax"
    assert bert.text("#hits .status") == "2 of 12 ops"


def test_a_desktops_link_on_a_phone(show, bert, bert_html):
    bert.jump("op:Softmax scope:layer.4")
    bert.press(*["Shift+ArrowLeft", "Shift+ArrowUp"] * 4)
    assert bert.is_in_view(bert.selected())
    phone = show(bert_html, bert.fragment, viewport={"width": 390, "height": 700})
    assert phone.is_in_view(phone.selected())


def test_a_png_of_the_view_is_the_size_of_the_screen(kokoro):
    kokoro.press("o", "f")
    stage = kokoro.all(".stage").bounding_box()
    image = need("PIL.Image").open(io.BytesIO(kokoro.save(1)[1]))
    caption = 22
    assert image.size == approx((stage["width"], stage["height"] + caption), abs=1)
    assert "decoder" in Svg.text_of(ElementTree.fromstring(kokoro.save(0)[1]))


def test_a_title_is_on_the_page_and_in_what_is_saved(show):
    page = show(opscope.draw(DATA / "onnx/legacy_cnn.onnx", title="LeNet v1.2"))
    assert page.text("h1") == "LeNet v1.2"
    for choice in (0, 2):
        name, content = page.save(choice)
        assert name == "LeNet_v1.2.svg"
        assert "LeNet v1.2" in Svg.text_of(ElementTree.fromstring(content))


def test_a_copy_saved_from_a_host_with_a_policy_opens(show, browser, bert_html):
    headers = {"Content-Security-Policy": "frame-ancestors 'self'", "Content-Type": "text/html"}
    with browser.new_context() as context:
        context.route("**/*", lambda route: route.fulfill(body=bert_html, headers=headers))
        tab = context.new_page()
        tab.goto("http://localhost/bert.html")
        assert tab.get_attribute("style", "nonce") == ""
        copy = Page(tab).save(4)[1].decode()
    assert "encoder" in show(copy).readable()


HOSTILE = [
    "</script><script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "' onmouseover='alert(1)",
    "</title><!--$nonce ${data}",
    "<svg onload=alert(1)>&amp;",
]


def test_a_models_text_stays_text(show):
    graph = Builder(HOSTILE[3])
    value = graph.input(HOSTILE[0], TensorType(HOSTILE[1], (HOSTILE[2],)))
    for text in HOSTILE:
        for twice in "ab":
            facts = {"name": text, "source": text, "scope": ((text, text),), "roles": [text]}
            value = graph.op(text, [value], text + twice, attributes={text: text}, **facts)
    graph.output(value)
    page = show(opscope.draw(graph.build(metadata={HOSTILE[1]: HOSTILE[0]}), detail="full"))
    assert page.tab.title() == HOSTILE[3]
    page.jump("/./")
    for text in HOSTILE:
        assert page.title.startswith(text)
        page.selected().hover()
        page.press("n", "n")
    assert page.all("img, [onerror], [onload], [onmouseover]").count() == 0
    assert page.all("script").count() == 2
    saved = ElementTree.fromstring(page.save(2)[1])
    assert set(HOSTILE) <= set(Svg.text_of(saved))
    assert show(page.save(4)[1].decode()).tab.title() == HOSTILE[3]


def test_the_policy_is_strict(bert_html):
    policy = re.search(r'Content-Security-Policy" content="([^"]*)', bert_html)[1]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy
    assert "require-trusted-types-for 'script'" in policy


@pytest.mark.parametrize(
    "home",
    ["/home/alice", "/Users/alice", "C:\\Users\\alice smith", "/root", "/nfs/people/alice"],
)
def test_no_home_directories(home, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", "/nfs/people/alice")
    path = f"{home}/net.py"
    graph = Builder(path)
    facts = {"source": f"{path}:7", "attributes": {"library": path}, "name": path}
    graph.output(graph.op("Custom", [graph.input("x")], **facts))
    model = graph.build(metadata={"from": path})
    for result in (opscope.draw(model, detail="full"), opscope.diff(Builder(), model)):
        html = result.text("html")
        for text in (payload_text(html), html, *map(result.text, ("svg", "dot", "mmd"))):
            assert "alice" not in text
            assert "/root/" not in text
        assert "~/net.py:7" in payload_text(html)


def test_names_that_only_look_like_home_directories_are_kept():
    graph = Builder()
    graph.output(graph.op("Conv", [graph.input("x")], "/net/home/a/b", name="/root/blocks.0/Conv"))
    assert '"/root/blocks.0/Conv"' in payload_text(opscope.draw(graph).text("html"))
    assert '"/net/home/a/b"' in payload_text(opscope.draw(graph).text("html"))


@pytest.mark.parametrize("command", [["draw", "a.json"], ["diff", "b.json", "a.json"]])
def test_no_source(cli, tmp_path, command):
    graph = Builder()
    opscope.draw(graph, tmp_path / "b.json")
    graph.output(graph.op("Relu", [graph.input("x")], source="secret.py:7"))
    opscope.draw(graph, tmp_path / "a.json")
    for flags in ([], ["--no-source"]):
        cli(*command, *flags, "-o", "a.html", "-o", "a.svg")
        texts = payload_text((tmp_path / "a.html").read_text()), (tmp_path / "a.svg").read_text()
        assert ["secret" in text for text in texts] == [not flags] * 2


def test_the_same_input_gives_the_same_page(bert_html):
    assert opscope.draw(BERT).text("html") == bert_html


@pytest.mark.parametrize(
    ("fragment", "missing"),
    [("#select=op99999", "op99999"), ("#upstream=value99999", "value99999"), ("#step=3", "step 3")],
)
def test_a_link_to_what_the_page_lacks_gets_a_word(show, bert_html, fragment, missing):
    assert show(bert_html, fragment).text("#notice") == f"This page has no {missing}"
