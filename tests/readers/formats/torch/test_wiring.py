"""Wiring agrees with PyTorch: each output that an input changes is downstream of that input."""

import copy

import pytest

import opscope
from opscope.analysis.flow import Flow, reach

# Each body has the inputs a, b and c. It returns p and q, and each goes through one last op.
PROGRAMS = {
    "setitem": "p = a.exp(); p[:, 0] = b[:, 1].sin(); q = c.cos()",
    "two writes": "p = a.exp(); p[0] = b[0]; q = p.sin(); p[1] = c[1]",
    "view before the write": "p = a.exp(); q = p.t()[1:]; p += b",
    "write to a view": "p = a.exp(); p.view(-1)[:4].mul_(b[0]); q = c.abs()",
    "split": "p = a.exp(); r, q = p.chunk(2); r.copy_(b[:2]); q.add_(c[:2])",
    "out": "p = a.exp(); q = p[0]; torch.add(b, c, out=p)",
    "foreach": "p, q = a.exp(), a.cos(); torch._foreach_add_([p, q], [b, c])",
    "masks": "p = a.exp(); p[b > 0.5] = 0; q = a.cos(); q.masked_fill_(c > 0.5, 1)",
    "index": "i = torch.zeros(4, dtype=torch.long); i.copy_(b.argmax(0)); p = a.exp()[i]; q = c",
    "casts": "p = a.exp(); p.float().contiguous().add_(b); q = a.cos(); q.T.detach().sub_(c)",
    "in place by flag": "p = a - b; q = p[0]; F.relu(p, inplace=True); self.act(p); p.add_(c)",
    "dropout": "p = a.exp(); F.dropout(p, training=False).add_(b); q = c",
    "buffer": "self.total.add_(b); p = self.total * a; self.total[0] = c[0]; q = self.total.sum()",
    "statistics": "p = self.norm(b); q = self.norm.running_mean + c[0]",
    "an input": "a[0] = b[0]; p = a.sum(0); q = c",
    "custom op": "p = a.exp(); torch.ops.wiring.accumulate(p[0], b[0]); q = c",
    "no grad": "p = a.exp()\nwith torch.no_grad(): q = p[0].add_(b[0])\nq.mul_(c[0])",
    "cond": "p = torch.cond(a.sum() > 0, lambda x, y: x * y, lambda x, y: x + y, (b, c)); q = a",
    "while": """step = lambda i, x, y: (i + 1, y.clone(), x * c)
_, p, q = torch.while_loop(lambda i, x, y: i < 3, step, (torch.tensor(0), a, b))""",
}


@pytest.fixture(scope="module")
def program_of(torch):
    @torch.library.custom_op("wiring::accumulate", mutates_args=["total"])
    def accumulate(total: torch.Tensor, part: torch.Tensor) -> None:
        total.add_(part)

    def build(body):
        lines = "".join(f"  {line}\n" for line in body.split("\n"))
        names = {"torch": torch, "F": torch.nn.functional}
        exec(f"def forward(self, a, b, c):\n{lines}  return p.tanh(), q.sigmoid()", names)
        module = type("Program", (torch.nn.Module,), {"forward": names["forward"]})()
        module.norm, module.act = torch.nn.BatchNorm1d(4), torch.nn.ELU(inplace=True)
        module.register_buffer("total", torch.zeros(4, 4))
        return module

    return build


def forms(torch, module, inputs, folder):
    """Yield the model of each form in which the program can arrive."""
    exported = torch.export.export(copy.deepcopy(module), copy.deepcopy(inputs))
    torch.export.save(exported, folder / "program.pt2")
    captured = []
    torch.compiler.reset()
    compiled = torch.compile(
        copy.deepcopy(module), fullgraph=True, backend=lambda g, _: captured.append(g) or g
    )
    compiled(*copy.deepcopy(inputs))
    yield from (opscope.load(exported), opscope.load(folder / "program.pt2"))
    for graph in (exported.graph_module, *captured):
        yield opscope.load(graph)
        yield opscope.load(graph.print_readable(print_output=False).encode())


def reached_types(model, name):
    flow = Flow(model)
    spellings = (name, f"l_{name}_", f"L_{name}_")
    (given,) = (id for id in model.main.inputs if model.values[id].name in spellings)
    reached = reach(flow, [op.id for op in flow.users.get(given, ())], "downstream")
    return {model.traits_of(model.nodes[id]).kind for id in reached}


@pytest.mark.parametrize("name", PROGRAMS)
def test_what_an_input_changes_is_downstream_of_it(torch, program_of, name, tmp_path):
    module = program_of(PROGRAMS[name])
    torch.manual_seed(0)
    inputs = tuple(torch.rand(4, 4) for _ in "abc")
    usual, changes = copy.deepcopy(module)(*copy.deepcopy(inputs)), {}
    for position, given in enumerate("abc"):
        perturbed = list(copy.deepcopy(inputs))
        perturbed[position] = -torch.rand(4, 4)
        pairs = zip(("tanh", "sigmoid"), usual, copy.deepcopy(module)(*perturbed), strict=True)
        if changed := {last for last, old, new in pairs if not old.equal(new)}:
            changes[given] = changed
    assert "b" in changes
    for model in forms(torch, module, inputs, tmp_path):
        for given, changed in changes.items():
            assert changed <= reached_types(model, given), (model.format, given)
        if name in ("setitem", "write to a view", "statistics"):  # and no more than that
            assert "sigmoid" not in reached_types(model, "b") or "sigmoid" in changes["b"]
