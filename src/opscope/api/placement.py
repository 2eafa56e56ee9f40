"""`opscope.placement`: which delegate, provider or device runs each op."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from opscope.analysis.flow import Flow
from opscope.analysis.placement import Partition, partitioning
from opscope.api.measuring.timer import Timer
from opscope.ir import Node
from opscope.readers import load_with
from opscope.readers.input.options import ReadOptions
from opscope.support.words import plural, shorten, some
from opscope.writers.reports.document import Column, Table, as_text

_MOST_ROWS = 20


class Placement:
    """What `placement` returns. It prints as a table.

    Attributes:
        model: The model, in which each op has its `device`.
        partitions: Each has a `device` and its `ops`, in the order in which they can run.
        splitting: The ops that fell back between two partitions that did not.
    """

    def __init__(self, flow: Flow) -> None:
        found, self.model = partitioning(flow), flow.model
        self.partitions: list[Partition] = found.partitions
        self.splitting: list[Node] = found.splitting

    def __str__(self) -> str:
        rows = [
            ["", it.device, plural(len(it.ops), "op"), _ends(it.ops)]
            for it in self.partitions[:_MOST_ROWS]
        ]
        if more := len(self.partitions[_MOST_ROWS:]):
            rows.append(["", f"and {more:,} more", "", ""])
        text = f"{plural(len(self.partitions), 'partition')}\n{_table(rows)}"
        if not self.splitting:
            return text
        types = Counter(op.op for op in self.splitting).most_common(_MOST_ROWS)
        rows = [
            ["", f"{count:,}", type, some([_name(op) for op in self.splitting if op.op == type])]
            for type, count in types
        ]
        return f"{text}\nsplit by {plural(len(self.splitting), 'op')}\n{_table(rows)}"

    def _as_data(self) -> dict[str, Any]:
        return {
            "partitions": [
                {"device": it.device, "ops": [op.id for op in it.ops]} for it in self.partitions
            ],
            "split_by": [{"id": op.id, "op": op.op, "name": op.name} for op in self.splitting],
        }


def placement(
    source: object,
    *,
    input_format: str | None = None,
    step: int | str | None = None,
    dims: Mapping[str, int] | None = None,
    profile: object = None,
    optimized: object = None,
    run: bool = False,
    inputs: Any = None,
    on: str | None = None,
) -> Placement:
    """Say which delegate, provider or device runs each op, as the file or a profile has it.

    Args:
        source: A model, or anything that `load` reads.
        input_format: The name of the file's format, in place of detection.
        step: The dump to read from a log, by its number or its pass.
        dims: Numbers for symbolic sizes, by name, such as `{"batch": 1}`.
        profile: A profile of ONNX Runtime, or of TFLite's benchmark.
        optimized: The optimised graph that the profile is of.
        run: Whether to take the profile from a run of the model.
        inputs: The inputs of that run: a file, or tensors by name.
        on: Its runtime, as for `verify`.

    Returns:
        The placement, which has no partitions if nothing says where ops run.

    Raises:
        OpscopeError: A file cannot be read, or the profile is of another model.

    Example:
        >>> [op.op for op in opscope.placement("model.pte").splitting]
    """
    reading = ReadOptions(input_format=input_format, step=step, dims=dims)
    return Placement(placed(source, reading, Timer(profile, optimized, run, inputs, on).checked()))


def placed(source: object, reading: ReadOptions, timer: Timer) -> Flow:
    """Return a model with the devices of a profile or a run, or else with those of its file."""
    if not timer.is_set:
        return Flow(load_with(source, reading))
    from opscope.api.measuring.models import with_devices

    return with_devices(source, reading, timer)


def _name(op: Node) -> str:
    return op.name or f"%{op.id}"


def _ends(ops: list[Node]) -> str:
    return " … ".join(shorten(f"{op.op} {_name(op)}", 60) for op in (ops[0], *ops[1:][-1:]))


def _table(rows: list[list[str]]) -> str:
    return as_text([Table([Column()] * 4, [*rows])]) if rows else ""
