"""Text readers match usual lines at once. That must give what reading piece by piece gives."""

import re
from collections import Counter
from random import Random

import pytest

import opscope
from opscope.readers.formats.mlir import statements, syntax, templates
from opscope.readers.formats.torch import plain_lines
from opscope.readers.formats.xla import hlo_syntax, scopes
from opscope.support.errors import collecting_warnings
from tests.helpers.support import DATA
from tools import fuzz

SHORTCUTS = {
    hlo_syntax: ("_HEADING_LINE", "_INSTRUCTION_LINE", "_TYPED_OPERANDS"),
    scopes: ("_PLAIN",),
    statements: ("_STATEMENT_LINE", "_ALIAS_LINE"),
    syntax: ("_PLAIN_ARGUMENT",),
    templates: ("_CLOSED_QUOTES",),
    plain_lines: ("_LINE",),
}

HLO = """HloModule m

%sum (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1), metadata={op_name="b"}
  ROOT %s = f32[] add(f32[] %a, f32[] %b)
}

ENTRY main {
  x = f32[2,3]{1,0} parameter(0), sharding={replicated}, metadata={op_name="p[\\'x\\']"}
  c = f32[] constant(-inf)
  k = s32[2]{0:T(8)} constant({1, 2})
  r = f32[2] reduce(x, c), dimensions={1}, to_apply=%sum, metadata={op_name="jit(f)/jvp(a)/sum"}
  q = f32[2] reduce(x, c), dimensions={1}, to_apply=sum, metadata={op_name="jit(f)/a/b/sum"}
  n = f32[2] negate(r), metadata={op_type="N" op_name="jit(f)/transpose(jvp(a))/neg" \
source_file="f.py" source_line=3}, backend_config={"a":["}"]}
  t = (f32[2], /*index=1*/f32[2]) tuple(n, /*index=1*/q), sharding={{replicated}, {replicated}}
  ROOT g = f32[2] get-tuple-element(t), index=0, control-predecessors={n}
}
"""
MLIR = """#a = loc("jit(f)/a/add"(#b))
func.func @main(%x: tensor<2xf32> loc("x"), %m: memref<2xf32>) -> tensor<2xf32> {
  %c = stablehlo.constant dense<1.5> : tensor<f32> loc(#a)
  %d = stablehlo.constant dense<2> : tensor<f32> loc(#b)
  %e = "stablehlo.constant"() <{value = dense<3> : tensor<f32>}> : () -> tensor<f32>
  %f = "stablehlo.constant"() <{value = dense<4> : tensor<f32>}> : () -> tensor<f32>
  %0 = stablehlo.reduce(%x init: %c) applies stablehlo.add across dimensions = [0] \
: (tensor<2xf32>, tensor<f32>) -> tensor<f32> loc("g"("f.py":1:2))
  %1 = "stablehlo.reduce"(%x, %d) <{dimensions = array<i64: 0>}> ({
  ^bb0(%l: tensor<f32> loc(unknown), %r: tensor<f32>):
    %s = "stablehlo.add"(%l, %r) : (tensor<f32>, tensor<f32>) -> tensor<f32> loc(#a)
    "stablehlo.return"(%s) : (tensor<f32>) -> ()
  }) : (tensor<2xf32>, tensor<f32>) -> tensor<f32> loc(#a)
  %2:2 = my.op %0, %1 {k = "%1", n = 1 : i32} : f32, f32
  %3 = my.op(%2#0 : f32, k = 3) : f32
  %4 = call @main(%x, %m) : (tensor<2xf32>, memref<2xf32>) -> tensor<2xf32>
  linalg.fill ins(%2#1 : f32) outs(%m : memref<2xf32>)
  return %4 : tensor<2xf32> loc(#b)
}
#b = loc(callsite("f.py":3:4 at #c))
#c = loc("f.py":5:6 to :7)
"""
FX = """class G(torch.nn.Module):
    def forward(self, L_x_: "f32[2]", y: "f32[2]"):
        x = L_x_
        # File: f.py:3 in forward, code: a = x + y
        a: "f32[2][1]cuda:0" = torch.ops.aten.add.Tensor(x, y, alpha = 2);  y = None
        b: "f32[2]" = torch.ops.aten.clamp.default(a, max = x, min = a);  a = x = None

        c = b.view(-1, 1e-05, 'cpu', inf, device(type='cpu'), torch.float32)
        d: "Sym(s0)" = math.floor(c)
        e = c[(slice(None, d, None), Ellipsis)]
        e += b;  f = e
        g = torch.ops.my.fill.default([e, b]);  g = None
        body = self.body_graph_0
        h = torch.ops.higher_order.wrap(body, f);  body = None
        i = h == f
        return (i,)

    class body_graph_0(torch.nn.Module):
        def forward(self, f):
            g = self.norm(f)
            h = g.T
            return h
"""
SAMPLES = {"hlo": HLO, "mlir": MLIR, "fx-text": FX}
ODD = [*"\"'()[]{}<>,=:%#^ \n\\", "//", "/*", "*/", " loc(", '"""', "self", "torch", "\n\n"]


