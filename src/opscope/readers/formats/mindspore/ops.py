"""What opscope knows about MindSpore's primitives."""

import re

from opscope.ir import OpTraits, vocabulary
from opscope.ir.traits import Effect
from opscope.readers.formats.mindspore.meanings import TABLE

_BOOKKEEPING = ("Load", "UpdateState", "Depend", "TupleGetItem")
_SHAPE_READERS = ("Shape", "TensorShape", "ZerosLike", "OnesLike")
_HEADLINE = (
    *("kernel_size", "stride", "strides", "pad_mode", "group", "axis"),
    *("transpose_a", "transpose_b"),
)
_NEUTRAL = (("stride", 1), ("strides", 1), ("group", 1), ("transpose_a", 0), ("transpose_b", 0))

ROLES = {
    "Switch": "cond then else",
    "Partial": "function",
    "J": "function",
    "MatMul": "x y transpose_a transpose_b",
    "Conv2D": "x w",
    "BiasAdd": "x bias data_format",
    "BatchNorm": "x scale bias mean variance is_training epsilon momentum data_format",
    "Reshape": "x shape",
    **dict.fromkeys(("ReduceSum", "ReduceMean"), "x axis keep_dims skip_mode"),
}


# The operands that a primitive's signature marks as written. The first pattern that fits counts.
_WRITES = {
    r"InplaceMatmulAdd|KvScaleCache": (2,),
    r"InplaceGroupedMatmulAdd": (3,),
    r"BatchNormElemt": (1, 2),
    r"BatchNormGatherStatsWithCounts": (3, 4),
    r"InstanceNorm": (1, 2, 3, 4),
    r"FusedWeightScaleApplyMomentum|ReshapeAndCache": (2, 3),
    r"MlaPreprocess": (16, 25),
    r"ApplyAdamWithAmsgrad(V2)?|(Sparse)?ApplyCenteredRMSProp": (0, 1, 2, 3),
    r"Adam(W|WeightDecay)?|FusedSparse(Adam|LazyAdam|Ftrl)"
    r"|(Sparse)?Apply(AdaMax|Adadelta|AdagradDA|AdamW|Ftrl(V2)?|RMSProp)": (0, 1, 2),
    r"(FusedSparse|SparseApply|Apply)(Proximal)?Adagrad(V2)?"
    r"|Apply(AddSign|PowerSign|(Keras)?Momentum)": (0, 1),
    r"(Dynamic)?Assign(Add|Sub)?|(Inner)?Inplace(?!(Add|Sub|Update(V2)?)$)\w+|IndexAdd"
    r"|Scatter(Nd)?(Add|Sub|Mul|Div|Min|Max|Update)|ScatterAddWithAxis|KVCacheScatterUpdate"
    r"|(Sparse)?Apply(Proximal)?GradientDescent|SetData|Free|GroupTopk|UpdateTo(Device|Remote)"
    r"|CacheSwapTable|MapCacheIdx|UpdateCache"
    r"|DistComm(All(Gather\w*|Reduce|ToAllVSingle)|Irecv|Reduce\w*)": (0,),
}
_EFFECTS: dict[Effect, str] = {
    "communication": r"(Dist|Inner)Comm\w+|All(Gather|Reduce|[tT]oAll)\w*|ReduceScatter\w*"
    r"|Push|Pull|Broadcast|Send|Receive|Barrier|NeighborExchange\w*|Collective\w+|SyncBatchNorm",
    "random": r"\w*(Normal(?!iz)|Poisson|Laplace|Exponential)\w*|Gamma|NonDeterministicInts",
    "io": r"Print|Assert|TensorDump|\w+Summary|GetNext|Dequeue|BatchEnqueue",
    "state": r"SGD|Lamb\w*|MapTensor\w+|Generator|FusedAdaFactor\w*|FusedCastAdamWeightDecay",
    "unknown": r"call|resolve|Py(Execute|Interpret|Func)|Custom|Morph",
}


def traits(domain: str, op: str) -> OpTraits:
    kind = TABLE.kind(domain, op) or vocabulary.kind(op.removesuffix("Ext"))
    writes = next((places for names, places in _WRITES.items() if re.fullmatch(names, op)), ())
    effects = {effect for effect, names in _EFFECTS.items() if re.fullmatch(names, op)}
    if vocabulary.is_random(op):
        effects.add("random")
    return OpTraits(
        kind=kind,
        family=vocabulary.family_of_kind(kind),
        headline=_HEADLINE,
        neutral=_NEUTRAL,
        shape_operands=(0,) if op in _SHAPE_READERS else (),
        bookkeeping=op in _BOOKKEEPING,
        writes=writes,
        aliases=(0,) if writes == (0,) or op.endswith("View") else (),
        effects=tuple(sorted(effects)),
    )
