"""Change one constant or op inside an idiom. Wherever the numbers change, so does its card.

The numbers are those of onnx's reference runtime, in float64 on the constants as they are stored.
"""

import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

import opscope
from opscope.analysis.flow import Flow
from opscope.analysis.folding import fold
from opscope.analysis.idioms import find_idioms

SHAPE = 2, 8, 8, 8
"""Equal sizes let a wrong axis broadcast."""
INPUTS = "x", "u", "v"
DTYPES = np.float64, np.float32, np.float16, ml_dtypes.bfloat16

IDIOMS = {
    "SiLU": "s = Sigmoid(x); y = Mul(x, s)",
    "SiLU by exp": "n = Neg(x); e = Exp(n); d = Add(e, 1.0); y = Div(x, d)",
    "GELU": """a = Div(x, 1.4142135623730951); e = Erf(a); b = Add(e, 1.0); c = Mul(x, b);
        y = Mul(c, 0.5)""",
    "GELU by tanh": """p = Pow(x, 3.0); a = Mul(p, 0.044715); b = Add(x, a);
        c = Mul(b, 0.7978845608028654); t = Tanh(c); d = Add(t, 1.0); h = Mul(x, 0.5);
        y = Mul(h, d)""",
    "Softmax": """m = ReduceMax(x, [-1]); d = Sub(x, m); e = Exp(d); s = ReduceSum(e, [-1]);
        y = Div(e, s)""",
    "RMSNorm": """p = Pow(x, 2.0); m = ReduceMean(p, [-1]); a = Add(m, 0.001); r = Sqrt(a);
        y = Div(x, r)""",
    "RMSNorm by a sum": """p = Mul(x, x); s = ReduceSum<keepdims=0>(p, [-1]);
        k = Unsqueeze(s, [3]); m = Div(k, 8.0); a = Add(m, 0.001); r = Sqrt(a);
        i = Reciprocal(r); y = Mul(x, i)""",
    "LayerNorm": """m = ReduceMean(x, [-1]); d = Sub(x, m); p = Pow(d, 2.0);
        w = ReduceMean(p, [-1]); a = Add(w, 0.001); r = Sqrt(a); y = Div(d, r)""",
    "RotaryEmbedding": """l = Slice(x, [0], [4], [-1]); h = Slice(x, [4], [8], [-1]); n = Neg(h);
        r = Concat<axis=-1>(n, l); a = Mul(x, u); b = Mul(r, v); y = Add(a, b)""",
    "Attention": """k = Transpose<perm=[0,1,3,2]>(u); s = MatMul(x, k); c = Mul(s, 0.125);
        p = Softmax<axis=-1>(c); y = MatMul(p, v)""",
    "Attention with a mask": """k = Transpose<perm=[0,1,3,2]>(u); s = MatMul(x, k); c = Div(s, 4.0);
        w = Where(mask, c, -30000.0); p = Softmax<axis=-1>(w); y = MatMul(p, v)""",
    "Linear": "m = MatMul(x, weight); y = Add(m, bias)",
}
SIBLINGS = (
    ("Add", "Sub", "Mul", "Div", "Max", "Min"),
    ("Sigmoid", "Tanh", "Erf", "Exp", "Neg", "Sqrt", "Reciprocal", "Relu", "Abs", "Identity"),
    ("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"),
    ("Softmax", "LogSoftmax", "Hardmax"),
)
NUMBER = r"-?\d+\.\d+"


def replaced(text, match, new):
    return text[: match.start()] + new + text[match.end() :]


def mutants(text):
    for found in re.finditer(NUMBER, text):
        number = float(found[0])
        for other in number * 1.02, number * 0.5, -number, number + 1, number - 1, 0.0:
            yield replaced(text, found, f"{other:.17f}")
    for found in re.finditer(r"(?<=\[)-?\d(?=\])|(?<=axis=)-1", text):
        for step in -1, 1:
            yield replaced(text, found, str(int(found[0]) + step))
    for found in re.finditer(r"\[0,1,3,2\]", text):
        yield from (replaced(text, found, order) for order in ("[0,1,2,3]", "[0,2,3,1]"))
    for found in re.finditer(r"[A-Z]\w+", text):
        siblings = next((group for group in SIBLINGS if found[0] in group), ())
        yield from (replaced(text, found, other) for other in siblings if other != found[0])
    for found in re.finditer(r"([\w.-]+), ([\w.-]+)\)", text):
        yield replaced(text, found, f"{found[2]}, {found[1]})")
    for found in re.finditer(r"(\w) = ([^;]*);", text):
        name, call = found.groups()
        for bound in "Min(inner, 6.0)", "Max(inner, -100.0)", "Add(inner, 0.0001)":
            yield replaced(text, found, f"inner = {call}; {name} = {bound};")


def built(text, stored, computed):
    """Return the model with its constants rounded to one dtype, in which or another it computes."""
    random = np.random.default_rng(0)
    constants = {"weight": random.normal(size=(8, 8)), "bias": random.normal(size=8)}

    def named(found):
        constants[name := f"constant{len(constants)}"] = np.array(
            [int(found[1])] if found[1] else float(found[0])
        )
        return name

    body = re.sub(rf"\[(-?\d+)\]|{NUMBER}", named, text).replace(";", " ")
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> g () => () {{{body}}}')
    code = helper.np_dtype_to_tensor_dtype(np.dtype(computed))
    model.graph.input.extend(helper.make_tensor_value_info(name, code, SHAPE) for name in INPUTS)
    model.graph.input.append(helper.make_tensor_value_info("mask", onnx.TensorProto.BOOL, (8, 8)))
    model.graph.output.append(helper.make_tensor_value_info("y", code, None))
    model.graph.initializer.extend(
        numpy_helper.from_array(it if it.dtype == int else it.astype(stored).astype(computed), name)
        for name, it in constants.items()
    )
    return model


def numbers(text, dtype):
    random, runtime = np.random.default_rng(1), ReferenceEvaluator(built(text, dtype, np.float64))
    mask = np.tri(8, dtype=bool)
    feeds = ({it: random.normal(size=SHAPE) * scale for it in INPUTS} for scale in (0.01, 1, 60))
    with np.errstate(all="ignore"):
        return [runtime.run(None, it | {"mask": mask})[0] for it in feeds]


def cards(text, dtype):
    """Return each idiom's card, and the ops that are on none."""
    folding = fold(Flow(opscope.load(built(text, dtype, dtype))), simplify=True)
    idioms = find_idioms(folding)
    inside = {op.id for idiom in idioms for op in idiom.ops}
    raw = [op.op for op in folding.shown if op.id not in inside]
    return [(idiom.name, idiom.parameters) for idiom in idioms], raw


def agree(a, b):
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-6, atol=1e-9)


@pytest.mark.filterwarnings("ignore")  # some mutants' shapes do not fit
@pytest.mark.parametrize("dtype", DTYPES, ids=lambda it: it.__name__)
@pytest.mark.parametrize("name", IDIOMS)
def test_a_change_to_the_numbers_changes_the_card(name, dtype):
    card, right = cards(IDIOMS[name], dtype), numbers(IDIOMS[name], dtype)
    assert ([found for found, _ in card[0]], card[1]) == ([name.split()[0]], [])
    hidden = []
    for mutant in mutants(IDIOMS[name]):
        if cards(mutant, dtype) == card and not _computes(mutant, dtype, right):
            hidden.append(mutant)
    assert hidden == []


def _computes(text, dtype, right):
    try:
        return all(map(agree, numbers(text, dtype), right))
    except (ValueError, IndexError, TypeError, RuntimeError):  # it is no valid model
        return True
