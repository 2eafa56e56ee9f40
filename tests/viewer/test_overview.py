"""The page as a map: landmarks at every zoom, the outline and its buttons, and the minimap."""

import re

import pytest
from pytest import approx

import opscope
from opscope import Builder
from tests.helpers.support import BERT, DATA, READ_FORMATS, chain, corpus, corpus_files
from tests.viewer.driver import Page

_MAIN_STAGES = """(() => {
    const { nameOf, subgroupsOf } = modules["data/groups.js"];
    const { canvas } = pane.graph.scene;
    return subgroupsOf(canvas).filter(({ ops }) => ops >= canvas.ops / 10).map(nameOf);
})()"""
_COUNTS = """(() => {
    const { figuresOf } = modules["panels/figures.js"];
    const { graph } = pane;
    const textsOf = (group) => figuresOf(graph).map(({ text, of }) => text(of(graph, group)));
    const groups = graph.scene.boxes.filter(({ level }) => level);
    return groups.map((group) => [group.level.summary, textsOf(group)]);
})()"""
_SUMMARY = r"[\d,]+ ops?( · \S+ params)?"


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize("name", [n for n in corpus_files(*READ_FORMATS) if "passes/" not in n])
def test_the_first_screen_is_the_whole_model_with_its_stages_named(show, name):
    page = show(opscope.draw(corpus(name)))
    texts = page.readable()
    assert len(texts) >= 3
    for stage in page.inside(_MAIN_STAGES):
        assert any(stage.split("…")[0][:16] in text for text in texts), stage
    assert page.inside("pane.isFitted")


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("onnx/hf_piper_ljspeech.onnx", "enc_p dp flow dec"),
        ("onnx/hf_kokoro_82m.onnx", "encoder bert text_encoder decoder generator"),
        ("onnx/resnet50.onnx", "embedder stages.0 stages.1 stages.2 stages.3"),
        ("hlo/transformer.compiled.hlo.txt", "while attention mlp head"),
    ],
)
def test_fit_names_what_the_author_would(show, name, stages):
    page = show(opscope.draw(corpus(name)))
    for keys in (["0", "f"], ["r"]):
        page.press(*keys)
        assert set(stages.split()) <= set(page.readable())


def test_every_zoom_and_every_screenful_has_a_landmark(hlo):
    hlo.press("-", "-")
    for _ in range(12):
        assert hlo.readable()
        hlo.press("+")
    hlo.press("Home")
    for _ in range(10):
        assert hlo.readable()
        hlo.press("PageDown")


def test_a_long_graph_without_groups_has_landmarks(show):
    graph = Builder()
    graph.output(chain(graph, graph.input("x"), *(f"Op{n}" for n in range(400))))
    assert len(show(opscope.draw(graph, depth="all")).readable()) >= 10


def test_empty_space_points_to_the_nearest_card(bert):
    bert.press(*["Shift+ArrowLeft"] * 14)
    sign = bert.all(".landmark").filter(has_text="→ ")
    bert.click(sign)
    assert bert.is_in_view(bert.selected())


def test_closer_in_the_parts_are_named_and_a_name_leads_there(kokoro):
    assert "embeddings" not in kokoro.readable()
    kokoro.click(kokoro.landmark("bert"))
    assert kokoro.title == "bert"
    assert any("embeddings" in text for text in kokoro.readable())


def test_a_trace_shows_from_afar_and_says_where_it_starts(kokoro):
    plain = kokoro.all(".minimap canvas").screenshot()
    kokoro.jump("op:Softmax")
    kokoro.search("")
    kokoro.tab.locator("#query").blur()
    kokoro.press("d", "f")
    assert "downstream of Softmax" in kokoro.readable()
    assert kokoro.all(".surface path.edge[stroke-width]").count() > 50
    assert kokoro.all(".minimap canvas").screenshot() != plain
    kokoro.follow("Softmax", within="#trace")
    assert kokoro.camera[2] > 1
    assert kokoro.is_in_view(kokoro.selected())


