"""What holds for every reader: however a text is saved, and however a file is damaged."""

import pickle
import re
import warnings

import pytest

import opscope
from opscope.support.errors import ReaderBugError
from tests.helpers.support import DATA, corpus

TEXTS = [
    "acl/lenet.dot",
    "armnn/conv_residual.dot",
    "dot/fx_symbolic_trace_cnn.dot",
    "hlo/sharded_mlp.compiled.hlo.txt",
    "mlir/sharded_mlp.mlir",
    "mlir/transformer_scan_while_cond.generic.mlir",
    "mindspore/shard/21_validate_0552.ir",
    "mindspore/shard/21_validate_0553.dot",
    "mindspore/v2.0/13_validate_0627.ir",
    "mindspore/v2.0/ModelDigraph_1058.dot",
    "paddle/train_marked.dot",
    "paddle/while_cond.json",
    "paddle/while_cond.pir.txt",
    "torchfuzz/small/operation_graph.dot",
]
BY_FORMAT = {
    "dot": "acl/lenet.dot",
    "hlo": "hlo/sharded_mlp.compiled.hlo.txt",
    "mlir": "mlir/sharded_mlp.mlir",
    "mindspore-ir": "mindspore/shard/21_validate_0552.ir",
    "paddle-pir-json": "paddle/while_cond.json",
    "paddle-pir-text": "paddle/while_cond.pir.txt",
}
BINARIES = ["mindspore/while_if.mindir", "paddle/conv_bn_fc.pdmodel", "pt2/cond_while.pt2"]
BINARIES += ["tflite/audio_preprocessor_int8.tflite"]


@pytest.mark.parametrize("name", TEXTS)
def test_line_ends_and_encodings_give_the_same_graph(name):
    text, expected = corpus(name).read_text("utf-8"), opscope.load(corpus(name))
    windows = text.replace("\n", "\r\n")
    saved = [
        windows.encode(),
        text.encode("utf-8-sig"),
        windows.encode("utf-16"),
        f"\n\n{text}".encode(),
    ]
    saved.append(f"\ufeff{text}".encode("utf-16-be"))
    saved += [text.encode(encoding) for encoding in ("utf-16-le", "utf-16-be", "utf-32")]
    saved += [text.replace("\n", "\r").encode()]
    saved.append(text.replace("{\n", "{  \n").replace("}\n", "} \n").encode())
    saved.append("".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.splitlines()).encode())
    if name.startswith(("hlo", "mlir")):
        saved.append(text.replace("\n", " \n").encode())
    for content in saved:
        assert opscope.load(content) == expected


@pytest.mark.parametrize("name", TEXTS + BINARIES)
def test_a_truncated_file_is_refused(name):
    content = corpus(name).read_bytes()
    with pytest.raises(opscope.OpscopeError):
        opscope.load(content[: len(content) * 3 // 5])


@pytest.mark.parametrize("name", ["jaxpr/control.jaxpr", "hlo/rare.hlo.pb"])
def test_a_file_that_is_cut_anywhere_is_refused(cli, tmp_path, name):
    content = (DATA / name).read_bytes().rstrip()
    # A protobuf cannot show that its last, optional fields are missing.
    for length in range(1, len(content) - 200 * name.endswith(".pb"), 7):
        with pytest.raises(opscope.OpscopeError) as raised:
            opscope.load(content[:length])
        assert not isinstance(raised.value, ReaderBugError)
    (cut := tmp_path / "cut").write_bytes(content[: len(content) // 2])
    status, _, err = cli("info", cut)
    assert (status, err.count("\n")) == (2, 1)
    assert re.search(r"cut: (line \d+, column \d+|truncated: it ends at byte)", err)


@pytest.mark.parametrize("forced", [False, True])
@pytest.mark.parametrize(
    "noise", ["starting\n", "W1225 {slow}\n" * 2000 + "I1225 a.cc:1] "], ids=["short", "long"]
)
@pytest.mark.parametrize("format", BY_FORMAT)
def test_what_a_program_printed_before_its_graph_is_skipped(format, noise, forced):
    path = corpus(BY_FORMAT[format])
    content = (noise + path.read_text()).encode("utf-16")
    with warnings.catch_warnings(record=True, action="always") as said:
        model = opscope.load(content, input_format=format if forced else None)
    assert model == opscope.load(path)
    assert all(f"starts in line {noise.count(chr(10)) + 1};" in str(one.message) for one in said)


def test_dumps_in_a_folder_may_start_with_other_output(tmp_path):
    for name, edges in {"0_start": "a -> b", "1_grow": "a -> b -> c"}.items():
        (tmp_path / f"{name}.txt").write_text(f"dumping {name}\ndigraph {{ {edges} }}")
    with pytest.warns(opscope.OpscopeWarning, match="the graph starts in line 2"):
        steps = opscope.passes(tmp_path).steps
    assert [(step.name, step.ops) for step in steps] == [("start", 2), ("grow", 3)]


@pytest.mark.parametrize("format", BY_FORMAT)
def test_any_number_of_blank_lines_may_come_first(format):
    path = corpus(BY_FORMAT[format])
    assert opscope.load(b"\n" * 20_000 + path.read_bytes()) == opscope.load(path)


@pytest.mark.parametrize("format", ["dot", "hlo", "mlir"])
def test_what_it_printed_after_is_not_taken_for_ops(format):
    text = corpus(BY_FORMAT[format]).read_text().rstrip() + "\n"
    with pytest.warns(opscope.OpscopeWarning, match=f"ends in line {text.count(chr(10))};"):
        assert opscope.load(f"{text}Done in 3 s\n".encode()) == opscope.load(text.encode())


def test_dot_copied_from_a_web_page():
    text = "digraph { node [shape=box] a -> é; é -> a }"
    assert opscope.load(text.replace(" ", "\xa0").encode()) == opscope.load(text.encode())


def test_another_encoding_is_named_with_its_place():
    with pytest.raises(opscope.OpscopeError, match="line 2, column 6: not valid UTF-8; save"):
        opscope.load("digraph {\r\n  café }".encode("cp1252"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_log_is_found_after_a_long_start_when_its_format_is_named(encoding):
    log = ("starting\n" * 5000 + (DATA / "passes/mlir_after_all.log").read_text()).encode(encoding)
    with pytest.warns(opscope.OpscopeWarning, match="holds 7 dumps; reading the last"):
        assert len(opscope.load(log, input_format="mlir").nodes) == 5


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.mlmodel", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("x.pdiparams", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("x.onnx.data", b"<!DOCTYPE html><html>", "a web page"),
        ("x.pdparams", pickle.dumps({"w": 1}), "Paddle weights"),
    ],
)
def test_a_refusal_goes_by_content_before_name(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(opscope.OpscopeError, match=cause):
        opscope.load(tmp_path / name)
