"""Reading time on generated stacks of layers in each compiler's format.

It is set against the size of the file, and against the first release, which git has.
"""

import io
import subprocess
import tarfile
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
_FASTEST_LOAD = """
import sys, time, timeit
path, *release = sys.argv[1:]
sys.path[:0] = release
import opscope
load = lambda: opscope.load(path)
print(min(timeit.repeat(load, "import gc; gc.enable()", time.process_time, repeat=3, number=1)))
"""
_RELEASE = "790aa31"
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


def run(inputs: harness.Inputs) -> list[bool]:
    rows, growth, gain = [], {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        release, paths = _checkout(Path(scratch)), (Path(scratch, "small"), Path(scratch, "large"))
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
            if release and name != "TFLite":
                gain[name] = _fastest_load(paths[1], release) / _fastest_load(paths[1])
            times = f"{small:.2f} s", f"{large:.2f} s"
            sized = f"{sizes[1] / 1e6:.1f} MB", f"{run.megabytes:.0f} MB"
            rows.append((name, *times, *sized, f"{gain[name]:.1f}×" if name in gain else ""))
    counts = f"{_OPS:,} ops", f"{10 * _OPS:,} ops"
    header = ("format", *counts, "its size", "its memory", f"faster than {_RELEASE}")
    harness.table("Reading", header, rows)
    return [
        *(harness.target(f"{n}, ten times the ops", it, at_most=12) for n, it in growth.items()),
        *(harness.target(f"{n}, times faster", it, at_least=_GAIN) for n, it in gain.items()),
    ]


def _checkout(folder: Path) -> Path | None:
    """Return the source of the first release, if this checkout has that history."""
    command = ["git", "archive", _RELEASE, "src"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if done.returncode:
        print(f"- the comparison with {_RELEASE} is left out, as git does not have it")
        return None
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder / "src"


def _fastest_load(path: Path, *release: Path) -> float:
    output = harness.capped("-c", _FASTEST_LOAD, path, *release).output
    return float("inf") if output is None else float(output)
