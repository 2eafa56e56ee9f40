"""Some ops of a model as a few sessions that hold their weights, to be run again and again."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

import onnx

from opscope.ir import Node, TensorType
from opscope.running.onnx import runtime
from opscope.running.onnx.cutting import Parts
from opscope.running.onnx.sessions import Session, as_declared, declared
from opscope.running.program import Tensor
from opscope.running.wiring import Wiring, border_of, results

_MOST_BYTES = 256 << 20
_WORTH_THREADS = 32 << 20
_LOADING = threading.Lock()  # a file has one position


class Stretches:
    def __init__(
        self,
        wiring: Wiring,
        parts: Parts,
        name: str,
        ops: Sequence[Node],
        wanted: Collection[int],
        is_optimised: bool,
    ) -> None:
        self._wanted, self._stretches = set(wanted), list[_Stretch]()
        needed, load = set(wanted), partial(Session, is_optimised=is_optimised)
        for its_ops in reversed([*_cut(wiring, ops)]):
            taken = border_of(wiring, its_ops)
            if made := [id for op in its_ops for id in results(op) if id in needed]:
                last_used = [id for id in taken if id not in needed]
                self._stretches.append(
                    _Stretch(wiring, parts, name, its_ops, taken, made, last_used, load)
                )
                needed.update(taken)

    def __call__(self, fed: Mapping[int, Tensor]) -> dict[int, Tensor]:
        live = dict(fed)
        for stretch in reversed(self._stretches):
            stretch.run(live)
        return {id: live[id] for id in self._wanted if id in live}


def rounds_anywhere(wiring: Wiring, ops: Sequence[Node]) -> bool:
    """Return whether an op makes narrow floats, which one session would keep in float32."""
    types = (wiring.model.values[id].type for op in ops for id in results(op))
    dtypes = (it.dtype or "" for it in types if isinstance(it, TensorType))
    return any(it in ("float16", "bfloat16") for it in dtypes)


def _cut(wiring: Wiring, ops: Sequence[Node]) -> Iterator[list[Node]]:
    stretch: list[Node] = []
    size, has_narrow_floats = 0, rounds_anywhere(wiring, ops)
    for op in ops:
        own = sum(map(wiring.bytes_of, wiring.literals([op])))
        if stretch and size + own > _MOST_BYTES:
            yield stretch
            stretch, size = [], 0
        stretch.append(op)
        size += own
        if has_narrow_floats and _may_round(wiring, op):
            yield stretch
            stretch, size = [], 0
    yield stretch


def _may_round(wiring: Wiring, op: Node) -> bool:
    types = (wiring.model.values[id].type for id in results(op))
    return rounds_anywhere(wiring, [op]) or not all(getattr(it, "dtype", None) for it in types)


class _Stretch:
    """Its session is made at the first run, which tells the dtypes."""

    def __init__(
        self,
        wiring: Wiring,
        parts: Parts,
        name: str,
        ops: list[Node],
        taken: list[int],
        made: list[int],
        last_used: list[int],
        make_session: Callable[[bytes, bool], Session],
    ) -> None:
        self._make_session = make_session
        self._wiring, self._parts, self._name, self._ops = wiring, parts, name, ops
        self._taken, self._made, self._last_used = taken, made, last_used
        self._session: Session | None = None
        self._names: list[str] = []

    def run(self, live: dict[int, Tensor]) -> None:
        """Add the results to these values, and take away those that no later stretch needs."""
        with runtime.explained(self._name):
            session = self._session or self._load(live)
            feeds = {
                name: as_declared(live[id])
                for name, id in zip(self._names, self._taken, strict=True)
            }
            made = session.run(feeds)
        for id in self._last_used:
            del live[id]
        live.update(zip(self._made, made, strict=True))

    def _load(self, live: Mapping[int, Tensor]) -> Session:
        with _LOADING:
            if self._session is None:
                name, model = self._wiring.name, self._parts.with_literals(self._ops)
                graph = model.graph
                self._names = [declared(graph, name(id), live[id])[0] for id in self._taken]
                for its_type in (
                    it.type.tensor_type for it in graph.input if it.type.HasField("tensor_type")
                ):
                    its_type.ClearField("shape")
                graph.output.extend(onnx.ValueInfoProto(name=name(id)) for id in self._made)
                content = model.SerializeToString()
                self._session = self._make_session(content, len(content) > _WORTH_THREADS)
            return self._session
