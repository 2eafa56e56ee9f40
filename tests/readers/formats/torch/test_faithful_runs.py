"""A run leaves training as it was, and its trace says all that the program did."""

import copy
import random
from dataclasses import dataclass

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
    assert opscope.diff(old, twin, **options).text().startswith("the same:")
    assert not opscope.diff(old, zeroed, **options).same
    assert opscope.diff(old, zeroed, weights=False, **options).same


def test_a_lazy_module_behind_a_function_stays_usable(torch):
    lazy = torch.nn.LazyLinear(3)
    opscope.load(lambda x: lazy(x), args=torch.ones(2, 5))
    assert lazy(torch.ones(2, 5)).shape == (2, 3)
