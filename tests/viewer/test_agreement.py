"""Each number in the page is the one in the command's JSON."""

import json
import re

import pytest

import opscope
from opscope.measure.units import MEASURES
from opscope.support.words import rounded
from tests.helpers.support import DATA, corpus, need

NUMBERS = DATA / "numbers"
BERT, HONEST, WRONG = (NUMBERS / f"bert{it}.onnx" for it in ("", "_honest", "_two"))
PROFILED = ["--profile", NUMBERS / "bert_honest.profile.json", "--optimized", HONEST]
FIELDS = {"time": "time_us", "flops": "flops", "params": "parameters", "memory": "bytes"}


def new_format(name):
    return corpus("manifest.json").parents[1] / "new-formats" / name


def integers(text):
    return [int(it.replace(",", "")) for it in re.findall(r"\d[\d,]*", text)]


def check_info(page, data):
    page.press("Escape")
    root = page.outline()[0]
    assert integers(root[1]) == [data["ops"]]
    assert root[2:] == [rounded(data["parameters"])] * bool(data["parameters"])
    while (more := page.all("#details .more button")).count():
        more.first.click()
    types = (row.split("\n") for row in page.section("Op types").all_inner_texts())
    assert {name: integers(count)[0] for count, name in types} == data["op_types"]


def check_cost(page, data):
    for _ in FIELDS:
        measure = page.inside("pane.graph.measure.name")
        field, text = FIELDS[measure], MEASURES[measure].text
        of_ops = {op["id"]: op[field] for op in data["ops"] if op[field]}
        ranked = page.inside(
            """pane.graph.measure.ops.map((row, at) => [
                pane.graph.model.idOf(pane.graph.model.ops.find((op) => op.row === row)),
                pane.graph.measure.opTexts[at].split(" · ")[0]])"""
        )
        assert dict(ranked) == {id: text(number) for id, number in of_ops.items()}, measure
        of_modules = page.inside(
            """pane.graph.scene.boxes
                .filter((box) => box.level?.title.match(/ · Bert[^×]*$/))
                .map(({ level, number }) =>
                    [level.details.split("\\n")[0], pane.graph.measure.amounts[number]])"""
        )
        assert len(of_modules) > 10
        for path, amount in of_modules:
            inside = (op[field] for op in data["ops"] if f"{op['scope']}/".startswith(f"{path}/"))
            assert amount == pytest.approx(sum(inside)), (measure, path)
        assert page.outline()[0][-1] == text(data[field])
        page.press("m")


def check_diff(page, data):
    ops = [data["ops"]["old"], data["ops"]["new"], len(data["rewrites"]), len(data["changed"])]
    assert integers(page.text("#changes > p")) == ops
    listed = page.inside("viewer.panes.map(({ graph }) => graph.model.ops.length)")
    assert listed == ops[:2]
    assert sum(integers(it)[0] for it in page.all("#changes .count").all_inner_texts()) == sum(
        ops[2:]
    )


def check_passes(page, data):
    for step in data["steps"]:
        page.step_to(step["number"])
        assert page.inside("pane.graph.model.ops.length") == step["ops"]
        assert f"{step['ops']} ops" in page.all("#timeline .row").nth(step["number"]).inner_text()


def check_verify(page, data):
    data = data.get("verify", data)
    assert data["summary"] in page.text("#changes")
    for culprit in data["culprits"]:
        entry = page.text("#changes [aria-current]")
        assert f"error {culprit['error']:.2g}, cosine {culprit['cosine']:.6g}" in entry
        assert culprit["why"] in entry and culprit["module"] in entry
        pane = page.all(".surface").count() - 1
        assert set(page.selected_ops(pane)) == {op["op"] for op in culprit["new"]}
        page.press("]")


CASES = {
    "info": (check_info, ["info", BERT], "draw"),
    "info of bodies": (check_info, ["info", DATA / "onnx/control_flow_nested.onnx"], "draw"),
    "cost": (check_cost, ["cost", BERT, *PROFILED], "cost"),
    "diff": (check_diff, ["diff", BERT, HONEST], "diff"),
    "passes": (check_passes, ["passes", BERT, HONEST, WRONG], "passes"),
    "verify": (check_verify, ["verify", BERT, WRONG], "verify"),
    "passes --verify": (check_verify, ["passes", BERT, HONEST, WRONG, "--verify"], "passes"),
}


@pytest.mark.parametrize(("check", "command", "drawing"), CASES.values(), ids=CASES)
def test_the_page_has_the_commands_numbers(check, command, drawing, cli, show, tmp_path):
    need("onnxruntime")
    cli(drawing, *command[1:], "-o", "page.html")
    check(show((tmp_path / "page.html").read_text()), json.loads(cli(*command, "--json").out))


def test_a_module_of_a_saved_model_has_only_its_own_parameters(show):
    page = show(opscope.draw(new_format("tensorflow/resnetish_saved_model")))
    page.press("o")
    assert ["head", "9", "15"] in page.outline()
