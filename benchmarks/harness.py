"""Capped runs, tables and targets."""

import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

TIME_CAP = 120.0
MEMORY_CAP = 6 << 30
BERT = Path(__file__).parents[1] / "examples/bert.onnx.gz"
ENVIRONMENTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "opscope"
SMALL_MODELS = Path(__file__).parents[1] / "tests/data/onnx"

_DOT = """
import sys, time, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.read())
start = time.perf_counter()
laid_out = graph.draw(format="json0", prog="dot")
sys.stdout.buffer.write(b"%f\\n" % (time.perf_counter() - start) + laid_out)
"""
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - start
open(sys.argv[1], "w").write(f"{seconds} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
sys.exit(status)
"""


class Inputs(NamedTuple):
    """Where the models are. Without a corpus, those of the repository and generated ones serve."""

    corpus: Path | None
    big: Path
    photos: Path | None = None

    @property
    def llama(self) -> Path:
        """A decoder of about 6,000 ops."""
        if self.corpus:
            return self.corpus / "onnx/llama32_unoptimized.onnx.gz"
        return self.big / "llama6k.onnx"

    def onnx_models(self) -> list[Path]:
        if self.corpus:
            return sorted(self.corpus.glob("onnx/*.onnx*"))
        return [BERT, self.llama, *sorted(SMALL_MODELS.glob("*.onnx"))]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes | None
    """None if it ran into the cap on time."""


def capped(*arguments: str | Path, stdin: str = "", memory: int = MEMORY_CAP) -> Run:
    """Run Python with these arguments."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-c", _MEASURE, report.name, sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (memory, memory)),
        )
        watchdog = threading.Timer(TIME_CAP, os.killpg, (process.pid, 9))
        watchdog.start()
        output, errors = process.communicate(stdin.encode())
        watchdog.cancel()
        if time.perf_counter() - start >= TIME_CAP:
            return Run(TIME_CAP, 0, None)
        if process.returncode:
            raise RuntimeError(errors.decode(errors="replace"))
        seconds, kilobytes = map(float, report.read().split())
        return Run(seconds, kilobytes / 1024, output)


def fastest(*arguments: str | Path, repeats: int = 3) -> Run:
    return min((capped(*arguments) for _ in range(repeats)), key=lambda run: run.seconds)


def opscope(*arguments: str | Path, repeats: int = 3) -> Run:
    """The whole command; the fastest of a few runs."""
    return fastest("-m", "opscope", *arguments, repeats=repeats)


def dot(source: str) -> Run:
    """Graphviz's time leaves out starting Python and parsing."""
    run = capped("-c", _DOT, stdin=source)
    if run.output is None:
        return run
    seconds, _, output = run.output.partition(b"\n")
    return Run(float(seconds), run.megabytes, output)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header)):
        print(f"| {' | '.join(row)} |")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def target(what: str, value: float, *, at_most: float = float("inf"), at_least: float = 0) -> bool:
    met = at_least <= value <= at_most
    bound = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
    print(f"- {what}: {value:,.2f} ({bound}: {'met' if met else 'MISSED'})", flush=True)
    return met
