"""A million ops against 100,000, in ONNX and in HLO, and their pages in a browser."""

import tempfile
from pathlib import Path

from benchmarks import harness, scale, viewer

_MODELS = {"ONNX": "llama{}.onnx", "HLO": "transformer{}.hlo"}
_ROUNDS, _ROUNDS_OF_THE_LIMIT = 2, 7
_TIMES_THE_LIMIT = {"ONNX, svg": 4.2, "ONNX, html": 5.4, "HLO, svg": 7.3, "HLO, html": 9.9}
"""The targets, where the limit is the time in which onnx loads and walks a million ops."""


def run(inputs: harness.Inputs) -> list[bool]:
    rows, page_rows, targets = [], [], []
    walks = (
        harness.capped("-c", scale.LOAD_AND_WALK, inputs.big / "llama1m.onnx")
        for _ in range(_ROUNDS_OF_THE_LIMIT)
    )
    limit = min(float(walk.output) for walk in walks)
    print(f"\nThe limit is {limit:.1f} s.")
    with tempfile.TemporaryDirectory() as scratch, viewer.chromium() as browser:
        for format, pattern in _MODELS.items():
            paths = [inputs.big / pattern.format(size) for size in ("100k", "1m")]
            for kind in "svg", "html":
                output = Path(scratch, f"output.{kind}")
                rounds = [
                    [harness.opscope("draw", path, "-o", output, repeats=1) for path in paths]
                    for _ in range(_ROUNDS)
                ]
                small, large = map(min, zip(*rounds, strict=True))
                name, ratio = f"{format}, {kind}", large.seconds / small.seconds
                times = f"{small.seconds:.1f} s", f"{large.seconds:.1f} s", f"{ratio:.1f}×"
                rows.append((name, *times, f"{large.megabytes:,.0f} MB"))
                targets += [(f"{name}, ten times the ops", ratio, 11)]
                targets += [(f"{name}, MB", large.megabytes, 1500)]
                targets += [
                    (f"{name}, to the limit", large.seconds / limit, _TIMES_THE_LIMIT[name])
                ]
            times = (f"{seconds:.2f} s" for seconds in viewer.open_and_search(browser, output))
            page_rows.append((format, f"{output.stat().st_size / 1e6:.0f} MB", *times))
    harness.table("A million ops", ("", "100,000", "1,000,000", "ratio", "memory"), rows)
    header = ("", "size", "opening", "first search", "later searches")
    harness.table("Their pages", header, page_rows)
    return [harness.target(name, value, at_most=bound) for name, value, bound in targets]
