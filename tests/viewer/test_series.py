"""The page of a series says what the terminal says."""

import json

import pytest

import opscope
from opscope import Builder
from opscope.ir.importer import Importer
from tests.helpers.payload import payload_text
from tests.helpers.support import chain, corpus

MINUS = "\N{MINUS SIGN}"


def write_steps(folder, *steps):
    for number, ops in enumerate(steps):
        graph = Builder()
        graph.output(chain(graph, graph.input("x"), *ops))
        opscope.draw(graph, folder / f"{number}_pass{number}.json")


def test_an_unchanged_step_has_its_own_names(show):
    page = show(opscope.passes(corpus("passes/mindspore-conv")))
    page.step_to(11)
    page.jump("CNode_141")
    assert page.selected_ops() == ["BatchNorm"]
    page.step_to(8)
    assert "only renamed" in page.text("#changes")
    assert "contents of 7 weights are not compared" in page.text("#changes")
    page.step_to(7)
    assert "name\nCNode_41\n" in page.text("#details")


def test_an_unchanged_step_has_its_own_names_of_values(show, tmp_path):
    for number, (name, last) in enumerate([("first", "Log"), ("second", "Log"), ("second", "Sin")]):
        graph = Builder()
        graph.output(graph.op(last, [graph.op("Exp", [graph.input("x")], name)]))
        opscope.draw(graph, tmp_path / f"{number}_step.json")
    page = show(opscope.passes(sorted(tmp_path.glob("*.json"))), "#step=1")
    page.jump("value:second")
    assert page.selected_ops() == ["Exp"]
    page.press(".", "]", ",")
    assert page.selected_ops() == ["Log"]


def test_an_unreadable_dump_shares_the_blame(show, tmp_path):
    write_steps(tmp_path, ["Exp", "Log"], ["Exp", "Sin"], ["Exp", "Cos"])
    broken = tmp_path / "1_pass1.json"
    broken.write_text(broken.read_text()[:-40])
    with pytest.warns(opscope.OpscopeWarning, match="this step is left out"):
        page = show(opscope.passes(sorted(tmp_path.glob("*.json"))))
    assert "1_pass1.json" in page.text("#details")
    assert "this step is left out" in page.text("#details")
    page.press(".", "]")
    for part in ("#timeline", "#changes h2", "#details"):
        assert "pass2 (or 1 unreadable step before it)" in page.text(part)


def test_a_blame_without_hits_says_so(show):
    page = show(opscope.passes(corpus("passes/paddle-conv"), blame="op:nothing"))
    assert "no op matches 'op:nothing' at any step" in page.text("#details")


@pytest.mark.parametrize(
    ("name", "query", "step", "heir"),
    [
        ("ort-bert", "op:Softmax scope:layer.0", 4, "Attention"),
        ("pir_predictor.log", "op:flatten", 9, "flatten(phi_kernel)"),
        ("pir_predictor.log", "op:softmax", 11, "softmax_(phi_kernel)"),
    ],
)
def test_an_op_is_followed_to_the_one_that_does_its_work(show, name, query, step, heir):
    page = show(opscope.passes(corpus(f"passes/{name}")))
    page.jump(query)
    first = page.title
    page.step_to(step)
    assert page.title.startswith(f"{heir} %")
    page.step_to(0)
    assert page.title == first


def test_an_op_is_followed_back_to_its_like(show):
    page = show(opscope.passes(corpus("passes/pir_predictor.log")), "#step=11")
    page.jump("op:flatten")
    page.step_to(0)
    assert page.selected_ops() == ["pd_op.flatten"]


def test_from_afar_no_surviving_op_reads_as_removed(show):
    page = show(opscope.passes(corpus("passes/xla-attend")), "#step=3")
    for _ in range(4):
        signed = {text for text in page.readable() if text.startswith(MINUS)}
        assert signed <= {f"{MINUS} call", f"{MINUS} call ×2"}
        page.press("-")
    page.press("f")
    assert f"{MINUS} call" in page.readable()


