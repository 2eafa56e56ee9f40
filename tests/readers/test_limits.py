"""Files that are small to send and ruinous to unfold."""

import gzip
import io
import json
import struct
import subprocess
import tracemalloc
import zipfile

import onnx.parser
import pytest
from flatbuffers import flexbuffers

import opscope
from opscope.ir import OpaqueType
from opscope.readers.formats.tflite import options
from tests.helpers.support import BERT, COMMAND, op

DEEP = 100_000
NESTED = {
    "dot subgraphs": "digraph {" + "{" * DEEP + "a" + "}" * DEEP + "}",
    "dot clusters": "digraph {" + "subgraph cluster {" * DEEP + "a" + "}" * DEEP + "}",
    "mlir regions": '"a.b"() ({\n' * DEEP + "}) : () -> ()\n" * DEEP,
    "pir regions": "{\n" + '(%0) = "pd_op.if" () -> t {\n' * 2000 + "}\n" * 2001,
    "hlo scopes": 'HloModule m\nENTRY e {\na = f32[] iota(), metadata={op_name="%s"}\n}'
    % ("a/" * DEEP),
}
BRACKETS = {
    "mlir attribute": '"a.b"() {v = @} : () -> ()',
    "mlir type": '%0 = "a.b"() : () -> tuple<@>',
    "hlo attribute": "HloModule m\nENTRY e {\na = f32[] iota(), v=@\n}",
    "hlo constant": "HloModule m\nENTRY e {\na = f32[] constant(@)\n}",
    "pir attribute": '{\n(%0) = "pd_op.a" () {v:@} : () -> t\n}',
    "mindspore constant": "# IR entry: @f\nsubgraph @f() {\n  %0(a) = Add(@)\n  Return(%0)\n}\n",
}
REFUSED_BRACKETS = {
    "fx": 'def forward(self, x: "f32[1]"):\n    y = f(x, @)\n    return y',
    "json": '{"opscope": 1, "nodes": @}',
    "pir json": '{"base_code": {"magic": "pir"}, "program": @}',
}
THREE_OPS = {
    "dot": "digraph { a; b; c }",
    "mlir": '"a.b"() : () -> ()\n' * 3,
    "hlo": "HloModule m\nENTRY e {\na = f32[] iota()\nb = f32[] iota()\nc = f32[] iota()\n}",
    "fx": 'def forward(self, x: "f32[1]"):\n a = f(x)\n b = f(a)\n c = f(b)\n return c',
}
LONG = {
    "dot": ("digraph {\n]", "a -> b"),
    "mlir": ("module {\n]", '%a = "a.b"() : () -> f32'),
    "hlo": ("HloModule m\n]", "a = f32[] iota()"),
    "fx-text": ('def forward(self, x: "f32[1]"):\n  ]', "a = f(x)"),
    "paddle-pir-text": ('{\n(%0) = "pd_op.a" (]', '(%1) = "pd_op.a" () -> t'),
    "mindspore-ir": ("# IR entry: @f\n]", "%0(a) = Add(%1)"),
}


