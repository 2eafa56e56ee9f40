"""Explains the tensors from outside a run that are neither its inputs nor its weights.

DDP and FSDP keep buffers, and views of them and of the weights, from one step to the next. A write
through one is read through another, so the views become ops, and so does a buffer that is wholly
overwritten before it is read.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from opscope.ir import TensorType
from opscope.readers.formats.torch import calls, ops
from opscope.readers.formats.torch.eager import distributed
from opscope.readers.formats.torch.eager.places import NOWHERE
from opscope.readers.formats.torch.eager.values import Seen
from opscope.readers.formats.torch.eager.watching import Ran, view_of

_REPLACES_ALL = re.compile(r"aten\.(_foreach_)?(copy|zero|fill)_\..*|c10d\.recv.*")


class _Extent(NamedTuple):
    """The bytes of its storage from a tensor's first element to its last."""

    start: int
    stop: int
    seen: Seen


def explain(
    outside: Iterable[Seen], is_named: Callable[[Seen], bool], ran: list[Ran], catalog: ops.Catalog
) -> tuple[list[Seen], list[Ran]]:
    """Return the values that remain from outside, and the ops with those that make the others."""
    outside = list(outside)
    bases = dict(_views(outside, is_named))
    roots = [seen for seen in outside if seen not in bases]
    scratch = _overwritten([it for it in roots if not is_named(it)], bases, ran, catalog)
    producers = {seen.key: (_allocation(seen), seen) for seen in roots if seen in scratch}
    for view, its_bases in bases.items():
        start = its_bases[0].offset if its_bases[0] in scratch else 0
        producers[view.key] = view_of(its_bases, view, start), view

    def due(keys: Iterable[str], like: Ran | None) -> Iterator[Ran]:
        for key in keys:
            if key in producers:
                call, seen = producers.pop(key)
                yield from due(call.operands, like)  # a view's base is no view
                yield Ran(call, [seen], like.place if like else NOWHERE)

    whole = [it for one in ran for it in (*due(one.call.operands, one), one)] if producers else ran
    remaining = [seen for seen in roots if seen not in scratch]
    return remaining, [*whole, *due(list(producers), None)]


def _views(
    outside: list[Seen], is_named: Callable[[Seen], bool]
) -> Iterator[tuple[Seen, list[Seen]]]:
    """Yield each nameless tensor that overlaps named or larger ones, with those."""
    storages: dict[Hashable, list[Seen]] = {}
    for seen in outside:
        storages.setdefault(seen.storage, []).append(seen)
    for sharers in storages.values():
        extents = list(filter(None, map(_extent, sharers))) if len(sharers) > 1 else []
        roots: list[_Extent] = []
        for one in sorted(extents, key=lambda it: (not is_named(it.seen), it.start - it.stop)):
            last = first = bisect_left(roots, one.stop, key=attrgetter("start"))
            while first and roots[first - 1].stop > one.start:
                first -= 1
            if first < last and not is_named(one.seen):
                yield one.seen, [root.seen for root in roots[first:last]]
            else:
                roots.insert(bisect_left(roots, one.start, key=attrgetter("start")), one)


def _extent(seen: Seen) -> _Extent | None:
    type = seen.type
    if not (isinstance(type, TensorType) and type.size and seen.storage is not None):
        return None
    assert seen.outside is not None
    steps = zip(type.shape or (), type.strides or (), strict=True)
    last = sum((int(size or 0) - 1) * int(stride or 0) for size, stride in steps)
    width = distributed.local(seen.outside).element_size()
    return _Extent(seen.offset * width, (seen.offset + last + 1) * width, seen)


def _overwritten(
    candidates: list[Seen], bases: dict[Seen, list[Seen]], ran: list[Ran], catalog: ops.Catalog
) -> set[Seen]:
    """Return the candidates of which the run writes every element before it reads one."""
    parts: dict[Seen, dict[Hashable, int]] = {seen: {} for seen in candidates}
    views = {seen.key: (seen, seen) for seen in candidates}
    views |= {view.key: (view, its[0]) for view, its in bases.items() if its[0] in parts}
    found = set()
    for call, results, _, _ in ran if candidates else ():
        schema, written = catalog.schema(call.op), catalog.always_writes(call.op)
        for key, role in zip(call.operands, call.roles, strict=True):
            if key not in views or views[key][1] not in parts:
                continue
            (view, root), role = views[key], role.partition("[")[0]
            if role in written and (role.startswith("out") or _REPLACES_ALL.fullmatch(call.op)):
                parts[root][view.offset, view.type] = _size(view)
                if sum(parts[root].values()) >= _size(root) > 0:
                    found.add(root)
                    del parts[root]
            elif schema and role in schema.aliases and not written:
                views |= {it.key: (it, root) for it in results if it and it.storage == root.storage}
                if any(it and it.storage != root.storage for it in results):  # it was a copy
                    del parts[root]
            else:
                del parts[root]
    return found


def _size(seen: Seen) -> int:
    return (seen.type.size or 0) if isinstance(seen.type, TensorType) else 0


def _allocation(seen: Seen) -> calls.Call:
    assert isinstance(seen.type, TensorType)
    settings = {"size": seen.type.shape, "stride": seen.type.strides, "dtype": seen.type.dtype}
    return calls.Call("aten.empty_strided.default", attributes=settings | seen.placement)
