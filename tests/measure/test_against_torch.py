"""Counts against PyTorch's own counter, and times from its own profiler."""

import json

import pytest

import opscope
from opscope import OpscopeError
from tests.helpers.support import need

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def architectures(torch):
    """Each is a function that returns a module and its inputs."""
    nn, functional, randn = torch.nn, torch.nn.functional, torch.randn

    class Net(nn.Module):
        def __init__(self, run, **modules):
            super().__init__()
            self.run = run
            for name, module in modules.items():
                setattr(self, name, module)

        def forward(self, x):
            return self.run(self, x)

    def heads(x, count):
        return x.unflatten(-1, (count, -1)).transpose(1, 2)

    def grouped_query(net, x):
        q, k, v = heads(net.q(x), 4), heads(net.k(x), 2), heads(net.v(x), 2)
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return net.o(y.transpose(1, 2).flatten(2))

    def cross(net, x):
        memory = x[:, :3]
        q, k, v = heads(net.q(x), 2), heads(net.k(memory), 2), heads(net.v(memory), 2)
        return functional.scaled_dot_product_attention(q, k, v)

    def mixer(net, x):
        x = torch.einsum("bsd,st->btd", x, net.tokens.weight)
        return torch.einsum("...id,...jd->...ij", x, net.channels(x))

    def tied():
        net = Net(lambda n, x: n.head(n.embed(x)), embed=nn.Embedding(30, 8), head=nn.Linear(8, 30))
        net.head.weight = net.embed.weight
        return net, torch.randint(30, (2, 5))

    def mobile():
        layers = nn.Conv2d(4, 12, 1), nn.BatchNorm2d(12), nn.Conv2d(12, 24, 3, 2, 1, groups=12)
        head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(24, 5)
        return nn.Sequential(*layers, nn.Hardswish(), *head), randn(2, 4, 9, 9)

    def unet():
        down, up = nn.Conv2d(3, 8, 3, 2, 1), nn.ConvTranspose2d(8, 6, 4, 2, 1, groups=2)
        net = Net(lambda n, x: torch.cat([n.up(n.down(x)), x], 1), down=down, up=up)
        return net, randn(1, 3, 8, 12)

    def linears(**widths):
        return {name: nn.Linear(16, width) for name, width in widths.items()}

    return {
        "mobile": mobile,
        "unet": unet,
        "wavenet": lambda: (
            nn.Sequential(nn.Conv1d(4, 8, 3, dilation=2, groups=2), nn.ConvTranspose1d(8, 3, 5, 3)),
            randn(2, 4, 20),
        ),
        "video": lambda: (
            nn.Sequential(nn.Conv3d(2, 4, (1, 3, 3)), nn.MaxPool3d(2), nn.Conv3d(4, 4, (2, 1, 1))),
            randn(1, 2, 4, 8, 8),
        ),
        "encoder": lambda: (
            nn.TransformerEncoderLayer(16, 2, 24, batch_first=True),
            randn(2, 7, 16),
        ),
        "grouped_query": lambda: (
            Net(grouped_query, **linears(q=16, k=8, v=8, o=16)),
            randn(2, 5, 16),
        ),
        "cross": lambda: (Net(cross, **linears(q=8, k=8, v=12)), randn(2, 5, 16)),
        "mixer": lambda: (
            Net(mixer, tokens=nn.Linear(7, 5, bias=False), channels=nn.Linear(6, 6)),
            randn(2, 5, 6),
        ),
        "lstm": lambda: (
            Net(lambda n, x: n.rnn(x)[0], rnn=nn.LSTM(6, 8, 2, bidirectional=True)),
            randn(3, 2, 6),
        ),
        "gru": lambda: (
            Net(lambda n, x: n.rnn(x)[0], rnn=nn.GRU(6, 8, batch_first=True)),
            randn(2, 3, 6),
        ),
        "tied": tied,
    }


NAMES = "mobile unet wavenet video encoder grouped_query cross mixer lstm gru tied".split()  # noqa: SIM905


def counted_by_torch(torch, run):
    """The fused CPU kernels of attention and LSTM have no formula there, so they are off."""
    attention = need("torch.nn.attention")
    with (
        torch.backends.mkldnn.flags(enabled=False),
        attention.sdpa_kernel(attention.SDPBackend.MATH),
        need("torch.utils.flop_counter").FlopCounterMode(display=False) as counter,
    ):
        run()
    return counter.get_total_flops() // 2


