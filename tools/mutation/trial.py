"""Runs mutations of a format's samples through the diff and through the search for repeats."""

import gzip
import importlib
import io
import pkgutil
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import opscope
from opscope.support.errors import collecting_warnings
from tools.mutation import formats
from tools.mutation.mutators import Mutator
from tools.mutation.repeats import hidden_changes


class Target(NamedTuple):
    name: str
    samples: Callable[[], Sequence[Path | bytes]]
    """Returns small, real files, of which one should have a repeat."""
    mutate: Mutator
    harmless: Mapping[str, str]
    """For each thing that does not matter, a regex that finds its places."""
    main_file: str = ""
    """For a model of several files, the one to open, or ".". Its samples are then folders, which
    the mutator gets as zip archives."""


class Report(NamedTuple):
    outcomes: Counter[str]
    failures: list[str]


@cache
def targets() -> dict[str, Target]:
    names = (module.name for module in pkgutil.iter_modules(formats.__path__))
    modules = (importlib.import_module(f"{formats.__name__}.{name}") for name in names)
    return {target.name: target for module in modules for target in module.TARGETS}


def run(target: Target, count: int, seed: int) -> Report:
    samples = [_content(sample) for sample in target.samples()]
    report = Report(Counter(), [])
    for number in range(count):
        random = Random(f"{seed} {number}")
        original = samples[number % len(samples)]
        place, mutated = target.mutate(original, random)
        while mutated == original:
            place, mutated = target.mutate(original, random)
        outcome = _outcome(target, place, original, mutated)
        report.outcomes[outcome] += 1
        if outcome.isupper():
            report.failures.append(f"{outcome}: #{number}, sample {number % len(samples)}, {place}")
    return report


def _outcome(target: Target, place: str, original: bytes, mutated: bytes) -> str:
    """Return what became of a mutation, in capitals if that is a fault."""
    warnings: list[str] = []
    with collecting_warnings(warnings):
        try:
            diff = _diff(target.main_file, original, mutated)
        except opscope.OpscopeError as error:
            return "REFUSED AS A BUG" if "bug" in str(error).split() else "refused"
    if not diff.same:
        return "HIDDEN IN A REPEAT" if hidden_changes(diff._comparison) else "differ"
    usual_report, usual_warnings = _usual(target.main_file, original)
    if set(warnings) - usual_warnings:
        return "warned about"
    listed = (what for what, places in target.harmless.items() if re.search(places, place))
    if what := next(listed, None):
        return f"do not matter ({what})"
    return "FALSELY THE SAME" if diff.text() == usual_report else "noted as not compared"


def _diff(main_file: str, old: bytes, new: bytes) -> opscope.Diff:
    if not main_file:
        return opscope.diff(old, new)
    with TemporaryDirectory() as folder:
        for side, content in ("old", old), ("new", new):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                archive.extractall(Path(folder, side))
        return opscope.diff(Path(folder, "old", main_file), Path(folder, "new", main_file))


@cache
def _usual(main_file: str, content: bytes) -> tuple[str, set[str]]:
    """Return the report and the warnings of a sample against itself."""
    warnings: list[str] = []
    with collecting_warnings(warnings):
        return _diff(main_file, content, content).text(), set(warnings)


def _content(sample: Path | bytes) -> bytes:
    if isinstance(sample, Path) and sample.is_dir():
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for file in sorted(filter(Path.is_file, sample.rglob("*"))):
                archive.write(file, file.relative_to(sample))
        return packed.getvalue()
    content = sample if isinstance(sample, bytes) else sample.read_bytes()
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
