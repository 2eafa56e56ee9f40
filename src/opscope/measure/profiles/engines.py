"""The times of an inference engine's layers: TensorRT's profile, and OpenVINO's runtime graph."""

import re

import msgspec

from opscope.ir import Model
from opscope.ir.model import MADE_FROM
from opscope.measure.profiles.timings import Profile, Row, one_run
from opscope.readers.originals import listed_in
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_TENSORRT = re.compile(r'\s*\[\s*\{\s*"count"\s*:')
_MYELIN = re.compile(r"_myl\d+(_\d+)?$")
_MADE_UP = re.compile(
    r"^(__my|_gemm_mha|\{ForeignNode|Reformatting CopyNode)| (in|out)put reformatter \d+$"
)
_TENSORRT_ADVICE = (
    "not all of TensorRT's layers are named after ops, so give the file of "
    "trtexec --profilingVerbosity=detailed --exportLayerInfo too, with --optimized"
)
_TIME = "execTimeMcs"
_WITHOUT_BIAS = "/WithoutBiases"
_OPENVINO_ADVICE = "give the model that was compiled, or the runtime graph itself"


class _Layer(msgspec.Struct, rename="camel"):
    name: str = ""
    count: int = 0
    average_ms: float | None = None
    median_ms: float | None = None


def is_tensorrt(text: str) -> bool:
    return bool(_TENSORRT.match(text))


def read_tensorrt(text: str) -> Profile:
    """Return what `trtexec --exportProfile` wrote."""
    first, *layers = msgspec.json.decode(text, type=list[_Layer], strict=False)
    has_medians = all(layer.median_ms is not None for layer in layers)
    times = []
    for layer in layers:
        if (time := layer.median_ms if has_medians else layer.average_ms) is None:
            raise OpscopeError(f"the layer {quoted(layer.name)} has no averageMs")
        times.append((_row(layer.name), 1000 * time))
    average = f"{'median' if has_medians else 'mean'} of {first.count:,} runs"
    return Profile(one_run(times), _TENSORRT_ADVICE, "one run" if first.count == 1 else average)


def _row(layer: str) -> Row:
    """Find the ops in a layer's name. Myelin, TensorRT's compiler, writes `q+k+v_myl0_3`."""
    if _MADE_UP.search(layer):
        return Row(layer, is_extra=True)
    plain = _MYELIN.sub("", layer)
    parts = listed_in(layer) if plain == layer else tuple(map(str.strip, plain.split("+")))
    return Row(layer, parts=parts)


def read_openvino(graph: Model) -> Profile:
    """Return the times in the graph that `get_runtime_model()` gives after a run."""
    times = []
    folded = {id for id, it in graph.values.items() if it.kind in ("weight", "constant")}
    for node in map(graph.nodes.__getitem__, graph.main.nodes):
        if node.operands and folded.issuperset(node.operands):  # it ran once, at the compile
            folded.update(id for id in node.results if id is not None)
        elif isinstance(time := node.attributes.get(_TIME), int | float):
            parts = tuple(node.attributes.get(MADE_FROM, ()))
            # OpenVINO makes two layers of an ONNX convolution, and the model may be either file.
            parts += tuple(
                it.removesuffix(_WITHOUT_BIAS) for it in parts if it.endswith(_WITHOUT_BIAS)
            )
            times.append((Row(node.name, node.op, parts=parts, is_extra=not parts), time))
    return Profile(one_run(times), _OPENVINO_ADVICE, "mean of the runtime's counters")
