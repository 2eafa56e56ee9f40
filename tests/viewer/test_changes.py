"""The pages of a diff and of a series of passes."""

import pytest
from pytest import approx

import opscope
from opscope import Builder
from tests.helpers.support import chain, corpus


@pytest.fixture
def fused(show):
    names = "00_exported", "03_extended"
    return show(opscope.diff(*(corpus(f"passes/ort-bert/{name}.onnx") for name in names)))


def test_choosing_a_rewrite_shows_it_on_both_sides(fused):
    fused.follow("→ BiasGelu", within="#changes")
    assert fused.selected_ops(0) == ["Add", "Div", "Erf", "Add", "Mul", "Mul"]
    assert fused.selected_ops(1) == ["BiasGelu"]
    for side, kind in enumerate(("removed", "added")):
        assert fused.is_in_view(fused.selected(side).first, side)
        assert "layer.0" in fused.crumbs(side)
        assert fused.all(".surface").nth(side).locator(f"rect.{kind}").count() > 0
    fused.press("]")
    assert "2 of 2" in fused.text("#changes")
    assert ["layer.1" in fused.crumbs(side) for side in (0, 1)] == [True, True]


def test_selecting_an_op_selects_its_counterpart(fused):
    fused.jump("op:Softmax scope:layer.1")
    assert fused.selected_ops(0) == fused.selected_ops(1) == ["Softmax"]
    assert fused.selection_centre(1)[1] == approx(fused.selection_centre(0)[1], abs=1)
    fused.press("x", "1")
    assert fused.selected_ops(0) == fused.selected_ops(1) == ["Add"]
    assert "select=new." in fused.fragment


def test_the_counterpart_of_an_op_near_the_top_is_as_high(fused):
    fused.jump("op:Softmax scope:layer.1")
    fused.mouse.move(100, 400)
    fused.mouse.wheel(0, fused.selection_centre(0)[1] - 50)
    fused.all("body")
    fused.mouse.click(*fused.selection_centre(0))
    assert [fused.selection_centre(side)[1] for side in (0, 1)] == approx([50, 50], abs=2)


def layers(odd):
    graph = Builder()
    value = graph.input("x")
    for name in ("stem", "middle", "head"):
        value = chain(graph, value, name, odd if name == "middle" else "Relu", scope=name)
    graph.output(value)
    return graph.build()


def test_unchanged_groups_stay_closed(show):
    page = show(opscope.diff(layers("Relu"), layers("Gelu")))
    for side in page.all(".surface").all():
        states = side.locator("g.group").evaluate_all(
            "(all) => all.map((g) => [g.querySelector('text').textContent, g.dataset.open])"
        )
        assert dict(states) == {"stem": "false", "middle": "true", "head": "false"}


def test_a_diff_of_equal_graphs(show):
    assert "the same: 6 ops" in show(opscope.diff(layers("Relu"), layers("Relu"))).text("#changes")


@pytest.fixture
def paddle(show):
    return show(opscope.passes(corpus("passes/paddle-conv")))


def test_the_timeline_steps_by_keys_and_shows_each_steps_rewrites(paddle):
    assert "fc_fuse_pass\n15 ops (\N{MINUS SIGN}3)" in paddle.text("#timeline")
    paddle.press(".", ".")
    assert "fc_fuse_pass" in paddle.text("#timeline [aria-current]")
    assert "mul, elementwise_add, relu → fc" in paddle.text("#changes")
    paddle.press("]")
    assert paddle.selected_ops() == ["fc"]
    paddle.press("<")
    assert "This pass changed nothing" in paddle.text("#changes")
    assert paddle.all("#timeline [aria-current]").is_visible()


def test_the_selection_is_followed_and_holds_still(paddle):
    paddle.jump("op:matmul_v2")
    place = paddle.selection_centre()
    for key, op in zip("...,,,", ["mul", "fc", "fc", "fc", "mul", "matmul_v2"], strict=True):
        paddle.press(key)
        assert paddle.title.startswith(op)
        assert paddle.selection_centre() == approx(place, abs=1)


def test_an_ops_history_leads_to_its_ancestors(show):
    page = show(opscope.passes(corpus("passes/paddle-conv"), blame="op:fc"))
    assert "fc_fuse_pass\nmade fc from mul, elementwise_add, relu" in page.text("#details")
    assert "made mul from matmul_v2" in page.text("#details")
    page.follow("gpu_cpu_map")
    assert "step=3" in page.fragment
    page.all("#details .event button:text-is('matmul_v2')").first.click()
    assert page.title.startswith("matmul_v2")