def zipped(content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr("m/models/model.json", content)
    return buffer.getvalue()


@pytest.mark.parametrize("name", NESTED)
def test_deep_nesting_is_refused(cli, name):
    status, out, err = cli("show", "-", stdin=NESTED[name].encode())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "256 levels of nesting; if that is real, set OPSCOPE_MAX_DEPTH higher" in err


@pytest.mark.parametrize("brackets", ["[]", "()", "{}"])
@pytest.mark.parametrize("name", BRACKETS)
def test_deep_brackets_in_a_value_stay_text(name, brackets):
    before, _, after = BRACKETS[name].rpartition("@")
    text = before + brackets[0] * 3000 + brackets[1] * 3000 + after
    assert len(opscope.load(text.encode()).nodes) == 1


@pytest.mark.parametrize("name", REFUSED_BRACKETS)
def test_deep_brackets_in_python_and_json_are_refused(name):
    with pytest.raises(opscope.OpscopeError, match=r"nested|recursion"):
        opscope.load(REFUSED_BRACKETS[name].replace("@", "[" * DEEP + "]" * DEEP).encode())


@pytest.mark.parametrize("name", THREE_OPS)
def test_the_op_limit_can_be_set(monkeypatch, name):
    monkeypatch.setenv("OPSCOPE_MAX_OPS", "3")
    saved = opscope.draw(THREE_OPS[name].encode()).bytes("json")
    monkeypatch.setenv("OPSCOPE_MAX_OPS", "2")
    for content in (THREE_OPS[name].encode(), saved):
        with pytest.raises(opscope.OpscopeError, match=r"limit of 2 ops; .* OPSCOPE_MAX_OPS"):
            opscope.load(content)


@pytest.mark.parametrize("name", LONG)
def test_a_long_file_is_refused_before_it_is_parsed(monkeypatch, name):
    """Each is broken in its second line, which no parser gets to see."""
    start, line = LONG[name]
    content = (f"{start}\n" + f"  {line}\n" * 101).encode()
    with pytest.raises(opscope.OpscopeError, match=r"line \d|cut short"):
        opscope.load(content, input_format=name)
    monkeypatch.setenv("OPSCOPE_MAX_OPS", "100")
    with pytest.raises(opscope.OpscopeError, match="limit of 100 ops"):
        opscope.load(content, input_format=name)


def test_saved_json_is_held_to_the_depth_limit(monkeypatch):
    bodies = b'"a.b"() ({\n' * 3 + b'"a.c"() : () -> ()' + b"}) : () -> ()\n" * 3
    scopes = b"digraph { subgraph cluster1 { subgraph cluster2 { subgraph cluster3 { a }}}}"
    saved = [opscope.draw(content).bytes("json") for content in (bodies, scopes)]
    monkeypatch.setenv("OPSCOPE_MAX_DEPTH", "2")
    for content in saved:
        with pytest.raises(opscope.OpscopeError, match="limit of 2 levels"):
            opscope.load(content)


def test_a_limit_reaches_worker_processes(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("OPSCOPE_MAX_OPS", "2")
    for name in "ab":
        (tmp_path / name).write_text(THREE_OPS["dot"])
    assert cli("draw", "a", "b", "-o", "out", "-j", "2").err.count("limit of 2 ops") == 2


def test_a_limit_that_is_no_number(cli, monkeypatch):
    monkeypatch.setenv("OPSCOPE_MAX_OPS", "many")
    assert "OPSCOPE_MAX_OPS is 'many'; give a whole number" in cli("info", BERT).err


def test_edges_between_two_large_sets_are_refused():
    nodes = " ".join(map(str, range(5000)))
    with pytest.raises(opscope.OpscopeError, match="2,000,000 edges"):
        opscope.load(f"digraph {{ {{{nodes}}} -> {{{nodes}}} }}".encode())


def test_result_counts_add_up():
    with pytest.raises(opscope.OpscopeError, match="2,000,000 values"):
        opscope.load(("%a:99999, " * 1000 + '%b = "a.b"() : () -> ()').encode())


@pytest.mark.parametrize("pack", [gzip.compress, zipped])
def test_bombs_are_refused(monkeypatch, pack):
    monkeypatch.setenv("OPSCOPE_MAX_UNPACKED_MB", "5")
    with pytest.raises(opscope.OpscopeError, match=r"5 MB gained .* OPSCOPE_MAX_UNPACKED_MB"):
        opscope.load(pack(b" " * 6_000_000))


def test_what_does_not_compress_may_be_any_size(monkeypatch):
    monkeypatch.setenv("OPSCOPE_MAX_UNPACKED_MB", "1")
    assert opscope.load(gzip.compress(b"digraph { a }" + b" " * 3_000_000, 0)).nodes


def test_a_zip_that_understates_its_size_is_not_unpacked():
    size = 50_000_000
    bomb = zipped(b" " * size).replace(struct.pack("<I", size), struct.pack("<I", 10))
    tracemalloc.start()
    with pytest.raises(opscope.OpscopeError, match="damaged zip"):
        opscope.load(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 2
    with pytest.raises(opscope.OpscopeError, match="not packed with deflate"):
        opscope.load(zipped(b"{}", zipfile.ZIP_BZIP2))


def onnx_calls(levels, last="y = Relu(x)", calls=2):
    header = '<domain: "l", opset_import: ["" : 18, "l" : 1]>'
    bodies = [f"t = l.f{n + 1}(x)\n" * (calls - 1) + f"y = l.f{n + 1}(x)" for n in range(levels)]
    functions = (f"{header} f{n} (x) => (y) {{ {body} }}" for n, body in enumerate([*bodies, last]))
    main = 'opset_import: ["" : 18, "l" : 1]> g (float[2] x) => (float[2] y) { y = l.f0(x) }'
    return onnx.parser.parse_model(f"<ir_version: 8, {main}" + "\n".join(functions))


def mlir_calls(levels):
    call = "%{} = call @f{}(%{}) : (f32) -> f32\n".format
    bodies = [call("a", n + 1, "x") + call("b", n + 1, "a") for n in range(levels)]
    return "".join(
        f"func.func @f{n}(%x: f32) -> f32 {{\n{body}return %b : f32\n}}\n"
        for n, body in enumerate([*bodies, "%b = stablehlo.tanh %x : f32\n"])
    )


def hlo_calls(levels):
    call = "{} = f32[] call({}), to_apply=f{}\n".format
    bodies = [call("a", "x", n) + call("b", "a", n) for n in range(levels)]
    return "HloModule m\n" + "".join(
        f"f{n} {{\nx = f32[] parameter(0)\n{body}}}\n"
        for n, body in enumerate(["b = f32[] tanh(x)\n", *bodies])
    )


@pytest.mark.parametrize("format", ["onnx", "mlir", "hlo"])
def test_functions_that_each_call_the_next_twice_are_drawn_once(cli, tmp_path, format):
    text = {"mlir": mlir_calls, "hlo": hlo_calls}.get(format)
    content = text(60).encode() if text else onnx_calls(60).SerializeToString()
    (tmp_path / "m").write_bytes(content)
    status, out, err = cli("info", "m", "--json")
    assert (status, json.loads(out)["ops"]) == (0, 121 + (format == "onnx"))
    assert ("shape inference" in err) == (format == "onnx")
    assert cli("draw", "m", "--depth", "all", "-o", "m.svg", "-o", "m.html").status == 0
    assert cli("diff", "m", "m").status == 0


def test_tuple_types_that_double_at_each_level_are_cut_off():
    aliases = "".join(f"!t{n} = tuple<!t{n + 1}, !t{n + 1}>\n" for n in range(60))
    mlir = opscope.load(f'module {{\n%0 = "a.b"() : () -> !t0\n}}\n{aliases}'.encode())
    assert len(str(mlir.values[op(mlir, "a.b").results[0]].type)) < 1_000_000

    kind = "Tuple[" * 7 + "Int64" + "*9999]" * 7
    mindspore = opscope.load(
        f"# IR entry: @f\n%para1_x : <{kind}>\nsubgraph @f() {{\n  Return(%para1_x)\n}}\n".encode()
    )
    assert isinstance(mindspore.values[0].type.items[0], OpaqueType)


def test_custom_options_that_share_their_parts_are_only_hashed():
    stored = bytes([1, 7, 4])  # a vector of one int
    for _ in range(60):  # a vector that holds the one before it twice
        back = 3 if len(stored) == 3 else 5
        stored += bytes([2, back, back + 1, 40, 40])
    stored += b"k\0" + bytes([1, 3, 1, 1, 1, 11, 40, 2, 36, 1])  # a map that holds the last
    assert flexbuffers.GetRoot(stored).AsMap["k"].AsVector[1].AsVector[0].IsVector
    assert "sha256" in options._flexible(stored, "custom")["custom"]


@pytest.mark.parametrize(
    ("table", "field", "wrap"),
    [
        ("values", "type", lambda inner: {"kind": "sequence", "item": inner}),
        ("values", "type", lambda inner: {"kind": "tuple", "items": [inner]}),
        ("nodes", "attributes", lambda inner: {"k": [inner and inner["k"]]}),
    ],
)
def test_saved_types_and_attributes_nest_only_so_deep(table, field, wrap):
    saved = json.loads(opscope.draw(b"digraph { a -> b }").text("json"))
    for _ in range(150):
        saved[table][0][field] = wrap(saved[table][0].get(field))
    with pytest.raises(opscope.OpscopeError, match="nested over 100 levels"):
        opscope.load(json.dumps(saved).encode())


def test_a_size_that_no_tensor_has_is_not_counted(cli):
    shape = "9" * 40 + f",{'9' * 40}" * 200
    weight = f'def forward(self, p_w: "f32[{shape}]"):\n return p_w'
    assert cli("info", "-", stdin=weight.encode())[::2] == (0, "")


@pytest.mark.parametrize("doubling", ["Concat<axis=0>", "Gather"])
def test_shapes_that_double_at_each_op_do_not_hang(doubling):
    first = "Shape" if "Concat" in doubling else "Identity"
    ops = "".join(f"s{n + 1} = {doubling}(s{n}, s{n})\n" for n in range(40))
    graph = f"g (int64[2, 3] x) => (int64[] s40) {{ s0 = {first}(x)\n {ops} d = Det(x) }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {graph}')
    command = [*COMMAND, "info", "-", "--json"]  # for Det, onnx is asked
    done = subprocess.run(command, input=model.SerializeToString(), capture_output=True)
    assert (done.returncode, json.loads(done.stdout)["ops"]) == (0, 42)
    assert done.stderr.startswith(b"opscope: warning: onnx's shape inference failed")
    assert done.stderr.count(b"\n") == 1
    with pytest.warns(opscope.OpscopeWarning, match="shape inference failed"):
        assert len(opscope.load(model).nodes) == 42


def test_a_recursive_onnx_function_is_not_given_to_shape_inference():
    with pytest.warns(opscope.OpscopeWarning, match="shape inference is skipped"):
        assert len(opscope.load(onnx_calls(1, "y = l.f0(x)").SerializeToString()).nodes) == 4
