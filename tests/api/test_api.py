"""The public functions, and a snapshot that shows each addition to the public surface."""

import inspect
import io
import sys

import pytest

import opscope
from opscope.cli import opscope as command
from opscope.compare import result
from opscope.series.blame import History
from opscope.series.lineage import Event
from opscope.series.steps import Step
from tests.helpers.support import DATA

CNN = DATA / "onnx/legacy_cnn.onnx"
UNDOCUMENTED = ("Model.common_scope", "Model.scope_chain", "Model.settings_of", "Model.traits_of")


def parameters(function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def test_the_python_surface(snapshot):
    surface = {}
    public = {
        name: getattr(opscope, name) for name in opscope.__all__ if name not in ("dot", "testing")
    }
    public["testing.assert_same_graph"] = opscope.testing.assert_same_graph
    public |= {f"dot.{name}": getattr(opscope.dot, name) for name in opscope.dot.__all__}
    for name, thing in public.items():
        if inspect.isfunction(thing):
            surface[name] = parameters(thing)
        else:
            surface[name] = {
                member: parameters(value) if inspect.isfunction(value) else "attribute"
                for owner in thing.__mro__
                if owner.__module__.startswith("opscope")
                for member, value in vars(owner).items()
                if not member.startswith("_") and f"{name}.{member}" not in UNDOCUMENTED
            }
    assert surface == snapshot


def test_the_documented_fields_of_results():
    fields = {
        result.Rewrite: "kind removed added replaced ripple",
        result.Change: "old new what ripple",
        result.InterfaceChange: "what ripple",
        result.Pair: "old new matcher",
        Step: "number name file model ops changed",
        History: "events source_lines",
        Event: "step kind node",
    }
    for kind, names in fields.items():
        assert set(names.split()) <= {*dir(kind), *kind.__annotations__}


def test_the_command_line_surface(snapshot):
    flags = {name: [p.opts for p in sub.params] for name, sub in command.commands.items()}
    assert {
        name: " ".join(o for opts in given for o in opts) for name, given in flags.items()
    } == snapshot


def test_sources_and_destinations(tmp_path):
    expected = opscope.draw(CNN).text("dot")
    with CNN.open("rb") as file:
        for source in (str(CNN), CNN.read_bytes(), file, opscope.load(CNN)):
            assert opscope.draw(source).text("dot") == expected
    text, binary = io.StringIO(), io.BytesIO()
    opscope.draw(CNN, text, format="dot").save(binary, "dot")
    with (tmp_path / "a.dot").open("w") as file:
        opscope.draw(CNN, file)
    assert (
        text.getvalue()
        == binary.getvalue().decode()
        == (tmp_path / "a.dot").read_text()
        == expected
    )


def test_a_notebook_shows_the_picture():
    assert opscope.draw(CNN)._repr_mimebundle_()["image/svg+xml"].startswith("<svg")


@pytest.mark.parametrize("option", [{"theme": "pink"}, {"depth": -1}, {"detail": "some"}])
def test_bad_options(option):
    with pytest.raises(opscope.OpscopeError, match=next(iter(option))):
        opscope.draw(CNN, **option)


def test_another_package_can_add_a_reader(tmp_path, monkeypatch, unknown_plugins):
    (tmp_path / "toy_reader.py").write_text(
        "import opscope\n"
        "def detect(source): return source.head.startswith(b'TOY')\n"
        "def read(source): return opscope.Builder(source.text()).build(format='toy')\n"
    )
    (info := tmp_path / "toy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[opscope.readers]\ntoy = toy_reader\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "toy_reader", raising=False)
    assert opscope.load(b"TOY!").main.name == "TOY!"
