"""An unrolled transformer of any size, as XLA prints it after fusion."""

from collections.abc import Sequence
from itertools import count

OPS_IN_A_LAYER = 40

_X, _SCORES, _WIDE = "f32[128,256]{1,0}", "f32[128,128]{1,0}", "f32[128,1024]{1,0}"
_ROWS, _GAINS, _ONE = "f32[128]{0}", "f32[256]{0}", "f32[]"
_PRODUCT = "lhs_contracting_dims={1}, rhs_contracting_dims={%d}"


def transformer_hlo(ops: int) -> bytes:
    """Return a module with this many ops, rounded down to whole layers."""
    module = _Module()
    x = module.parameter("tokens", _X)
    for layer in range(ops // OPS_IN_A_LAYER):
        x = _attention(module, x, f"layer_{layer}/attention")
        x = _mlp(module, x, f"layer_{layer}/mlp")
    return module.text().encode()


class _Module:
    def __init__(self) -> None:
        self.scope = ""
        self._called: list[str] = []
        self._lines: list[str] = []
        self._outer: list[str] = []
        self._numbers, self._parameter_numbers = count(), count()

    def parameter(self, label: str, shape: str) -> str:
        number = next(self._parameter_numbers)
        return self._add(shape, "parameter", [str(number)], f'op_name="{label}"')

    def op(self, shape: str, opcode: str, *operands: str, settings: str = "") -> str:
        place = f'source_file="model.py" source_line={10 + len(opcode)}'
        metadata = f'op_name="jit(forward)/{self.scope}/{opcode}" {place}'
        return self._add(shape, opcode, operands, metadata, settings)

    def open(self, *shapes: str) -> list[str]:
        """Start a computation of its own, and return its parameters."""
        self._outer, self._lines = self._lines, []
        return [self._add(shape, "parameter", [str(n)]) for n, shape in enumerate(shapes)]

    def close(self, kind: str) -> str:
        name, (*lines, root) = f"%{kind}.{next(self._numbers)}", self._lines
        self._called.append("\n".join([f"{name} {{", *lines, f"  ROOT {root.lstrip()}", "}\n"]))
        self._lines = self._outer
        return name

    def fusion(self, shape: str, *operands: str) -> str:
        settings = f"kind=kLoop, calls={self.close('fused_computation')}"
        return self.op(shape, "fusion", *operands, settings=settings)

    def linear(self, x: str, name: str, shape: str, weight: str) -> str:
        kernel = self.parameter(f"{self.scope}/{name}".replace("/", "."), f"f32[{weight}]{{1,0}}")
        return self.op(shape, "dot", x, kernel, settings=_PRODUCT % 0)

    def row_sums(self, x: str) -> str:
        self._add(_ONE, "add", self.open(_ONE, _ONE))
        settings = f"dimensions={{1}}, to_apply={self.close('region')}"
        return self.op(_ROWS, "reduce", x, self._add(_ONE, "constant", ["0"]), settings=settings)

    def text(self) -> str:
        return "\n".join(
            ["HloModule jit_forward\n", *self._called, "ENTRY %main {", *self._lines, "}\n"]
        )

    def _add(
        self, shape: str, opcode: str, given: Sequence[str], metadata: str = "", settings: str = ""
    ) -> str:
        name = f"%{opcode}.{next(self._numbers)}"
        parts = (f"{opcode}({', '.join(given)})", settings, metadata and f"metadata={{{metadata}}}")
        self._lines.append(f"  {name} = {shape} {', '.join(filter(None, parts))}")
        return name


def _norm(m: _Module, x: str, scope: str) -> str:
    m.scope = f"{scope}/norm"
    given = x, m.row_sums(x), m.parameter(f"{m.scope}/gain".replace("/", "."), _GAINS)
    x, sums, gains = m.open(_X, _ROWS, _GAINS)
    centred = m.op(_X, "subtract", x, m.op(_X, "broadcast", sums, settings="dimensions={0}"))
    m.op(_X, "multiply", centred, m.op(_X, "broadcast", gains, settings="dimensions={1}"))
    normed = m.fusion(_X, *given)
    m.scope = scope
    return normed


def _attention(m: _Module, x: str, scope: str) -> str:
    normed = _norm(m, x, scope)
    q, k, v = (m.linear(normed, name, _X, "256,256") for name in "qkv")
    scores = m.op(_SCORES, "dot", q, k, settings=_PRODUCT % 1)
    (inner,) = m.open(_SCORES)
    scale = m.op(_SCORES, "broadcast", m.op(_ONE, "constant", "0.0625"), settings="dimensions={}")
    m.op(_SCORES, "exponential", m.op(_SCORES, "multiply", inner, scale))
    weights = m.fusion(_SCORES, scores)
    given = weights, m.row_sums(weights)
    inner, sums = m.open(_SCORES, _ROWS)
    m.op(_SCORES, "divide", inner, m.op(_SCORES, "broadcast", sums, settings="dimensions={0}"))
    mixed = m.op(_X, "dot", m.fusion(_SCORES, *given), v, settings=_PRODUCT % 0)
    return m.op(_X, "add", x, m.linear(mixed, "out", _X, "256,256"))


def _mlp(m: _Module, x: str, scope: str) -> str:
    wide = m.linear(_norm(m, x, scope), "up", _WIDE, "256,1024")
    (inner,) = m.open(_WIDE)
    m.op(_WIDE, "multiply", inner, m.op(_WIDE, "tanh", inner))
    return m.op(_X, "add", x, m.linear(m.fusion(_WIDE, wide), "down", _X, "1024,256"))
