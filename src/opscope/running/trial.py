"""From what the user gave to the sides of a verification, with their inputs."""

import io
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import EncodeError

from opscope.analysis.flow import Flow
from opscope.compare.comparison import compare
from opscope.compare.result import Comparison
from opscope.ir import TensorType
from opscope.readers import read
from opscope.readers.input.options import STRUCTURE_ONLY
from opscope.readers.input.source import name_of, opened
from opscope.readers.recognition import main_file
from opscope.running import jobs
from opscope.running.closeness import Tolerance
from opscope.running.feeds import GivenInputs, feeds_for, fitted
from opscope.running.findings import Findings, Unjudged, Wanted
from opscope.running.jobs import Runnable
from opscope.running.locating.hints import Hints, hints_for_dump, hints_from, paired
from opscope.running.locating.judging import Question
from opscope.running.tensors import SUFFIXES, Array, TensorFile, as_array
from opscope.support.errors import OpscopeError
from opscope.support.words import plural, quoted, some


class Given(NamedTuple):
    """What the user said about the inputs."""

    inputs: GivenInputs = None
    dims: Mapping[str, int] | None = None
    args: Sequence[Any] | None = None
    kwargs: Mapping[str, Any] | None = None
    origin: str = "the given args"


class Trial:
    """One model or two, ready to be run on the same inputs as often as needed."""

    def __init__(self, old: object, new: object, given: Given, tolerance: Tolerance) -> None:
        self.tolerance, self._given = tolerance, given
        self._unjudged: list[Unjudged] = []
        self.comparison: Comparison | None = None
        """The diff of the two graphs, if there are two."""
        self.is_single = new is None
        if _is_dump(old) and (new is None or _is_dump(new)):
            raise OpscopeError("dumped tensors need the model that they are of; give that too")
        if new is None:
            self.old = self.new = side_of(old, given)
            self._inputs, self.origin = inputs_of(self.new, given)
        elif _is_dump(old) or _is_dump(new):
            self._set_up_dump(old, new)
        else:
            self._set_up_models(side_of(old, given), side_of(new, given))

    def run(self, wanted: Wanted) -> Findings:
        if self.is_single:
            found = jobs.inspected(self.new, self._inputs, wanted)
        else:
            found = self._compared(wanted)
        unseen = dict.fromkeys((*self.old.unseen, *self.new.unseen))
        found.unjudged += [*self._unjudged, *map(Unjudged, unseen)]
        return found

    def _compared(self, wanted: Wanted) -> Findings:
        order = -1 if self._is_swapped else 1
        reference, subject = (self.old, self.new)[::order]
        sides = ("new", "old") if self._is_swapped else ("old", "new")
        question = Question(self._inputs, self._hints, self.tolerance, wanted, sides)
        found = jobs.compared(reference, self._their_inputs, subject, question)
        if self._is_swapped:
            found.swap_sides()
        return found

    def _set_up_models(self, old: Runnable, new: Runnable) -> None:
        # The subject is run op by op. Next to a live program, that must be the file, in its child.
        self.old, self.new, self._is_swapped = old, new, bool(new.live and not old.live)
        reference, subject = (new, old) if self._is_swapped else (old, new)
        self.comparison = compare(old.flow, new.flow)
        pairs = [(b, a) if self._is_swapped else (a, b) for a, b, _ in self.comparison.pairs]
        # The names in a trace only count its ops.
        self._hints = hints_from(
            pairs, reference.wiring, subject.wiring, by_name=not reference.live
        )
        given = self._given if reference.live else _for_both(self._given, reference, subject)
        self._their_inputs, self.origin = inputs_of(reference, given)
        self._inputs = dict(_handed_on(self._their_inputs, reference, subject, self._hints))

    def _set_up_dump(self, old: object, new: object) -> None:
        self._is_swapped = _is_dump(new)
        given, dump = (old, new) if self._is_swapped else (new, old)
        model = side_of(given, self._given)
        wiring, name = model.wiring, "the dump" if isinstance(dump, Mapping) else name_of(dump)
        tensors = _tensors(dump)
        ids = {wiring.name(id): id for id in wiring.passed}
        made = {ids[it]: it for it in tensors if it in ids and ids[it] in wiring.producer}
        if not made:
            example = some([wiring.name(id) for id in wiring.outputs])
            raise OpscopeError(
                f"{name}: no tensor is named after a value of the model, such as {example}"
            )
        known = {value.name for value in wiring.model.values.values()}
        if unknown := [it for it in tensors if it not in known]:
            what = f"{plural(len(unknown), 'dumped tensor')} that no value is named after"
            self._unjudged.append(Unjudged(f"{what}: {some(unknown)}"))
        if self._given.inputs is not None or model.live:
            self._inputs, self.origin = inputs_of(model, self._given)
        elif absent := [wiring.name(id) for id in wiring.inputs if wiring.name(id) not in tensors]:
            raise OpscopeError(
                f"{name}: lacks the input {some(absent)}; dump it too, or give --inputs"
            )
        else:
            values, self.origin = wiring.model.values, f"inputs from {name}"
            self._inputs = {
                id: fitted(tensors[values[id].name], values[id], name) for id in wiring.inputs
            }
        dumped = Runnable(model.flow, name, recorded=_Dump(tensors, made, self._inputs))
        self.old, self.new = (model, dumped) if self._is_swapped else (dumped, model)
        self._hints, self._their_inputs = hints_for_dump(wiring, set(made)), {}


