import json
import random
import subprocess
import sys

import numpy as np
import onnx
import pytest

import opscope
from opscope import OpscopeError
from opscope.running.onnx.program import OnnxProgram
from tests.helpers.support import need
from tests.running.models import NUMBERS, parsed, run_file

BERT = NUMBERS / "bert.onnx"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "small.onnx"


def op_names(path):
    return {node.name for node in onnx.load(path).graph.node if node.op_type != "Constant"}


def command(code):
    """Return a command that runs Python with the candidate's bytes as `model`."""
    start = "import os, sys, time; model = open(sys.argv[1], 'rb').read()"
    return [sys.executable, "-S", "-c", f"{start}\n{code}", "{}"]


@pytest.mark.parametrize("seed", range(8))
def test_any_set_of_ops_is_found_and_every_candidate_runs(runtime, out, seed):
    ops = sorted(op_names(BERT))
    wanted = set(random.Random(seed).sample(ops, 1 + seed % 4))

    def fails(path):
        onnx.checker.check_model(path, full_check=True)
        run_file(runtime, path)
        return wanted <= op_names(path)

    result = opscope.reduce(BERT, out, fails)
    assert {op.name for op in result.ops} == op_names(out) == wanted


def test_one_op_in_two_thousand_takes_few_tries(runtime, out):
    chain = " ".join(f"v{at + 1} = Neg(v{at})" for at in range(2000))
    model = parsed(chain, "float[2] v0", "float[2] v2000")
    result = opscope.reduce(model, out, lambda it: "v1234" in op_names(it))
    assert (op_names(out), result.tries <= 16) == ({"v1234"}, True)


def test_the_values_at_the_cut_are_the_real_ones(runtime, out):
    model = parsed("a = Neg(x) b = Relu(a) c = Log(b) y = Tanh(c)")
    x = np.ones((4, 8), np.float32)

    def makes_infinity_or_its_tanh(path):
        (result,) = run_file(runtime, path)
        return "c" in op_names(path) and (result <= -1).all()

    opscope.reduce(model, out, makes_infinity_or_its_tanh, inputs={"x": x})
    assert op_names(out) == {"c"}
    assert not np.load(out.with_suffix(".inputs.npz"))["b"].any()


def test_the_command_must_fail_in_the_same_way(cli, out):
    need("onnxruntime")
    code = "if b'Softmax' not in model: sys.exit('another bug')\nprint('no kernel'); sys.exit(1)"
    run = cli("reduce", BERT, "-o", out, "--match", "no k", "--json", "--", *command(code))
    data = json.loads(run.out)
    assert (run.status, [op["op"] for op in data["ops"]]) == (0, ["Softmax"])
    assert (data["failure"], data["message"]) == ("exits with status 1", "no kernel")


@pytest.mark.parametrize(
    ("failure", "words"), [("os.abort()", "is killed by"), ("time.sleep(60)", "runs out of time")]
)
def test_a_crash_and_a_hang_are_ways_to_fail(runtime, out, failure, words):
    model = parsed("a = Neg(x) b = Erf(a) y = Tanh(b)")
    fails = command(f"{failure} if b'Erf' in model else sys.exit(1)")
    assert words in str(opscope.reduce(model, out, fails, timeout=1))
    assert op_names(out) == {"b"}


def test_an_op_that_the_output_names_is_tried_first(runtime, out):
    code = "sys.exit('cannot compile node_softmax' if b'node_softmax\"' in model else 0)"
    result = opscope.reduce(BERT, out, command(code))
    assert (op_names(out), result.tries) == ({"node_softmax"}, 4)


def test_what_does_not_fail_is_refused(runtime, out):
    with pytest.raises(OpscopeError, match=r"does not fail.*exits with status 0"):
        opscope.reduce(BERT, out, command("pass"))
    assert not out.exists()


def test_a_flaky_failure_is_told_and_still_reduced(runtime, out):
    chance = random.Random(0)

    def fails(path):
        return "node_softmax" in op_names(path) and chance.random() < 0.7

    result = opscope.reduce(BERT, out, fails)
    assert ("only sometimes" in str(result), op_names(out)) == (True, {"node_softmax"})


def test_the_best_so_far_outlives_an_interrupt(runtime, out):
    sizes = []

    def fails(path):
        if len(sizes) == 4:
            raise KeyboardInterrupt
        sizes.append(len(op_names(path)))
        return True

    with pytest.raises(KeyboardInterrupt):
        opscope.reduce(BERT, out, fails)
    assert len(op_names(out)) == sizes[-1] < sizes[0]


def test_a_bug_that_needs_open_sizes_keeps_them(runtime, out):
    def fails(path):
        is_open = onnx.load(path).graph.input[0].type.tensor_type.shape.dim[0].dim_param
        return is_open and "b" in op_names(path)

    model = parsed("a = Neg(x) b = Erf(a) y = Tanh(b)", "float[batch, 8] x")
    assert "open ones are kept" in str(opscope.reduce(model, out, fails))
    assert op_names(out) == {"b"}


def test_an_op_that_the_runtime_lacks_is_no_obstacle(runtime, out):
    model = parsed("a = Neg(x) b = local.Mine(a) c = Erf(b) y = Tanh(c)")
    result = opscope.reduce(model, out, lambda it: "c" in op_names(it))
    assert op_names(out) == {"c"}
    assert "made-up results of 'Mine'" in str(result)


def test_nor_is_one_that_crashes_it(runtime, out, monkeypatch):
    run = OnnxProgram.run

    def crashing(self, op, operands):
        return run(self, op, operands) if op.op != "Erf" else sys.exit()

    def in_child(work, *args):
        try:
            return work(*args)
        except SystemExit:
            raise OpscopeError("crashed") from None

    monkeypatch.setattr(OnnxProgram, "run", crashing)
    monkeypatch.setattr("opscope.running.jobs.in_child", in_child)
    opscope.reduce(parsed("a = Neg(x) b = Erf(a) y = Tanh(b)"), out, lambda it: "b" in op_names(it))
    assert op_names(out) == {"b"}


def test_a_live_program_becomes_a_script(torch, tmp_path):
    net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(True), torch.nn.Softmax(-1))

    def wrong_backend(graph, _):
        for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.relu_.default):
            node.target = torch.ops.aten.abs_.default
        graph.recompile()
        return graph

    def differs(function, args):
        results = function(*args), torch.compile(function, backend=wrong_backend)(*args)
        return not all(map(torch.equal, *results))

    result = opscope.reduce(net, tmp_path / "bug.py", differs, args=(torch.randn(4, 8),))
    assert [op.op for op in result.ops] == ["aten.relu_.default"]
    assert "tensor(" in subprocess.check_output([sys.executable, result.paths[0]], text=True)
