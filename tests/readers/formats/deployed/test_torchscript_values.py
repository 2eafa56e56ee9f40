"""The attributes, weights and constants of TorchScript, and what is written to them."""

import copy

import pytest

import opscope
from tests.helpers.support import DATA, need

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning"
)

SCALED = """graph(%self : __torch__.M, %x : Tensor):
  %t : {type} = prim::GetAttr[name="{name}"](%self)
  %z : Tensor = aten::mul(%x, %t)
  return (%z)
"""
COUNTER = """graph(%self : __torch__.M, %x : Tensor):
  %new : Tensor = aten::tanh(%x)
  {}
  {}
  %z : Tensor = aten::neg(%h)
  return (%z)
"""
GET, SET = '%h : Tensor = prim::GetAttr[name="h"](%self)', '= prim::SetAttr[name="h"](%self, %new)'


def verdict(old, new, **options):
    diff = opscope.diff(old, new, **options)
    return diff.text().partition(":")[0] if diff.same else "different"


def downstream(graph, query):
    return opscope.draw(graph, from_=query, depth="all").text("txt")


@pytest.mark.parametrize("type", ["float", "Tensor", "int[]", "__torch__.Packed"])
def test_a_printed_graph_that_reads_another_attribute_differs(type):
    old, new = (SCALED.format(type=type, name=name).encode() for name in ("scale", "warmth"))
    assert "scale → warmth" in opscope.diff(old, new).text()
    assert verdict(old, new) == "different"
    assert verdict(old, old) == "the same structure"


def test_a_print_has_only_the_first_digits_of_a_tensor():
    graph = """graph(%x : Tensor):
  %c : {}(requires_grad=0, device=cpu) = prim::Constant[value={{2}}]()
  %z : Tensor = aten::mul(%x, %c)
  return (%z)
"""
    rounded, whole = (graph.format(dtype).encode() for dtype in ("Double", "Long"))
    assert verdict(rounded, rounded) == "the same structure"
    assert verdict(whole, whole) == "the same"
    assert verdict(whole, rounded) == "different"


def test_another_device_differs():
    text = (DATA / "torchscript/cnn_traced.txt").read_bytes()
    assert "cuda:0" in opscope.diff(text, text.replace(b"device=cpu", b"device=cuda:0")).text()


def test_an_omitted_operand_keeps_its_place():
    graph = """graph(%x : Tensor, %y : Tensor, %size : int[], %eps : float, %fast : bool):
  %no : NoneType = prim::Constant()
  %z : Tensor = aten::layer_norm(%x, %size, {}, %eps, %fast)
  return (%z)
"""
    assert verdict(*(graph.format(it).encode() for it in ("%y, %no", "%no, %y"))) == "different"


def test_an_attribute_is_read_as_it_was_last_set():
    set_first, read_first = COUNTER.format(SET, GET).encode(), COUNTER.format(GET, SET).encode()
    assert "neg(" in downstream(set_first, "op:tanh")
    assert verdict(set_first, read_first) == "different"


@pytest.mark.parametrize("op", ["aten::rand_like", "prim::Print"])
def test_the_order_of_effects_counts(op):
    graph = "graph(%x : Tensor, %y : Tensor):\n  {}\n  {}\n  return (%a, %b)\n"
    lines = f"%a : Tensor = {op}(%x)", f"%b : Tensor = {op}(%y)"
    assert verdict(*(graph.format(*it).encode() for it in (lines, lines[::-1]))) == "different"


@pytest.mark.parametrize(
    "write",
    ["z.add_(y)", "z[0] = y", "torch.add(x, y, out=z)", "z.data.mul_(y)", "parts[0].sub_(y)"],
)
def test_a_write_in_place_is_followed(write):
    torch = need("torch")
    source = f"""
def f(x: Tensor, w: Tensor, parts: List[Tensor]):
    z, y = x.clone(), w.tanh()
    {write}
    return z.neg() + torch.cat(parts).neg()
"""
    assert "neg(" in downstream(torch.jit.CompilationUnit(source).f, "op:tanh")


def scaled(torch):
    class Scaled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.fc, self.scale, self.mode = torch.nn.Linear(16, 16), 0.5, "tanh"
            self.order, self.tables = [1, 0], {"shift": torch.ones(16)}
            self.register_buffer("mask", torch.ones(16, 16).tril())

        def forward(self, x):
            y = self.fc(x) * self.scale + self.tables["shift"]
            return (y.tanh() if self.mode == "tanh" else y).permute(self.order) * self.mask

    return Scaled().eval()


EDITS = {
    "weight": lambda net: net.fc.weight.data.zero_(),
    "bias": lambda net: net.fc.bias.data.add_(1e-6),
    "buffer": lambda net: net.mask.fill_(1),
    "float": lambda net: setattr(net, "scale", 0.50000001),
    "string": lambda net: setattr(net, "mode", "plain"),
    "list": lambda net: net.order.reverse(),
    "dict": lambda net: net.tables["shift"].add_(1e-6),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("how", ["script", "trace", "freeze"])
def test_a_live_module_is_compared_with_all_that_it_holds(how, edit):
    torch = need("torch")
    compiled = {
        "script": torch.jit.script,
        "trace": lambda net: torch.jit.trace(net, torch.ones(16, 16)),
        "freeze": lambda net: torch.jit.freeze(torch.jit.script(net)),
    }[how]
    net = scaled(torch)
    other = copy.deepcopy(net)
    assert verdict(compiled(net), compiled(other)) == "the same"
    EDITS[edit](other)
    assert verdict(compiled(net), compiled(other)) == "different"


def test_a_live_module_has_the_structure_of_its_print():
    torch = need("torch")
    net = scaled(torch)
    net.scale = 3**-0.5
    del net.mask
    net.mask = torch.nn.Parameter(torch.ones(16, 16))
    for module in torch.jit.script(net), torch.jit.trace(net, torch.ones(16, 16)):
        assert verdict(module, str(module.inlined_graph).encode()).startswith("the same structure")


@pytest.mark.parametrize("frozen", [False, True])
def test_packed_quantized_weights_are_compared(frozen):
    torch = need("torch")

    def quantized(net):
        script = torch.jit.script(torch.ao.quantization.quantize_dynamic(net).eval())
        return torch.jit.freeze(script) if frozen else script

    net = torch.nn.Sequential(torch.nn.Linear(16, 16))
    first = quantized(net)
    assert verdict(first, quantized(net)) == "the same"
    net[0].weight.data.mul_(2)  # the integers stay, and their scale doubles
    assert verdict(first, quantized(net)) == "different"


def test_weights_without_contents_weaken_the_verdict():
    torch = need("torch")
    layers = torch.nn.Sequential(*(torch.nn.Linear(16, 16, device="meta") for _ in range(2)))
    script = torch.jit.script(layers)
    assert verdict(script, script) == "the same structure"
    assert sum(value.kind == "weight" for value in opscope.load(script).values.values()) == 4
