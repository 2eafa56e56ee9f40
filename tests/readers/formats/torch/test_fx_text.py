"""FX graphs as PyTorch prints them, against the live graphs that they were printed from."""

import os
import subprocess
import sys

import pytest

import opscope
from opscope.ir import ScalarType, TensorType
from opscope.readers.completion import completed
from opscope.readers.formats.torch import fx_text, printouts
from tests.helpers.support import DATA, op, sources, value, wiring

INDUCTOR = DATA / "fx/fx_graph_readable.py.txt"


@pytest.fixture(scope="module")
def net(torch):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU())

        def forward(self, x):
            first, second = self.layers(x).split(4, dim=1)
            hidden = torch.cat([second, first], 1) * x
            hidden += 1
            hidden[0] = -hidden[1]
            hidden = hidden.masked_fill((hidden > 2) & ~(x < 0), float("-inf")).to(torch.float16)
            return (hidden[..., None, 1:3].reshape(x.shape[0], -1) ** 2).sum(), hidden.T, x * x

    return Net()


def assert_printed_like_live(module, **options):
    live = opscope.load(module)
    printed = opscope.load(module.print_readable(print_output=False, **options).encode())
    assert wiring(printed) == wiring(live)
    for ours, theirs in zip(printed.graphs.values(), live.graphs.values(), strict=True):
        assert [printed.values[id].name for id in ours.outputs] == [
            live.values[id].name for id in theirs.outputs
        ]
    for ours, theirs in zip(printed.nodes.values(), live.nodes.values(), strict=True):
        assert (ours.name, ours.bodies) == (theirs.name, theirs.bodies)
        type = theirs.results and live.values[theirs.results[0]].type
        if isinstance(type, TensorType):
            found = printed.values[ours.results[0]].type
            assert (found.dtype, found.shape) == (type.dtype, type.shape)
    return printed


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_graphs_of_torch_compile(torch, net, dynamic):
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.partitioners import default_partition

    checked = []

    def check(module, *_):
        options = {"colored": dynamic, "include_stride": dynamic, "expanded_def": dynamic}
        checked.append(assert_printed_like_live(module, **options))
        return module

    def partition(joint, *args, **kwargs):
        return default_partition(check(joint), *args, **kwargs)

    def backend(module, inputs):
        return aot_autograd(fw_compiler=check, partition_fn=partition)(check(module), inputs)

    torch.compiler.reset()
    torch.compile(net, backend=backend, dynamic=dynamic)(torch.ones(3, 8))
    dynamo = checked[0]
    assert len(checked) >= 3
    assert {"iadd", "setitem", "getattr", "and_", "linear"} <= {n.op for n in dynamo.nodes.values()}
    assert op(dynamo, "masked_fill").attributes == {"#2": float("-inf")}
    assert "test_fx_text.py:" in op(dynamo, "cat").source
    assert dynamo.values[op(dynamo, "linear").operands[1]].kind == "weight"


def test_an_exported_program_with_bodies(torch):
    class Branching(torch.nn.Module):
        def forward(self, x):
            picked = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
            return {"top": torch.topk(picked, 2)[0], "rows": x.new_ones(x.shape[0] * 2)}

    rows = ({0: torch.export.Dim("rows")},)
    program = torch.export.export(Branching(), (torch.ones(3, 8),), dynamic_shapes=rows)
    printed = assert_printed_like_live(program.graph_module)
    assert list(op(printed, "higher_order.cond").bodies) == ["then", "else"]
    assert printed.values[op(printed, "mul").results[0]].type == ScalarType("int")
    assert wiring(opscope.load(str(program).encode())) == wiring(printed)


def test_a_submodule_that_two_ops_use_is_one_function(torch):
    root, graph = torch.nn.Module(), torch.fx.Graph()
    root.block = torch.fx.symbolic_trace(torch.nn.ReLU())
    x = graph.placeholder("x")
    for _ in range(2):
        x = graph.call_function(torch.ops.higher_order.wrap, (graph.get_attr("block"), x))
    graph.output(x)
    printed = assert_printed_like_live(torch.fx.GraphModule(root, graph))
    assert [graph.kind for graph in printed.graphs.values()] == ["main", "function"]


def test_a_called_module_has_a_path_but_no_class(torch):
    traced = torch.fx.symbolic_trace(torch.nn.Sequential(torch.nn.Sequential(torch.nn.ReLU())))
    model = opscope.load(traced.print_readable(print_output=False).encode())
    assert model.scope_path(op(model, "call_module").scope) == "0/0"


def test_a_log_holds_several_graphs(torch, tmp_path):
    path = tmp_path / "log.txt"
    script = (
        "import torch; net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU()); "
        "torch.compile(net, backend='aot_eager')(torch.ones(3, 8))"
    )
    environment = os.environ | {"TORCH_LOGS": "graph_code,aot_graphs"}
    with path.open("wb") as log:
        subprocess.run([sys.executable, "-c", script], env=environment, stderr=log, check=True)
    assert "[__aot_graphs]" in path.read_text()
    dynamo, forward, backward = printouts.split(path.read_text())
    assert forward.title.startswith("Forward graph")
    model = fx_text.parse(dynamo)
    assert sources(model, op(model, "relu")) == ["linear"]
    with pytest.warns(opscope.OpscopeWarning, match="holds 3 dumps; reading the last, Backward"):
        assert opscope.load(path) == completed(fx_text.parse(backward))


@pytest.mark.parametrize(
    "prefix",
    [
        "[rank3]:V0101 10:00:00.000000 12 torch/_inductor/compile_fx.py:9] [0/0_1] [__post_grad] ",
        "[2024-01-01 10:00:00,000] [0/0] torch._dynamo.output_graph.__graph_code: [DEBUG] ",
        "    ",
    ],
)
def test_other_prefixes_change_nothing(prefix):
    lines = INDUCTOR.read_text().splitlines(keepends=True)
    assert opscope.load("".join(prefix + line for line in lines).encode()) == opscope.load(INDUCTOR)


def test_inductors_debug_file():
    model = opscope.load(INDUCTOR)
    assert value(model, "gt").type == TensorType("bool", (3, 8))
    assert op(model, "aten.full.default").attributes["device"] == "cpu"


def printed(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    return f'def forward(self, x: "f32[2]"):\n{body}'.encode()


def test_nothing_in_the_text_is_run(tmp_path):
    model = opscope.load(printed(f"y = open({str(tmp_path / 'made')!r}, 'w')", "return y"))
    assert op(model, "open")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (printed("y = torch.abs(x"), "line 2, column 18: .* was never closed"),
        (printed("y = torch.abs(x)"), "line 2, column 1: the graph ends without a return"),
        (printed("if x: pass", "return x"), "line 2, column 5: not a statement that FX prints"),
        (printed(f"y = f({'1 + ' * 900}1)", "return y"), "line 2, column 5: not a statement"),
        (
            b"graph():\n    %x : [num_users=1] = placeholder[target=x]\n",
            "save module.print_readable",
        ),
        (b"class Net:\n    def forward(self, x):\n        return x\n", "not a graph in a format"),
    ],
)
def test_bad_text_is_refused_with_its_place(text, message):
    with pytest.raises(opscope.OpscopeError, match=message):
        opscope.load(text)
