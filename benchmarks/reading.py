"""Reading time on generated stacks of layers in each compiler's format.

It is set against the file's size, against only splitting the file into tokens, and against the
checkout of an earlier release that `OPSCOPE_RELEASE` may name.
"""

import os
import tempfile
from pathlib import Path

import flatbuffers
import tflite

from benchmarks import harness
from benchmarks.transformer_hlo import transformer_hlo

_OPS = 2_000
_T, _ROW, _ONE = "tensor<8x8xf32>", "tensor<8xf32>", "tensor<f32>"
# Processor time of the load alone. Ten small loads take turns with one large one, so that both
# timings are as long, and as likely to meet a slow spell. The median round counts.
_LOAD = """
import sys, time, opscope
small, large = sys.argv[1:]
opscope.load(small)
def timed(path, loads):
    start = time.process_time()
    ops = [len(opscope.load(path).nodes) for _ in range(loads)]
    return (time.process_time() - start) / loads, ops[0]
rounds = [(*timed(small, 10), *timed(large, 1)) for _ in range(5)]
print(*sorted(rounds, key=lambda round: round[2] / round[0])[2])
"""
_AGAINST_TOKENS = """
import re, statistics, sys, time
path, *release = sys.argv[1:]
sys.path[:0] = release
import opscope
tokens = re.compile(r"\\w+|\\S")
def timed(work):
    start = time.process_time()
    work()
    return time.process_time() - start
def split():
    for line in open(path):
        tokens.findall(line)
print(statistics.median(timed(lambda: opscope.load(path)) / timed(split) for _ in range(5)))
"""
_GAIN = 3


