"""MindSpore's parallel strategies, and its communication ops."""

import re
from functools import cached_property

from opscope.ir import Node
from opscope.ir.sharding import Axis, Exchange, Mesh, Sharding
from opscope.readers.distribution import Distribution

_KINDS = {
    "all_reduce": r"AllReduce",
    "all_gather": r"AllGather\w*",
    "reduce_scatter": r"ReduceScatter\w*",
    "all_to_all": r"All[tT]oAll\w*|NeighborExchange\w*",
    "send": r"Send|Isend",
    "recv": r"Receive|Irecv",
    **{it.lower(): it for it in ("Broadcast", "Barrier", "Reduce")},
    **{it.lower(): f"Collective{it}" for it in ("Gather", "Scatter")},
}
_NAMES = {kind: re.compile(rf"((Dist|Inner)Comm)?({it})") for kind, it in _KINDS.items()}
_OPERAND = re.compile(r"[(\[]([\d, ]*)[)\]]")
_PEERS = "dest_rank", "src_rank", "root_rank"


class MindSporeDistribution(Distribution):
    @cached_property
    def is_local(self) -> bool:
        """The pass that inserts the collectives also cuts the shapes."""
        return any(map(self.exchange, self.model.nodes.values()))

    def shardings(self) -> dict[int, Sharding]:
        """A strategy is of an op's operands. Ops that disagree on a value leave it without one."""
        asked: dict[int, set[Sharding]] = {}
        for node in (it for it in self.model.nodes.values() if it.strategy):
            for id, listed in zip(node.operands, _OPERAND.findall(node.strategy), strict=False):
                counts = map(int, re.findall(r"\d{1,9}", listed))
                splits = tuple((Axis("", it),) if it > 1 else () for it in counts)
                asked.setdefault(id or 0, set()).add(Sharding(Mesh(), splits, (), self.is_local))
        return {id: its.pop() for id, its in asked.items() if len(its) == 1}

    def exchange(self, node: Node) -> Exchange | None:
        if not (kind := next((it for it in _NAMES if _NAMES[it].fullmatch(node.op)), "")):
            return None
        settings = node.attributes
        listed = settings.get("group_rank_ids", settings.get("rank_list", ()))
        ranks = tuple(it for it in listed if type(it) is int) if type(listed) is tuple else ()
        size = settings.get("rank_size") if type(settings.get("rank_size")) is int else None
        return Exchange(
            kind,
            () if kind == "recv" else self.tensors(node.operands[:1]),
            () if kind == "send" else self.tensors(node.results),
            len(ranks) or size,
            reduction=str(settings.get("op", "")),
            operands=node.operands[:1],
            group=str(settings.get("group", "")),
            ranks=ranks,
            peer=next((settings[it] for it in _PEERS if type(settings.get(it)) is int), None),
            tag=settings.get("sr_tag", 0),
        )
