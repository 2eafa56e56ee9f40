"""usage: python -m benchmarks.nncf_peer FOLDER METRIC DROP

Runs in NNCF's environment. It writes the model before and after NNCF's accuracy-aware search,
and prints how long the search took.
"""

import sys
import time
from pathlib import Path

import nncf
import onnx

from benchmarks import quality

folder, metric, drop = Path(sys.argv[1]), sys.argv[2], float(sys.argv[3])
calibration, search = (quality.samples_in(folder / it) for it in ("calibration", "search"))
expected = dict(zip(map(id, search), quality.results(folder / "fp32.onnx", search), strict=True))
options = {
    "subset_size": len(calibration),
    "model_type": nncf.ModelType.TRANSFORMER if "input_ids" in search[0] else None,
}


def validate(model: onnx.ModelProto, samples) -> tuple[float, list[float]]:
    samples = [*samples]
    pairs = zip(samples, quality.results(model.SerializeToString(), samples), strict=True)
    numbers = [quality.METRICS[metric]([expected[id(it)]], [made]) for it, made in pairs]
    scores = [1 - it if metric == "kl" else it for it in numbers]
    return sum(scores) / len(scores), scores


start = time.perf_counter()
plain = nncf.quantize(onnx.load(folder / "fp32.onnx"), nncf.Dataset(calibration), **options)
middle = time.perf_counter()
onnx.save(plain, folder / "nncf.onnx")
restored = nncf.quantize_with_accuracy_control(
    onnx.load(folder / "fp32.onnx"),
    *map(nncf.Dataset, (calibration, search)),
    validate,
    max_drop=drop,
    **options,
)
seconds = (time.perf_counter() - middle) - (middle - start)
onnx.save(restored, folder / "nncf_restored.onnx")
print(seconds)
