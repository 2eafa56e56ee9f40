"""How the check of ranks grows with their number, on copies of a real graph with collectives."""

import tempfile
from pathlib import Path

import opscope
from benchmarks import harness

_LOG = Path(__file__).parent.parent / "tests/data/sharded/torch_tp_accident_inductor_rank_0.log.gz"
_COUNTS = 64, 512


def run(_: harness.Inputs) -> list[bool]:
    graph, times = opscope.draw(_LOG, step=2).bytes("json"), {}
    for count in _COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            for rank in range(count):
                Path(folder, f"rank_{rank}.json").write_bytes(graph)
            runs = (harness.opscope("comms", folder, "--jobs", jobs) for jobs in "12")
            times[count] = [it.seconds for it in runs]
    rows = ((count, *(f"{it:.2f} s" for it in its)) for count, its in times.items())
    harness.table("Checking ranks", ("ranks", "one process", "two"), rows)
    few, many = (times[count][0] / count for count in _COUNTS)
    return [harness.target("time for a rank, among 512 / among 64", many / few, at_most=1.2)]