def outcome(content, format):
    with collecting_warnings(warnings := []), fuzz.time_limit(10):
        try:
            model = opscope.load(content, input_format=format)
        except opscope.OpscopeError as error:
            return "error", str(error)
    return "model", repr((model.graphs, model.nodes, model.values, model.scopes)), model, warnings


def piece_by_piece(content, format):
    with pytest.MonkeyPatch.context() as patch:
        for module, names in SHORTCUTS.items():
            for name in names:
                patch.setattr(module, name, re.compile("(?!)"))
        return outcome(content, format)


def damaged(text, random):
    """Edit the text, and then repeat an edited line with other names, as a later layer would."""
    if random.random() < 0.5:
        edited = fuzz.mutate(text.encode(), random).decode(errors="replace")
    else:
        at = random.randrange(len(text))
        edited = text[:at] + random.choice(ODD) + text[at + random.randrange(2) :]
    lines, whole = edited.split("\n"), text.split("\n")
    at = next((at for at, line in enumerate(lines) if line not in whole), 0)
    names = re.findall(r"(?<=%)\w+|\b[a-z]\b|(?<=dense<)\d", text)
    if random.random() < 0.7:
        again = re.sub(
            r"(?<=%)\w+|\b[a-z]\b|(?<=dense<)\d", lambda _: random.choice(names), lines[at]
        )
        lines.insert(at + 1, again)
    return "\n".join(lines).encode()


@pytest.mark.parametrize("format", SAMPLES)
def test_damaged_text_gives_the_same_model_or_the_same_error(format):
    random, kinds = Random(0), Counter()
    for content in [
        SAMPLES[format].encode(),
        *(damaged(SAMPLES[format], random) for _ in range(150)),
    ]:
        found = outcome(content, format)
        assert found == piece_by_piece(content, format), content.decode()
        kinds[found[0]] += 1
    assert min(kinds["model"], kinds["error"]) > 20


@pytest.mark.parametrize(
    "name",
    [
        "hlo/layers.hlo.txt",
        "mlir/layers.mlir",
        "mlir/layers.generic.mlir",
        "mlir/buffers.mlir",
        "mlir/buffers.generic.mlir",
        "torch/blocks.dynamo.txt",
        "fx/fx_graph_readable.py.txt",
    ],
)
def test_a_real_dump_gives_the_same_model(name):
    found = outcome(DATA / name, None)
    assert found[0] == "model" and found == piece_by_piece(DATA / name, None)


@pytest.mark.parametrize("format", SAMPLES)
@pytest.mark.parametrize("piece", ["(", "((((x))))", "x, ", ", k=1", '\\"', " ", "a = ", "%a, "])
def test_a_long_line_that_almost_matches_takes_no_long_search(format, piece):
    start, call, end = SAMPLES[format].partition(
        {"hlo": "negate(r)", "mlir": "my.op"}.get(format, "b.view(")
    )
    content = f"{start}{call}{piece * 2_000}({end}".encode()
    assert outcome(content, format) == piece_by_piece(content, format)
