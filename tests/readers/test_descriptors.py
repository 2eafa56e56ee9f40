"""The descriptors of formats, and what a reader can count on."""

import sys
import textwrap

import pytest
from msgspec import Struct
from msgspec.structs import astuple

import opscope
from opscope.ir.decoding import Table
from opscope.readers import registry
from opscope.readers.descriptor import Late
from opscope.readers.input.source import opened
from tests.helpers.support import DATA

CNN = DATA / "onnx/legacy_cnn.onnx"


def late_parts(item):
    if isinstance(item, Late):
        yield item
    elif isinstance(item, Struct | tuple | dict):
        parts = astuple(item) if isinstance(item, Struct) else item
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from late_parts(part)


@pytest.mark.parametrize("format", list(registry.built_in()), ids=lambda format: format.name)
def test_each_late_part_exists(format):
    for part in late_parts(format):
        if not part.path.partition(":")[0].endswith(
            (".live", "jax")
        ):  # those import their frameworks
            found = part.resolve()
            assert isinstance(found, Table) if part is format.meanings else callable(found)


@pytest.fixture
def install(tmp_path, monkeypatch, unknown_plugins):
    """Installs a package whose reader `toy` has this code."""

    def install_reader(code):
        (tmp_path / "toy_reader.py").write_text("import opscope\n" + textwrap.dedent(code))
        (info := tmp_path / "toy-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[opscope.readers]\ntoy = toy_reader\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, "toy_reader", raising=False)

    return install_reader


def test_a_reader_with_detect_read_and_digests(install):
    install("""
        def detect(source):
            return source.head.startswith(b"[rank0]: TOY")

        def read(source):
            assert source.name == "<bytes>" and source.size == len(source.stream().read())
            builder = opscope.Builder(source.text()[:12])
            weight = builder.weight("w", opscope.TensorType("float32", (100,)))
            builder.output(builder.op("scale", [builder.input("x"), weight]))
            return builder.build(format="toy")

        def digests(source):
            return {"w": source.text()[12:]}
    """)
    old, new = b"[rank0]: TOY1", b"[rank0]: TOY2"
    assert opscope.load(old).main.name == "[rank0]: TOY"
    assert opscope.diff(old, new, weights=False).same
    assert opscope.diff(old, old, weights=True, input_format="toy").same
    assert not opscope.diff(old, new).same


def test_a_model_may_be_a_folder_with_sidecars(install, tmp_path):
    install("""
        MAIN_FILE = "*.toy"

        def detect(source):
            return source.head.startswith(b"TOY")

        def read(source):
            with source.sidecar(source.text()[3:]) as file:
                return opscope.Builder(file.read().decode()).build(format="toy")
    """)
    (tmp_path / "model/parts").mkdir(parents=True)
    (tmp_path / "model/graph.toy").write_text("TOYparts/name")
    (tmp_path / "model/parts/name").write_text("net")
    assert opscope.load(tmp_path / "model").main.name == "net"
    with pytest.raises(opscope.OpscopeError, match="a folder; name a file"):
        opscope.load(tmp_path / "model/parts")


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        *((path, "outside") for path in ("../b", "a/../../b", "/b", "..\\b", "C:b", "\\\\s\\b")),
        *((path, "missing") for path in ("absent", "", ".", "a\0")),
    ],
)
def test_a_sidecar_is_a_file_in_the_models_folder(tmp_path, location, cause):
    (tmp_path / "b").write_text("private")
    (tmp_path / "model").mkdir()
    (model := tmp_path / "model/graph").write_text("graph")
    with pytest.raises(opscope.OpscopeError, match=cause), opened(model) as source:
        source.sidecar(location)


@pytest.mark.parametrize(
    ("file", "format"),
    [
        ("onnx/legacy_cnn.onnx", "onnx"),
        ("tflite/control_flow.tflite", "tflite"),
        ("executorch/xnnpack.pte", "executorch"),
        ("fuzz/plain.dot", "dot"),
        ("corpus/armnn/conv_residual.dot", "dot"),
        ("corpus/pt2/cond_while.pt2", "pt2"),
        ("corpus/paddle/while_cond.json", "paddle-pir-json"),
        ("corpus/paddle/while_cond.pdmodel", "paddle-pdmodel"),
        ("corpus/mindspore/while_if.mindir", "mindir"),
        ("fuzz/small.hlo", "hlo"),
    ],
)
@pytest.mark.parametrize("bug", [KeyError, ValueError])
def test_a_bug_in_a_reader_is_not_blamed_on_the_file(cli, monkeypatch, file, format, bug):
    def broken(*_, **__):
        raise bug("oops")

    monkeypatch.setattr(opscope.Builder, "op", broken)
    monkeypatch.setattr("opscope.ir.Importer.ops", broken)
    monkeypatch.setattr("opscope.ir.Importer.op_like", broken)
    status, _, err = cli("info", DATA / file)
    assert (status, err.count("\n")) == (2, 1)
    assert f"a bug in opscope's {format} reader ({bug.__name__}" in err
    with pytest.raises(opscope.OpscopeError) as raised:
        opscope.load(DATA / file)
    assert isinstance(raised.value.__cause__, bug)


def test_a_bug_in_another_packages_reader_is_not_ours(install):
    install("""
        def detect(source): return True
        def read(source): return {}["graph"]
    """)
    with pytest.raises(opscope.OpscopeError, match="a bug in the third-party toy reader"):
        opscope.load(b"TOY")


def test_saved_json_has_only_the_digests_it_was_saved_with(tmp_path):
    opscope.draw(CNN, saved := tmp_path / "cnn.json")
    with pytest.raises(opscope.OpscopeError, match="saved JSON holds no weights"):
        opscope.diff(CNN, saved, weights=True)


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize("name", ["small.hlo", "small.mlir", "plain.dot"])
def test_a_text_with_all_its_constants_takes_weights(name):
    assert opscope.diff(DATA / "fuzz" / name, DATA / "fuzz" / name, weights=True).same