@pytest.mark.parametrize("name", NAMES)
def test_multiply_adds_are_those_of_the_flop_counter(name, torch, tmp_path):
    need("onnxscript")
    module, x = architectures(torch)[name]()
    module.eval()
    expected = counted_by_torch(torch, lambda: module(x))
    program = torch.export.export(module, (x,))
    torch.export.save(program, tmp_path / "m.pt2")
    torch.onnx.export(program, (x,), tmp_path / "m.onnx", verbose=False)

    saved, exported = (opscope.cost(tmp_path / file) for file in ("m.pt2", "m.onnx"))
    assert expected > 0
    assert (saved.macs, saved.uncounted) == (expected, {})
    assert (exported.macs, exported.uncounted) == (expected, {})
    assert saved.parameters == sum(weight.numel() for weight in module.parameters())
    assert saved.weight_bytes == 4 * saved.parameters


@pytest.mark.parametrize("name", ["unet", "cross"])
def test_a_backward_pass_is_counted(name, torch):
    module, x = architectures(torch)[name]()
    if name == "unet":  # the flop counter overlooks groups in a weight's gradient
        module.up = torch.nn.ConvTranspose2d(8, 6, 4, 2, 1)

    def step(weights, x):
        loss = torch.func.functional_call(module, weights, x).sum()
        return torch.autograd.grad(loss, list(weights.values()))

    weights = dict(module.named_parameters())
    graph = need("torch.fx.experimental.proxy_tensor").make_fx(step)(weights, x)
    assert opscope.cost(graph).macs == counted_by_torch(torch, lambda: step(weights, x))


def test_buffers_are_apart_from_parameters(torch):
    module, x = architectures(torch)["mobile"]()
    report = json.loads(opscope.cost(torch.export.export(module.eval(), (x,))).text("json"))
    assert (report["buffers"], report["buffer_bytes"]) == (25, 24 * 4 + 8)


def traced(torch, module, x, path, runs=4):
    with torch.no_grad(), torch.profiler.profile(record_shapes=True) as profiler:
        for _ in range(runs):
            module(x)
    profiler.export_chrome_trace(str(path))
    return path


@pytest.mark.parametrize("decomposed", [False, True])
def test_a_trace_lands_on_the_modules_that_ran(decomposed, torch, tmp_path):
    nn = torch.nn
    layers = nn.Linear(16, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 4)
    module, x = nn.Sequential(*layers).eval(), torch.randn(512, 16)
    program = torch.export.export(module, (x,))
    trace = traced(torch, module, x, tmp_path / "trace.json")

    result = opscope.cost(program.run_decompositions() if decomposed else program, profile=trace)
    report = json.loads(result.text("json"))
    assert "median of 3 runs" in report["timed_by"]
    assert all(op["time_us"] > 0 for op in report["ops"] if op["flops"])
    # The trace's own times of the first two linear layers, without the warm-up.
    name = "aten::addmm" if decomposed else "aten::linear"
    events = json.loads(trace.read_text())["traceEvents"]
    times = [
        event["dur"] for event in sorted(events, key=lambda e: e["ts"]) if event["name"] == name
    ]
    first, middle, _ = (op["time_us"] for op in report["ops"] if op["macs"])
    assert middle / first == pytest.approx(sorted(times[4::3])[1] / sorted(times[3::3])[1])


def test_the_trace_of_another_module_is_refused(torch, tmp_path):
    nets = architectures(torch)
    trace = traced(torch, *nets["mobile"](), tmp_path / "trace.json")
    module, x = nets["unet"]()
    with pytest.raises(OpscopeError, match="another model"):
        opscope.cost(module, args=(x,), profile=trace)


def test_a_bilinear_layer_and_the_backward_pass_of_an_lstm(torch):
    bilinear = opscope.cost(torch.nn.Bilinear(4, 5, 6), args=(torch.ones(3, 4), torch.ones(3, 5)))
    assert bilinear.macs == 3 * 6 * 4 * 5 + 3 * 6 * 5
    net, args = torch.nn.LSTM(8, 16), (torch.ones(5, 2, 8),)
    forward, both = (opscope.cost(net, args=args, backward=flag).macs for flag in (False, True))
    assert 2 * forward <= both <= 3 * forward


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_quantized_modules_count_as_their_float_forms(torch):
    nn, quantization = torch.nn, need("torch.ao.quantization")
    x, mlp = torch.ones(1, 3, 8, 8), nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2))
    cnn = nn.Sequential(quantization.QuantStub(), nn.Conv2d(3, 8, 3), quantization.DeQuantStub())
    cnn.qconfig = quantization.get_default_qconfig()
    observed = quantization.prepare(cnn.eval())
    observed(x)
    for net, quantized in (
        (mlp, quantization.quantize_dynamic(mlp)),
        (cnn, quantization.convert(observed)),
    ):
        right, found = (opscope.cost(it, args=(x,)) for it in (net, quantized))
        assert (found.macs, found.parameters, found.uncounted) == (right.macs, right.parameters, {})
