"""How close two ONNX models' first outputs are, with nothing but onnxruntime and NumPy."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

Sample = dict[str, np.ndarray]


def samples_in(folder: Path) -> list[Sample]:
    return [dict(np.load(path)) for path in sorted(folder.glob("*.npz"))]


def results(model: Path | bytes, samples: Iterable[Sample]) -> list[np.ndarray]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    return [session.run([session.get_outputs()[0].name], it)[0] for it in samples]


def kl(expected: Sequence[np.ndarray], actual: Sequence[np.ndarray]) -> float:
    """Return the mean over all rows."""
    p, q = map(_log_softmax, (expected, actual))
    return float((np.exp(p) * (p - q)).sum(-1).mean())


def cosine(expected: Sequence[np.ndarray], actual: Sequence[np.ndarray]) -> float:
    """Return the mean over the samples."""
    pairs = zip(expected, actual, strict=True)
    return float(np.mean([np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs]))


METRICS = {"kl": kl, "cosine": cosine}


def _log_softmax(scores: Sequence[np.ndarray]) -> np.ndarray:
    rows = np.concatenate([it.reshape(-1, it.shape[-1]) for it in scores])
    rows -= rows.max(-1, keepdims=True)
    return rows - np.log(np.exp(rows).sum(-1, keepdims=True))
