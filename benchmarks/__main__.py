"""usage: python -m benchmarks --big DIR [--corpus DIR] [--photos DIR] [SECTION ...]"""

import argparse
import compileall
import platform
import sys
from pathlib import Path

import opscope
from benchmarks import (
    comms,
    cost,
    diffs,
    layout_quality,
    layout_speed,
    memory,
    million,
    passes,
    reading,
    reduce,
    repair,
    runtimes,
    scale,
    startup,
    tracing,
    verify,
    verify_pretrained,
    verify_quantized,
    verify_scale,
    viewer,
    weights,
)
from benchmarks.harness import Inputs

SECTIONS = {
    "startup": startup.run,
    "speed": layout_speed.run,
    "quality": layout_quality.run,
    "scale": scale.run,
    "million": million.run,
    "weights": weights.run,
    "diff": diffs.run,
    "viewer": viewer.run,
    "reading": reading.run,
    "passes": passes.run,
    "cost": cost.run,
    "verify": verify.run,
    "verify-pretrained": verify_pretrained.run,
    "verify-quantized": verify_quantized.run,
    "verify-scale": verify_scale.run,
    "runtimes": runtimes.run,
    "repair": repair.run,
    "reduce": reduce.run,
    "comms": comms.run,
    "memory": memory.run,
    "tracing": tracing.run,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--corpus", type=Path, help="holds onnx/ with real models")
    parser.add_argument("--photos", type=Path, help="holds 164 or more JPEG photographs")
    parser.add_argument("--big", type=Path, required=True, help="written by benchmarks.generate")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(unknown)}")
    print(f"Python {platform.python_version()} on {platform.machine()}")
    # pip does this for the peers, but not for a checkout, where Python may be told not to.
    compileall.compile_dir(Path(opscope.__file__).parent, quiet=1)
    inputs = Inputs(arguments.corpus, arguments.big, arguments.photos)
    met = [all(SECTIONS[name](inputs)) for name in arguments.sections or SECTIONS]
    return 0 if all(met) else 1


sys.exit(main())