def _hlo(ops: int) -> bytes:
    called, main = [], ["  %x0 = f32[8,8]{1,0} parameter(0)"]
    for i in range(ops // 5):
        shape, where = "f32[8,8]{1,0}", f'metadata={{op_name="jit(f)/jvp(layer{i})/op"}}'
        called += [
            f"%fused.{i} (p.{i}: f32[8,8]) -> f32[8,8] {{",
            f"  %p.{i} = {shape} parameter(0)",
            f"  %c.{i} = f32[] constant({i}.5)",
            f"  %b.{i} = {shape} broadcast(%c.{i}), dimensions={{}}, {where}",
            f"  ROOT %m.{i} = {shape} multiply(%p.{i}, %b.{i}), {where}",
            "}",
        ]
        main += [
            f"  %d.{i} = {shape} dot(%x{i}, %x0), lhs_contracting_dims={{1}}, {where}",
            f"  %x{i + 1} = {shape} fusion(%d.{i}), kind=kLoop, calls=%fused.{i}, {where}",
        ]
    return "\n".join(["HloModule m", *called, "ENTRY %main {", *main, "}"]).encode()


def _usual_layer(i: int) -> list[str]:
    return [
        f"%d{i} = stablehlo.dot_general %x{i}, %x0, contracting_dims = [1] x [0]"
        f" : ({_T}, {_T}) -> {_T}",
        f"%c{i} = stablehlo.constant dense<{i}.5> : {_ONE}",
        f"%r{i} = stablehlo.reduce(%d{i} init: %c{i}) applies stablehlo.add"
        f" across dimensions = [1] : ({_T}, {_ONE}) -> {_ROW}",
        f"%x{i + 1} = stablehlo.broadcast_in_dim %r{i}, dims = [0] : ({_ROW}) -> {_T}",
    ]


def _generic_layer(i: int) -> list[str]:
    return [
        f'%d{i} = "stablehlo.dot_general"(%x{i}, %x0) <{{dot_dimension_numbers = #stablehlo.dot<'
        "lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}>"
        f" : ({_T}, {_T}) -> {_T}",
        f'%c{i} = "stablehlo.constant"() <{{value = dense<{i}.5> : {_ONE}}}> : () -> {_ONE}',
        f'%r{i} = "stablehlo.reduce"(%d{i}, %c{i}) <{{dimensions = array<i64: 1>}}> ({{\n'
        f"^bb0(%a: {_ONE}, %b: {_ONE}):\n"
        f'%s = "stablehlo.add"(%a, %b) : ({_ONE}, {_ONE}) -> {_ONE}\n'
        f'"stablehlo.return"(%s) : ({_ONE}) -> ()\n'
        f"}}) : ({_T}, {_ONE}) -> {_ROW}",
        f'%x{i + 1} = "stablehlo.broadcast_in_dim"(%r{i})'
        f" <{{broadcast_dimensions = array<i64: 0>}}> : ({_ROW}) -> {_T}",
    ]


def _mlir(ops: int, layer=_usual_layer) -> bytes:
    count = ops // 5
    body = [f"  {line} loc(#loc{i})" for i in range(count) for line in layer(i)]
    places = [f'#loc{i} = loc("jit(f)/layer{i}/op"("f.py":{i}:1))' for i in range(count)]
    start, end = f"func.func @main(%x0: {_T}) -> {_T} {{", f"  return %x{count} : {_T}\n}}"
    return "\n".join([start, *body, end, *places]).encode()


def _fx(ops: int) -> bytes:
    lines = ['def forward(self, x0: "f32[8, 8]"):']
    for i in range(ops // 2):
        lines += [
            f"    # File: f.py:{i} in forward, code: x = (x @ x).sum(1)",
            f'    mm{i}: "f32[8, 8]" = torch.ops.aten.mm.default(x{i}, x0)',
            f'    x{i + 1}: "f32[8, 8]" = torch.ops.aten.cumsum.default(mm{i}, 1);  mm{i} = None',
        ]
    return "\n".join([*lines, f"    return (x{ops // 2},)"]).encode()


def _tflite(ops: int) -> bytes:
    """A chain of ADDs, which is the op that an empty operator code stands for."""
    builder = flatbuffers.Builder()

    def vector(items, put=builder.PrependUOffsetTRelative):
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            put(item)
        return builder.EndVector()

    def numbers(*items):
        return vector(items, builder.PrependInt32)

    def table(kind, **fields):
        getattr(tflite, f"{kind}Start")(builder)
        for name, field in fields.items():
            getattr(tflite, f"{kind}Add{name}")(builder, field)
        return getattr(tflite, f"{kind}End")(builder)

    names = (builder.CreateString(f"layer{i}/add") for i in range(ops + 1))
    tensors = [table("Tensor", Shape=numbers(8, 8), Name=name) for name in names]
    adds = [table("Operator", Inputs=numbers(i, 0), Outputs=numbers(i + 1)) for i in range(ops)]
    lists = {"Tensors": vector(tensors), "Operators": vector(adds)}
    main = table("SubGraph", Inputs=numbers(0), Outputs=numbers(ops), **lists)
    codes = vector([table("OperatorCode")])
    builder.Finish(table("Model", OperatorCodes=codes, Subgraphs=vector([main])), b"TFL3")
    return bytes(builder.Output())


_FORMATS = {
    "HLO": _hlo,
    "HLO, a transformer": transformer_hlo,
    "MLIR, usual form": _mlir,
    "MLIR, generic form": lambda ops: _mlir(ops, _generic_layer),
    "printed FX": _fx,
    "TFLite": _tflite,
}
_RELEASED_COST = {
    "HLO": 7.2,
    "HLO, a transformer": 6.5,
    "MLIR, usual form": 18.3,
    "MLIR, generic form": 13.7,
    "printed FX": 12.1,
}
"""What 790aa31 takes for each text, against splitting it into tokens."""


def run(inputs: harness.Inputs) -> list[bool]:
    rows, growth, cost, gain = [], {}, {}, {}
    release = os.environ.get("OPSCOPE_RELEASE")
    with tempfile.TemporaryDirectory() as scratch:
        paths = Path(scratch, "small"), Path(scratch, "large")
        for name, write in _FORMATS.items():
            sizes = [
                path.write_bytes(write(_OPS * n)) for path, n in zip(paths, (1, 10), strict=True)
            ]
            run = harness.capped("-c", _LOAD, *paths)
            if run.output is None:
                growth[name] = float("inf")
                continue
            small, small_ops, large, large_ops = map(float, run.output.split())
            assert (small_ops, large_ops) == (_OPS, 10 * _OPS)
            growth[name] = large / small
            if name in _RELEASED_COST:
                cost[name] = _against_tokens(paths[1])
                if release:
                    gain[name] = _against_tokens(paths[1], Path(release, "src")) / cost[name]
            times = f"{small:.2f} s", f"{large:.2f} s"
            ratios = (f"{table[name]:.1f}×" if name in table else "" for table in (cost, gain))
            rows.append(
                (name, *times, f"{sizes[1] / 1e6:.1f} MB", f"{run.megabytes:.0f} MB", *ratios)
            )
    counts = f"{_OPS:,} ops", f"{10 * _OPS:,} ops"
    header = ("format", *counts, "its size", "its memory", "against tokens", "gain on the release")
    harness.table("Reading", header, rows)
    return [
        *(
            harness.target(f"{name}, ten times the ops", it, at_most=12)
            for name, it in growth.items()
        ),
        *(
            harness.target(
                f"{name}, against tokens", it, at_most=round(_RELEASED_COST[name] / _GAIN, 1)
            )
            for name, it in cost.items()
        ),
        *(
            harness.target(f"{name}, gain on the release", it, at_least=_GAIN)
            for name, it in gain.items()
        ),
    ]


def _against_tokens(path: Path, *release: Path) -> float:
    output = harness.capped("-c", _AGAINST_TOKENS, path, *release).output
    return float("inf") if output is None else float(output)