@pytest.mark.parametrize("how", ["list", "note"])
def test_choosing_a_removal_describes_the_removed_op(show, how):
    html = opscope.passes(corpus("passes/xla-attend")).text("html")
    page = show(html, "#step=5")
    if how == "list":
        page.follow("transpose removed", within="#changes")
    else:
        page.landmark(f"{MINUS} transpose").click()
    assert (page.title, page.selected_ops()) == ("transpose removed by this pass", [])
    assert f"{MINUS} transpose" in page.readable()
    other = show(html, page.fragment)
    assert other.title == page.title
    other.press("Escape")
    assert "removed" not in other.title
    page.follow("a step earlier")
    assert page.selected_ops() == ["transpose"]


def test_a_trace_and_a_search_stay_from_step_to_step(show):
    page = show(opscope.passes(corpus("passes/ort-bert")), "#step=1")
    page.jump("op:Softmax")
    page.press("n", "u", "1")
    for step in (2, 3, 1):
        page.step_to(step)
        assert page.text("#trace").startswith("Upstream of Softmax")
        assert page.text("#hits .status") == "2 of 2 ops"
        assert page.selected_ops() == ["Add"]
    page.step_to(4)
    page.step_to(3)
    assert page.text("#trace").startswith("Upstream of Softmax")


def test_a_group_and_a_value_stay_selected_from_step_to_step(show):
    page = show(opscope.passes(corpus("passes/ort-bert")), "#step=1")
    page.follow("input_ids")
    page.step_to(2)
    assert page.title == "input_ids"
    page.jump("op:Softmax")
    page.follow("layer.0", within=".crumbs")
    page.follow("more")
    page.section("Op types").filter(has_text="Softmax").locator("button").click()
    page.step_to(3)
    assert page.title.startswith("layer.0")
    assert page.text("#hits .status").startswith("1 op in layer.0")


CODE = "\n".join(f"    auto tmp{n} = in_ptr0[{n}];" for n in range(60)) + "\n    std::erfc(tmp0);"


@pytest.fixture
def recording(tmp_path):
    """A run as `opscope record` leaves it, in which a frame resumes after a break."""
    run = tmp_path / "run_001"
    for name, ops in (("graph_0", ["Exp"]), ("graph_1", ["Sin", "cpp_fused_0"])):
        graph = Importer()
        graph.output(chain(graph, graph.input("x"), *ops))
        graph.describe_op(details={"code": CODE})
        (run / name).mkdir(parents=True)
        for step in ("0000_dynamo", "0001_kernels"):
            opscope.draw(graph, run / name / f"{step}.json")
    breaks = [{"source": "/src/train.py:8", "reason": "Data-dependent branching"}]
    frames = [
        {"id": "0/0", "source": "/src/train.py:6", "graph": "graph_0", "breaks": breaks},
        {"id": "1/0", "source": "/src/train.py:8", "graph": "graph_1", "resumes": "0/0"},
    ]
    (run / "compiles.json").write_text(json.dumps([it | {"function": "forward"} for it in frames]))
    return run


def test_a_recording_has_its_frames_and_breaks(show, recording):
    page = show(opscope.passes(recording))
    assert page.crumbs() == ["graph_1 · forward at train.py:8"]
    for words in ("forward at /src/train.py:6", "Data-dependent branching", "--graph NAME"):
        assert words in page.text("#details")
    private = payload_text(opscope.passes(recording, no_source=True).text("html"))
    assert "Data-dependent branching" in private
    assert "train.py" not in private


def test_a_kernels_code_is_whole_and_can_be_searched(show, recording):
    page = show(opscope.passes(recording))
    page.jump("erfc")
    code = page.all("#details pre")
    assert code.text_content() == CODE
    assert code.evaluate("(code) => code.scrollHeight <= code.clientHeight")
    assert "monospace" in code.evaluate("(code) => getComputedStyle(code).fontFamily")
    assert 0 < code.locator("mark", has_text="erfc").bounding_box()["y"] < 900
    page.follow("Enlarge")
    assert page.all("dialog[open] pre").text_content() == CODE
