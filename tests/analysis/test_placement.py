import json
import random

import pytest

import opscope
from opscope import OpscopeError
from tests.helpers.support import DATA

PTE = DATA / "executorch/xnnpack.pte"
CNN, TFLITE = DATA / "numbers/cnn.onnx", DATA / "litert/net.tflite"


def runs(placement):
    return [(it.device, len(it.ops)) for it in placement.partitions]


def profile(rows):
    """Return ONNX Runtime's profile of these names, types and providers."""
    events = (
        {"cat": "Node", "ph": "X", "ts": 10 * at, "dur": 5, "name": f"{name}_kernel_time"}
        | {"args": {"op_name": op, "provider": f"{provider}ExecutionProvider"}}
        for at, (name, op, provider) in enumerate(rows)
    )
    return json.dumps([*events]).encode()


def test_info_lists_the_partitions_and_what_splits_them(cli):
    found = json.loads(cli("info", PTE, "--json").out)
    assert [(it["device"], len(it["ops"])) for it in found["partitions"]] == [
        ("XnnpackBackend", 6),
        ("portable", 1),
        ("XnnpackBackend", 2),
    ]
    assert [it["op"] for it in found["split_by"]] == ["aten.cumsum.default"]
    assert "3 partitions" in cli("info", PTE).out


@pytest.mark.parametrize("path", [CNN, DATA / "tensorflow/resnetish_saved_model"])
def test_a_file_that_does_not_say_has_none(cli, path):
    assert "partition" not in cli("info", path).out.replace("Partitioned", "")


def test_a_split_file_is_coloured_unasked():
    for format in "svg", "txt":
        text = opscope.draw(PTE).text(format)
        assert text.count("on portable") == 1
        assert "3 partitions" in text
    with pytest.raises(OpscopeError, match="does not say where ops run"):
        opscope.draw(CNN, heat="device")


def test_a_profile_of_a_gpu_needs_no_kernels_for_this():
    ops = [*opscope.load(CNN).nodes.values()]
    pool = next(it for it in ops if it.op == "AveragePool")
    given = profile((it.name, it.op, "CPU" if it is pool else "CUDA") for it in ops)
    placement = opscope.placement(CNN, profile=given)
    assert [it.device for it in placement.partitions] == ["CUDA", "CPU", "CUDA"]
    assert [it.id for it in placement.splitting] == [pool.id]
    assert "on CPU" in opscope.draw(CNN, profile=given, heat="device").text("svg")
    with pytest.raises(OpscopeError, match="took to launch"):
        opscope.cost(CNN, profile=given)


def test_a_compiling_provider_has_the_ops_without_a_row():
    pool = next(it for it in opscope.load(CNN).nodes.values() if it.op == "AveragePool")
    first, last = (
        (f"TensorrtExecutionProvider_TRTKernel_{it}", f"TRTKernel_{it}", "Tensorrt") for it in "01"
    )
    split = opscope.placement(CNN, profile=profile([first, (pool.name, pool.op, "CPU"), last]))
    assert [it.device for it in split.partitions] == ["Tensorrt", "CPU", "Tensorrt"]
    whole = opscope.placement(CNN, profile=profile([first]))
    assert runs(whole) == [("Tensorrt", sum(count for _, count in runs(split)))]


def test_tflites_benchmark_names_the_delegate():
    ops = [*opscope.load(TFLITE).nodes.values()]
    at, pool = next((at, it) for at, it in enumerate(ops) if it.op == "MAX_POOL_2D")
    rows = [
        "node type, first, avg_ms, %, cdf%, mem KB, times called, name",
        "TfLiteXNNPackDelegate, 9, 0.5, 50%, 50%, 0, 1, [a]:33",
        f"{pool.op}, 9, 0.5, 50%, 50%, 0, 1, [{pool.name}]:{at}",
        "TfLiteXNNPackDelegate, 9, 0.5, 50%, 50%, 0, 1, [b]:34",
    ]
    found = opscope.placement(TFLITE, profile="\n".join(rows).encode())
    assert runs(found) == [
        ("XNNPackDelegate", at),
        ("CPU", 1),
        ("XNNPackDelegate", len(ops) - at - 1),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_partitions_hold_each_op_once_and_can_run_in_order(seed):
    chance, graph = random.Random(seed), opscope.Builder("random")
    values = [graph.input("x")]
    for at in range(30):
        operands = chance.choices(values, k=2)
        values.append(graph.op("Add", operands, f"v{at}", device=chance.choice(["NPU", "CPU"])))
    graph.output(values[-1])
    placement = opscope.placement(graph)
    known = set(placement.model.main.inputs)
    for device, ops in placement.partitions:
        for op in ops:
            assert (op.device, known >= {*op.operands}) == (device, True)
            known.update(op.results)
    assert sum(count for _, count in runs(placement)) == len(known) - 1 == 30