def side_of(source: object, given: Given) -> Runnable:
    """Return the side for an ONNX model or a live PyTorch program."""
    if isinstance(source, Runnable):
        return source
    source = getattr(source, "model_proto", source)  # what `torch.onnx.export` returns is callable
    if callable(source) or hasattr(source, "graph_signature"):
        if "torch" not in sys.modules:
            raise OpscopeError("of live programs, only those of PyTorch can be run")
        from opscope.running.torch.tracing import trace

        return trace(source, given.args, given.kwargs)
    name, content = name_of(source), _content(source)
    file: Any = content
    if isinstance(content, bytes):
        file = io.BytesIO(content)
        file.name = name = "the model" if name == "<bytes>" else name
    model = read(file, STRUCTURE_ONLY)
    if model.format != "onnx" or _is_saved(content):
        raise OpscopeError(
            f"{name}: only ONNX files are run, and this is none; "
            "dump its tensors by name, or from Python, pass the live PyTorch module"
        )
    return Runnable(Flow(model), name, onnx=content)


def inputs_of(side: Runnable, given: Given) -> tuple[dict[int, Array], str]:
    """Return a side's inputs by id, and where they came from in words."""
    wiring = side.wiring
    if side.live:
        assert side.recorded is not None
        if given.inputs is not None or given.dims:
            raise OpscopeError("a live program runs on its args; leave out inputs and dims")
        return {id: side.recorded[id].copy() for id in wiring.inputs}, given.origin
    tensors = given.inputs
    if tensors is None and (given.args or given.kwargs):
        tensors = {f"arr_{at}": it for at, it in enumerate(given.args or ())} | {
            **(given.kwargs or {})
        }
    feeds = feeds_for(wiring.model, tensors, given.dims)
    return dict(zip(wiring.inputs, feeds.arrays.values(), strict=True)), feeds.origin


def _for_both(given: Given, reference: Runnable, subject: Runnable) -> Given:
    """Give each size that is open in the reference the number that the subject has fixed it at."""
    theirs, ours = reference.wiring, subject.wiring
    dims: dict[str, int] = {}
    for id, their_id in paired(theirs, theirs.inputs, ours, ours.inputs):
        match theirs.model.values[their_id].type, ours.model.values[id].type:
            case TensorType(shape=[*open_sizes]), TensorType(shape=[*sizes]):
                both = zip(open_sizes, sizes, strict=False)
                dims |= {
                    a: b for a, b in both if isinstance(a, str) and isinstance(b, int) and b > 0
                }
    return given if given.inputs is not None else given._replace(dims=dims | {**(given.dims or {})})


def _handed_on(
    arrays: dict[int, Array], reference: Runnable, subject: Runnable, hints: Hints
) -> Iterator[tuple[int, Array]]:
    for value in map(subject.wiring.model.values.__getitem__, subject.wiring.inputs):
        if value.id not in hints.inputs:
            raise OpscopeError(
                f"{subject.name}: takes {quoted(value.name)}, which {reference.name} does not, "
                "so the two cannot run on the same inputs"
            )
        yield value.id, fitted(arrays[hints.inputs[value.id]], value, subject.name)


class _Dump(Mapping[int, Array]):
    """Dumped tensors and the inputs, by the ids of their values."""

    def __init__(
        self, tensors: Mapping[str, Array], names: dict[int, str], inputs: dict[int, Array]
    ) -> None:
        self._tensors, self._names, self._inputs = tensors, names, inputs

    def __getitem__(self, id: int) -> Array:
        return self._inputs[id] if id in self._inputs else self._tensors[self._names[id]]

    def __iter__(self) -> Iterator[int]:
        return iter([*self._inputs, *sorted(self._names)])

    def __len__(self) -> int:
        return len(self._inputs) + len(self._names)


def _is_dump(source: object) -> bool:
    is_file = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in SUFFIXES
    return is_file or isinstance(source, Mapping)


def _tensors(dump: Any) -> Mapping[str, Array]:
    if isinstance(dump, Mapping):
        return {name: as_array(tensor) for name, tensor in dump.items()}
    return TensorFile(dump)


def _content(source: Any) -> str | bytes:
    """Return a path that the child can open again, or else the bytes."""
    if isinstance(source, str | os.PathLike) and source != "-":
        path = Path(source)
        if path.is_dir() and (main := main_file(path, None)):
            return str(main)
        return path.read_bytes() if path.is_fifo() else os.fspath(source)
    source = sys.stdin.buffer if isinstance(source, str) else source
    if hasattr(source, "SerializeToString"):
        try:
            return bytes(source.SerializeToString())
        except (ValueError, EncodeError):
            raise OpscopeError(
                "the model is over protobuf's 2 GB; save it, and give its path"
            ) from None
    if hasattr(source, "read") or isinstance(source, bytes | bytearray):
        return bytes(source.read() if hasattr(source, "read") else source)
    raise OpscopeError(
        f"a {type(source).__name__} cannot be run; give an ONNX model or a PyTorch module"
    )


def _is_saved(content: str | bytes) -> bool:
    """Return whether this is opscope's JSON of a model, which has no weights."""
    with opened(content) as source:
        return source.head.lstrip(b"\xef\xbb\xbf \r\t").startswith(b"{")
