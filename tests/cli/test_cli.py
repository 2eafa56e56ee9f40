import gzip
import io
import json
import os
import pickle
import queue
import struct
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import opscope
from opscope.cli import spinner, terminal
from opscope.support import phases
from tests.helpers.support import BERT, COMMAND, DATA

PTE = DATA / "executorch/xnnpack.pte"
CNN = DATA / "onnx/legacy_cnn.onnx"


def archive(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        for name in names:
            file.writestr(name, "")
    return content.getvalue()


def test_draw_writes_each_output_and_prints_its_path(cli):
    status, out, err = cli("draw", CNN, "-o", "a.svg", "-o", "b.PNG", "-o", "c.json")
    assert (status, err) == (0, "")
    assert out.splitlines() == [str(Path(name).absolute()) for name in ("a.svg", "b.PNG", "c.json")]
    assert cli("draw", "c.json", "-T", "svg").out == Path("a.svg").read_text()


def test_formats_are_detected_in_gzip_and_on_standard_input(cli):
    expected = cli("info", CNN)
    Path("no extension").write_bytes(gzip.compress(CNN.read_bytes()))
    assert cli("info", "no extension") == expected
    command = [*COMMAND, "info", "-"]
    piped = subprocess.check_output(command, input=Path("no extension").read_bytes())
    assert piped.decode() == expected.out


def test_info(cli):
    info = json.loads(cli("info", BERT, "--json").out)
    assert (info["format"], info["ops"], info["op_types"]["Softmax"]) == ("onnx", 373, 12)
    assert info["inputs"][0] == {
        "name": "input_ids",
        "type": "int64 1×128",
        "dtype": "int64",
        "shape": [1, 128],
    }
    assert info["parameters"] == 109_482_240


def test_text_output(cli, snapshot):
    assert cli("info", CNN).out == snapshot
    assert cli("find", CNN, "op:conv", "scope:blocks.1").out == snapshot
    assert cli("show", CNN).out == snapshot


def test_find_exits_like_grep(cli):
    assert cli("find", CNN, "nothing-like-it") == (
        1,
        "",
        "opscope: warning: no op matches 'nothing-like-it'\n",
    )
    status, out, _ = cli("find", CNN, "op:Gemm", "--json")
    assert (status, [op["scope"] for op in json.loads(out)]) == (0, ["fc"])


def test_warnings_go_to_stderr(cli):
    status, out, err = cli("info", DATA / "cases/08_inplace_rewrite.onnx", "--json")
    assert (status, json.loads(out)["ops"]) == (0, 3)
    assert err.startswith("opscope: warning: written more than once: 'buf'")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.onnx", b"", "the file is empty"),
        ("m.onnx", CNN.read_bytes()[:5000], "truncated: it ends at byte 5,000 of at least"),
        ("m.onnx", CNN.read_bytes()[:12], "truncated"),
        ("m.onnx.gz", gzip.compress(CNN.read_bytes())[:500], "damaged gzip"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "git lfs pull"),
        ("m.onnx", b"<!DOCTYPE html><html>", "a web page"),
        (
            "m.bin",
            struct.pack("<Q", 8) + b'{"w":{}}',
            "safetensors file, which holds weights but no graph",
        ),
        ("m.pkl", pickle.dumps({"w": 1}), "pickled checkpoint"),
        ("m.pt", archive("m/data.pkl", "m/data/0"), "pickled checkpoint"),
        ("m.pt", archive("m/data.pkl", "m/constants.pkl"), "print its graph with"),
        ("m.pt", archive("m/data.pkl")[:40], "damaged zip"),
        ("m.npz", archive("w.npy"), "weights but no graph"),
        ("m.pte", PTE.read_bytes()[:5000], "it ends at byte 5,000 of at least"),
        ("m.pte", b"\x10\0\0\0ET12" + bytes(64), "ExecuTorch program that is damaged"),
        ("m.ptd", b"\x10\0\0\0FT01" + bytes(64), "open the .pte file beside it"),
        ("m.py", b"@I.ir_module\nclass Module:\n    @R.function\n", "TVMScript"),
        ("m.param", b"7767517\n2 2\nInput data 0 1 data\n", "an ncnn model"),
        ("m.prototxt", b'name: "net"\nlayer {\n  name: "data"\n  type: "Input"\n}', "caffe2onnx"),
        ("m.prototxt", b'input: "x"\nlayers {\n  bottom: "x"\n}', "a Caffe model"),
        ("m.caffemodel", b"\x0a\x03net\xa2\x06\x0c\x0a\x04relu\x12\x04ReLU", "a Caffe model"),
        ("m.caffemodel", b"\x0a\x03net\x12\x08\x22\x04relu\x28\x12", "a Caffe model"),
        ("m.cfg", b"[net]\n# Testing\nbatch=1\n\n[convolutional]\n", "a Darknet model"),
        ("m.mnn", b"\x20" + bytes(63), "an MNN model"),
        ("m.bin", b"RKNN" + bytes(60), "an RKNN model"),
        ("m.cfg", b"[net]\nproxy=none\n", "docs/inputs.md lists them"),
        ("m.gguf", b"GGUF\x03\0\0\0", "GGUF file"),
        ("saved_model.pb", b"\x08\x01\x12\x04\x0a\x02\x12\x00", "SavedModel with no graph"),
        ("m.mlmodel", b"\x08\x04\x12\x07\x0a\x05\x0a\x01x\x1a\x00", "with no model"),
        ("m.engine", b"ftrt\0\0\0\0", "--exportLayerInfo"),
        (
            "m.xml",
            b'<?xml version="1.0"?>\n<net name="m" version="11"><layers>',
            "line 2, column 36",
        ),
        ("m.onnx.data", bytes(64), "open the .onnx file beside it"),
        ("m.txt", b"hello", "not a graph in a format that opscope reads"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_bad_input_gets_one_line(cli, name, content, cause):
    Path(name).write_bytes(content)
    status, out, err = cli("draw", name, "-o", "out.svg")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith(f"opscope: error: {name}: ")
    assert cause in err
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.onnx", "-o", "a.svg"], "gone.onnx: no such file"),
        ([".", "-o", "a.svg"], "a folder; name a file inside it, or for a compiler's dumps use"),
        ([CNN, "-o", "a.bmp"], "a.bmp: unknown output format; end the name in .html"),
        ([CNN, "-o", "a.svg", "-o", "no/b.svg"], "the folder no does not exist"),
        ([CNN, "-T", "bmp"], "unknown output format 'bmp'"),
        ([CNN], "Say what to write"),
        ([CNN, "-T", "svg", "--depth", "deep"], "give a number from 0 up"),
        ([CNN, "-T", "svg", "--scope", "nowhere"], "nothing matches 'nowhere'"),
        ([CNN, "-T", "svg", "--input-format", "x"], "unknown input format 'x'"),
        ([CNN, "-o", "a.svg", "-o", "/dev/full", "-T", "svg"], "No space left"),
    ],
)
def test_bad_requests_get_one_line(cli, arguments, cause):
    status, out, err = cli("draw", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not list(Path().iterdir())


def test_a_failure_leaves_earlier_output_intact(cli):
    Path("a.svg").write_text("earlier")
    deep = DATA / "cases/10_deep_chain.onnx"
    assert cli("draw", deep, "--depth", "all", "-o", "a.svg", "-o", "a.png").status == 2
    assert Path("a.svg").read_text() == "earlier"


def test_a_missing_extra_names_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "typst", None)
    assert "pip install typst" in cli("draw", CNN, "-o", "a.pdf").err


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "show", CNN]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_terminal_gets_colour_links_and_progress(cli, monkeypatch):
    monkeypatch.setattr(terminal, "is_fancy", lambda stream: True)
    monkeypatch.setattr(spinner, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[1;34mConv" in cli("show", CNN).out
    _, out, err = cli("draw", BERT, "-o", "a.png")
    assert out.startswith("\x1b]8;") and ";file://" in out
    assert "Drawing" in err


def test_a_terminal_without_colour_gets_progress_in_plain_lines(monkeypatch):
    written = queue.SimpleQueue()
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(isatty=lambda: True, write=written.put))
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(spinner, "_LINE_SECONDS", 0.01)
    with terminal.progress("Drawing a\x1b.svg"), phases.phase("folding"):
        lines = iter(partial(written.get, timeout=30), None)
        said = next(line for line in lines if "folding" in line)
    assert said == "opscope: Drawing a\\x1b.svg (folding)"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (("draw", BERT, "-T", "svg"), {"reading", "finding idioms", "laying out", "writing"}),
        (("diff", CNN, CNN), {"reading", "comparing"}),
        (("cost", CNN), {"reading", "counting"}),
        (("info", CNN, "--json"), {"reading"}),
    ],
)
def test_timings_go_to_standard_error_and_add_up(cli, command, expected):
    status, out, err = cli(*command, "--timings")
    assert (status, out, "") == tuple(cli(*command))
    *rows, total = (line.split(maxsplit=3) for line in err.splitlines())
    assert {row[3] for row in rows} >= expected
    assert sum(float(row[0]) for row in rows) == pytest.approx(float(total[0]), abs=0.01)


def test_a_phase_does_not_count_those_inside_it(monkeypatch):
    monkeypatch.setattr(phases.time, "perf_counter", iter([0, 1, 3, 7, 15, 31]).__next__)
    with opscope.timings() as spent, phases.phase("outer"), phases.phase("inner"):
        pass
    monkeypatch.undo()
    assert spent.seconds == {phases.OTHER: 1 + 16, "outer": 2 + 8, "inner": 4}


def test_help_imports_nothing_heavy():
    code = "import sys, opscope.cli; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"onnx", "numpy", "rich", "msgspec"}


def test_columns_line_up_after_wide_characters(cli):
    graph = opscope.Builder()
    for name in ("图像", "mask"):
        graph.input(name, opscope.TensorType("bool"))
    opscope.draw(graph, "a.json")
    assert "  图像  bool\n  mask  bool\n" in cli("info", "a.json").out
