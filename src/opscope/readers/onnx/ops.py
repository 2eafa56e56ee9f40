"""What opscope knows about the ops of ONNX and of onnxruntime."""

from functools import cache

import onnx

from opscope.ir import Family, OpTraits

_FAMILIES: dict[Family, str] = {
    "linear": """
        Attention Conv ConvInteger ConvTranspose DeformConv DynamicQuantizeMatMul Einsum FusedConv
        FusedGemm FusedMatMul GRU Gemm GroupQueryAttention LSTM MatMul MatMulInteger
        MatMulIntegerToFloat MatMulNBits MultiHeadAttention QGemm QLinearConv QLinearMatMul RNN""",
    "activation": """
        BiasGelu Celu Clip Elu Erf FastGelu Gelu HardSigmoid HardSwish Hardmax LeakyRelu LogSoftmax
        Mish PRelu QuickGelu Relu Selu Shrink Sigmoid Softmax Softplus Softsign Swish Tanh
        ThresholdedRelu""",
    "normalization": """
        BatchNormalization EmbedLayerNormalization GroupNormalization InstanceNormalization LRN
        LayerNormalization LpNormalization MeanVarianceNormalization RMSNormalization
        SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization""",
    "pooling": """
        ArgMax ArgMin AveragePool CumSum GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool
        MaxRoiPool MaxUnpool ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
        ReduceMin ReduceProd ReduceSum ReduceSumSquare RoiAlign TopK""",
    "shape": """
        Cast CastLike CenterCropPad Col2Im Compress Concat ConcatFromSequence Constant
        ConstantOfShape DepthToSpace Expand EyeLike Flatten Gather GatherElements GatherND Identity
        NonZero OneHot Pad Range Reshape Resize ScatterElements ScatterND SequenceAt
        SequenceConstruct SequenceInsert Shape Size Slice SpaceToDepth Split SplitToSequence Squeeze
        Tile Transpose Trilu Unsqueeze Upsample""",
    "elementwise": """
        Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr
        BitwiseXor Ceil Cos Cosh Div Equal Exp Floor Greater GreaterOrEqual IsInf IsNaN Less
        LessOrEqual Log Max Mean Min Mod Mul Neg Not Or Pow Reciprocal RotaryEmbedding Round Sign
        Sin Sinh Sqrt Sub Sum Tan Where Xor""",
    "control": "If Loop Scan SequenceMap",
    "communication": "AllGather AllReduce AllToAll MemcpyFromHost MemcpyToHost",
    "quantization": "DequantizeLinear DynamicQuantizeLinear QuantizeLinear",
    "other": """
        Bernoulli Dropout Multinomial RandomNormal RandomNormalLike RandomUniform
        RandomUniformLike""",
}
_VOLATILE = frozenset(_FAMILIES["other"].split())
_SHAPE_OPERANDS = {"Shape": (0,), "Size": (0,), "EyeLike": (0,), "CastLike": (1,)}

_HEADLINE = (
    *("kernel_shape", "strides", "dilations", "group", "axis", "axes", "perm", "to", "mode"),
    *("equation", "alpha", "activation", "direction", "hidden_size", "num_heads", "approximate"),
    *("transA", "transB", "blocksize", "num_scan_inputs", "min", "max", "starts", "ends"),
)
_NEUTRAL = (
    *(("strides", 1), ("dilations", 1), ("group", 1), ("alpha", 1.0), ("transA", 0), ("transB", 0)),
    *(("direction", "forward"), ("approximate", "none")),
)


def _traits(op: str, family: Family) -> OpTraits:
    # A convolution's kernel is already in its weight's shape.
    headline = _HEADLINE[1:] if family == "linear" else _HEADLINE
    return OpTraits(
        family=family,
        headline=("value",) if op == "ConstantOfShape" else headline,
        neutral=_NEUTRAL,
        shape_operands=_SHAPE_OPERANDS.get(op, ()),
        volatile=op in _VOLATILE,
    )


TRAITS = {op: _traits(op, family) for family, ops in _FAMILIES.items() for op in ops.split()}


@cache
def operand_roles(op: str, domain: str, opset: int, count: int) -> tuple[str, ...]:
    try:
        formal = onnx.defs.get_schema(op, opset, domain).inputs
    except (onnx.defs.SchemaError, TypeError):
        return ()
    roles = [parameter.name for parameter in formal]
    if formal and formal[-1].option == onnx.defs.OpSchema.FormalParameterOption.Variadic:
        rest = roles.pop()
        roles += [f"{rest}[{index}]" for index in range(count - len(roles))]
    return tuple(roles[:count])
