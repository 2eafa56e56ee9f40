"""opscope beside its peers, in one run. See docs/benchmarks.md."""

import os
import sys

# The benchmarks run these runtimes themselves too, and those must not report to their makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None