def test_a_link_keeps_the_step(show):
    html = opscope.passes(corpus("passes/xla-attend")).text("html")
    page = show(html)
    page.jump("op:exponential")
    for _ in range(page.all("#timeline > .row").count()):
        page.press(".")
        assert page.is_in_view(page.selected().first)
    other = show(html, page.fragment)
    assert other.text("#details") == page.text("#details")
    assert other.text("#changes h2") == page.text("#changes h2")


@pytest.mark.parametrize(
    ("name", "step", "note"),
    [("passes/mindspore-conv", "5 ", "call ×26"), ("passes/pir_predictor.log", "7 ", "")],
)
@pytest.mark.parametrize("keys", [[], ["0", "End"]])
def test_a_pass_that_only_removes_shows_what_and_where(show, name, step, note, keys):
    page = show(opscope.passes(corpus(name)))
    page.press(*keys)
    for _ in range(page.all("#timeline > .row").count()):
        if not page.text("#changes h2").startswith(step):
            page.press(".")
    notes = [text for text in page.readable() if text.startswith(f"\N{MINUS SIGN} {note}")]
    assert notes
    assert page.all(".surface rect.removed").count() > 0


@pytest.mark.parametrize("keys", [[], ["+"]])
def test_the_graph_stays_in_view_from_pass_to_pass(show, keys):
    page = show(opscope.passes(corpus("passes/mindspore-conv")))
    page.press(*keys)
    for _ in range(page.all("#timeline > .row").count()):
        page.press(".")
        top, seen, whole = page.inside(
            "[pane.camera.y, pane.camera.view.height, pane.arrangement.bounds.height]"
        )
        assert min(top + seen, whole) - max(top, 0) >= 0.9 * min(seen, whole)


def test_a_removed_op_comes_back_a_step_earlier(show, tmp_path):
    for number, ops in enumerate([["Exp", "Dropout", "Log"], ["Exp", "Log"]]):
        graph = Builder()
        graph.output(chain(graph, graph.input("x"), *ops))
        opscope.draw(graph, tmp_path / f"{number}_step.json")
    page = show(opscope.passes(sorted(tmp_path.glob("*.json"))))
    page.jump("Dropout")
    page.press(".")
    assert (page.selected_ops(), page.text("#notice")) == ([], "Dropout is gone by this step")
    page.press(",")
    assert page.selected_ops() == ["Dropout"]
    page.press("Escape", ".", "]", ",")
    assert page.selected_ops() == ["Dropout"]


MINUS = "\N{MINUS SIGN}"


def chained(*ops, rows=2):
    graph = Builder()
    graph.output(chain(graph, graph.input("x", opscope.TensorType("float32", (rows, 4))), *ops))
    return graph.build()


def marks(page, kind):
    return [side.locator(f"rect.{kind}").count() for side in page.all(".surface").all()]


@pytest.mark.parametrize(("order", "kind", "sign"), [(1, "removed", MINUS), (-1, "added", "+")])
def test_what_one_side_lacks_is_marked_on_both(show, order, kind, sign):
    page = show(opscope.diff(*[chained("Exp", "Erf", "Log"), chained("Exp", "Log")][::order]))
    assert marks(page, kind) == [1, 1]
    assert page.is_in_view(page.landmark(f"{sign} Erf"), pane=int(order > 0))


def test_a_resized_input_is_marked_and_can_be_chosen(show):
    page = show(opscope.diff(chained("Exp"), chained("Exp", rows=3)))
    assert marks(page, "changed") == [1, 1]
    page.press("Escape")
    page.follow("input 'x'", within="#changes")
    assert page.title == "x"
    assert [page.selected(side).count() for side in (0, 1)] == [1, 1]


def test_a_changed_constant_is_marked_on_each_card_that_has_it(show, tmp_path):
    for factor in (2, 3):
        (tmp_path / f"{factor}.hlo").write_text(
            f"""HloModule m
            ENTRY main {{
              x = f32[] parameter(0)
              c = f32[] constant({factor})
              product = f32[] multiply(x, c)
              ROOT sum = f32[] add(product, c)
            }}"""
        )
    assert marks(show(opscope.diff(tmp_path / "2.hlo", tmp_path / "3.hlo")), "changed") == [2, 2]


def test_files_of_one_name_are_told_apart(show, tmp_path):
    paths = [tmp_path / folder / "model.json" for folder in ("v1", "v2")]
    for path, op in zip(paths, ("Exp", "Log"), strict=True):
        path.parent.mkdir()
        opscope.draw(chained(op), path)
    page = show(opscope.diff(*paths))
    assert [page.crumbs(side)[0] for side in (0, 1)] == ["v1/model.json", "v2/model.json"]
    label = "(all) => all.map((crumbs) => getComputedStyle(crumbs, '::before').content)"
    assert page.all(".crumbs").evaluate_all(label) == ['"old"', '"new"']