def test_the_minimap_has_the_main_names_and_the_hits(bert):
    assert {"embeddings", "encoder"} <= set(bert.all(".minimap span").all_inner_texts())
    plain = bert.all(".minimap canvas").screenshot()
    bert.search("op:Gelu")
    assert bert.all(".minimap canvas").screenshot() != plain


@pytest.mark.parametrize(
    "name", ["onnx/hf_piper_ljspeech.onnx", "hlo/transformer.compiled.hlo.txt"]
)
def test_the_outline_counts_as_the_cards_do(show, name):
    page = show(opscope.draw(corpus(name)))
    pairs = [pair for pair in page.inside(_COUNTS) if re.fullmatch(_SUMMARY, pair[0])]
    assert len(pairs) > 20
    for summary, (ops, parameters) in pairs:
        assert summary.split()[::3] == [*filter(None, (ops, parameters))]


def test_the_outline_is_in_step_with_the_canvas(bert):
    assert bert.outline()[:2] == [["bert.onnx.gz", "373", "109M"], ["embeddings", "6", "23.8M"]]
    bert.outline_row("embeddings").locator(".twisty").click()
    assert bert.selected().get_attribute("data-open") == "false"
    bert.press("Enter")
    assert bert.outline_row("embeddings").locator("[aria-expanded=true]").count() == 1

    bert.jump("op:Gelu scope:layer.9")
    assert bert.text("#outline [aria-current] .name").startswith("intermediate")
    assert bert.outline_row("layer.9").locator(".tally").inner_text() == "1"
    bert.press("End")
    assert bert.text("#outline [aria-current] .name").split()[0] == bert.crumbs()[-1]


def test_the_buttons_for_depth(show, bert_html):
    page = show(bert_html)

    def after(button):
        page.tab.click(button)
        assert page.inside("pane.isFitted")
        return page.text("#depth"), [row[0] for row in page.outline()[1:]]

    assert after("#close-all") == ("0", ["embeddings", "encoder", "pooler"])
    assert after("#deeper") == (
        "1",
        ["embeddings", "encoder", "layer.0", "layer.1…11 ×11", "pooler"],
    )
    assert after("#shallower")[0] == "0"
    after("#open-all")
    assert page.all(".surface [data-open=false]").count() == 0


def test_the_direction_turns_about_the_selection_and_is_in_the_link(show, bert, bert_html):
    bert.jump("op:Gelu")
    before = bert.selected().bounding_box()
    bert.tab.click("#direction")
    assert bert.selected().bounding_box() == approx(before, abs=2)
    gelu = bert.selection_centre()
    bert.press("1")
    assert bert.selection_centre()[0] < gelu[0]
    other = show(bert_html, bert.fragment)
    assert other.selection_centre() == approx(bert.selection_centre(), abs=2)


@pytest.mark.parametrize("style", ["model", "ir"])
def test_a_turned_page_is_the_one_written_for_that_direction(show, style):
    path = DATA / "onnx/control_flow_nested.onnx"
    turned, written = (
        show(opscope.draw(path, style=style, direction=way)) for way in ("down", "right")
    )
    turned.press("r")
    assert turned.all(".surface").inner_html() == written.all(".surface").inner_html()


def is_dark(page):
    return "color-scheme: dark" in page.all("html").get_attribute("style")


def test_the_theme_is_remembered(bert):
    bert.tab.click("#theme")
    bert.tab.reload()
    assert is_dark(Page(bert.tab))


@pytest.mark.parametrize(("flags", "dark"), [([], True), (["--theme", "light"], False)])
def test_a_chosen_theme_holds_on_a_dark_system(show, cli, tmp_path, flags, dark):
    cli("draw", BERT, "-o", "page.html", *flags)
    assert is_dark(show((tmp_path / "page.html").read_text(), color_scheme="dark")) == dark


def test_a_mark_is_where_the_page_starts(show):
    page = show(opscope.draw(BERT, mark="op:Tanh"))
    assert page.is_in_view(page.card("Tanh", "g.op"))


def test_a_saved_page_keeps_its_theme(show, bert):
    bert.press("t")
    copy = show(bert.save(4)[1].decode())
    assert is_dark(copy)
    copy.press("t")
    assert not is_dark(copy)
