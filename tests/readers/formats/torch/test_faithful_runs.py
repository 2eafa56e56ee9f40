"""A run leaves training as it was, and its trace says all that the program did."""

import copy
import random
from dataclasses import dataclass
from functools import partial

import numpy
import pytest

import opscope
from benchmarks.tracing import dependencies

STEPS = 0


@pytest.fixture
def replay(torch):
    from benchmarks import replay

    return replay


def adam_with_a_schedule(torch, net):
    optimizer = torch.optim.AdamW(net.parameters(), lr=0.1)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma=0.5)
    scaler = torch.amp.GradScaler("cpu", growth_interval=1)

    def step(x):
        optimizer.zero_grad()
        scaler.scale(net(x).pow(2).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        schedule.step()

    return step


def accumulating(torch, net):
    optimizer, calls = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9), 0

    def step(x):
        nonlocal calls
        net(x).pow(2).sum().backward()
        if (calls := calls + 1) % 2 == 0:
            optimizer.step()
            optimizer.zero_grad()

    return step


def by_hand(torch, net):
    global STEPS
    STEPS, momenta = 0, {}

    def step(x):
        global STEPS
        STEPS += 1
        loss = net(x).pow(2).sum()
        weights = list(net.parameters())
        for weight, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
            momentum = momenta.setdefault(weight, torch.zeros_like(weight)).add_(gradient)
            weight.data = weight.data - 0.1 / STEPS * momentum
        return loss.item()

    return step


def in_a_trainer(torch, net):
    class Trainer:
        def __init__(self):
            self.parts = {"net": net, "optimizers": [torch.optim.Adam(net.parameters(), 0.1)]}
            self.average = torch.optim.swa_utils.AveragedModel(net)

        def step(self, x):
            self.parts["net"].zero_grad()
            (self.parts["net"](x) - self.average(x + 1)).pow(2).sum().backward()
            self.parts["optimizers"][0].step()
            self.average.update_parameters(self.parts["net"])

    return Trainer().step


@pytest.mark.parametrize("make_step", [adam_with_a_schedule, accumulating, by_hand, in_a_trainer])
def test_drawing_a_training_step_changes_no_later_one(torch, make_step):
    def trained(looks):
        torch.manual_seed(0)
        net = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))
        step = make_step(torch, net)
        for _ in range(4):
            x = torch.randn(3, 4)
            if looks:
                opscope.load(step, args=x + 1)
            step(x)
        return net.state_dict()

    torch.testing.assert_close(trained(looks=True), trained(looks=False), rtol=0, atol=0)


def test_a_pending_backward_pass_survives_a_traced_step(torch):
    net = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4))
    loss = net(torch.ones(3, 4)).sum()
    opscope.load(adam_with_a_schedule(torch, net), args=torch.ones(3, 4))
    loss.backward()
    assert torch.equal(net[1].bias.grad, torch.full((4,), 3.0))


def test_returned_literals_are_results(torch):
    @dataclass
    class Record:
        tensor: object
        other: object

    class Thing:
        def __init__(self, tensor, other):
            self.tensor, self.other = tensor, other

    def same(old, new):
        programs = (lambda x, it=it: it[0](x.sin(), it[1]) for it in (old, new))
        return opscope.diff(*programs, args=torch.ones(2), trace="eager").same

    literals = [0.5, 2.0, 2, True, "a", None, torch.int8, [0] * 99, [0] * 98 + [1]]
    for holder in Record, Thing, lambda *both: both, lambda a, b: {"a": a, "b": b}:
        for old in literals:
            assert [same((holder, old), (holder, new)) for new in literals] == [
                new is old for new in literals
            ]


def test_a_returned_item_comes_from_its_tensor(torch):
    model = opscope.load(lambda x: x.sum().item(), args=torch.ones(2), trace="eager")
    assert dependencies(model) == [{"x"}]


def test_memory_that_is_shared_without_an_op_keeps_its_edges(torch, replay):
    memory = {"whole": torch.zeros(2, 4)}
    memory["row"] = memory["whole"][1]

    def program(x):
        memory["row"].copy_(x)
        wrapped = torch.nn.Parameter(x.exp(), requires_grad=False)
        swapped = torch.empty(4)
        swapped.data = x.cos()
        return memory["whole"].sum(0), wrapped + 1, swapped + 1

    x = torch.rand(4)
    assert dependencies(opscope.load(program, args=x, trace="eager")) == [{"x"}] * 3
    assert replay.replays(program, x)


def test_random_programs_with_views_and_writes_replay(torch, replay):
    steps = [
        lambda a, b: a + b,
        lambda a, b: a.t(),
        lambda a, b: a.mul_(b.clone()),
        lambda a, b: a[0].copy_(b[1].clone()).expand(2, 2).clone(),
        lambda a, b: torch.add(b.clone(), 1, out=a),
        lambda a, b: torch.nn.Parameter(a, requires_grad=False),
        lambda a, b: a.data,
        lambda a, b: torch.nn.functional.dropout(a) * torch.tensor([1.0, 2.0]),
        lambda a, b: torch.stack([a, b]).to(torch.float64).sum(0).float(),
    ]
    for seed in range(30):
        chance = random.Random(seed)
        plan = [(chance.choice(steps), *chance.choices(range(2 + n), k=2)) for n in range(8)]

        def program(x, y, plan=plan):
            made = [x.sin(), y.sin()]
            for step, a, b in plan:
                made.append(step(made[a], made[b]))
            return made[0], made[-1].cos()

        assert replay.replays(program, torch.rand(2, 2), torch.rand(2, 2)), seed


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*deprecated")
@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("trace", [None, "eager", "fx"])
def test_the_weights_of_live_modules_are_compared(torch, trace, quantized):
    old = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU())
    twin, zeroed = copy.deepcopy(old), copy.deepcopy(old)
    torch.nn.init.zeros_(zeroed[0].weight)
    if quantized:
        old, twin, zeroed = map(torch.ao.quantization.quantize_dynamic, (old, twin, zeroed))
    options = {"args": torch.ones(1, 16), "trace": trace}
    if trace == "fx":
        (old, twin, zeroed), options = map(torch.fx.symbolic_trace, (old, twin, zeroed)), {}
    assert opscope.diff(old, twin, **options).verdict in ("the same", "the same on these inputs")
    assert not opscope.diff(old, zeroed, **options).same
    assert opscope.diff(old, zeroed, weights=False, **options).same


def test_a_first_step_of_a_lazy_module_only_initialises_it(torch):
    lazy = torch.nn.LazyLinear(3)
    optimizer = torch.optim.SGD(lazy.parameters(), lr=100)
    opscope.load(lambda x: (lazy(x).sum().backward(), optimizer.step()), args=torch.ones(2, 5))
    assert 0 < lazy.weight.abs().max() < 1 and lazy.weight.grad is None


def test_classes_hooks_generators_and_lent_memory_are_put_back(torch):
    class Counter:
        calls = 0

    chances = random.Random(0), numpy.random.default_rng(0)
    weight, total = torch.ones(2, requires_grad=True), torch.zeros(1)

    def step(x):
        Counter.calls += 1
        total.numpy()[0] += sum(chance.random() for chance in chances)
        weight.register_hook(lambda gradient: 2 * gradient)
        return x * weight

    opscope.load(step, args=torch.ones(2))
    weight.sum().backward()
    assert (Counter.calls, total.item(), weight.grad.tolist()) == (0, 0, [1, 1])
    assert chances[0].random() == random.Random(0).random()
    assert chances[1].random() == numpy.random.default_rng(0).random()


def through_a_diagonal(torch, x, variant):
    diagonal, early = torch.einsum("ii->i", y := x + 1), y * 2 if variant else None
    diagonal.zero_()
    return y * 2 if early is None else early


def through_numpy(torch, x, variant):
    (y := x + 1).numpy()[0] = variant
    return y * 2


def seeded(torch, x, variant):
    torch.manual_seed(100 + variant)
    return x + torch.rand(2)


def with_a_generator(torch, x, variant):
    return x + torch.rand(2, generator=torch.Generator().manual_seed(variant))


@pytest.mark.parametrize("trace", [None, "eager"])
@pytest.mark.parametrize("program", [through_a_diagonal, through_numpy, seeded, with_a_generator])
def test_what_no_schema_says_is_still_a_difference(torch, program, trace):
    old, new, x = (
        partial(program, torch, variant=0),
        partial(program, torch, variant=1),
        torch.eye(2),
    )
    assert not torch.equal(old(x), new(x))
    assert opscope.diff(old, old, args=x, trace=trace).same
    assert not opscope.diff(old, new, args=x, trace=trace).same


def test_a_write_by_numpy_replays(torch, replay):
    assert replay.replays(partial(through_numpy, torch, variant=5), torch.eye(2))


@pytest.mark.parametrize(
    "write", ["for t in [y, x + 2]:\n        t.add_(1)", "(y if bool(x.sum() > 0) else x).add_(1)"]
)
def test_a_script_writes_through_lists_and_branches(torch, write):
    def script(*lines):
        body = "".join(f"    {line}\n" for line in ("y = x + 1", *lines, "return z"))
        return torch.jit.CompilationUnit(f"def f(x: Tensor):\n{body}").f

    assert not opscope.diff(script("z = y * 2", write), script(write, "z = y * 2")).same
