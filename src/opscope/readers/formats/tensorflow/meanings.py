"""What TensorFlow's ops mean."""

from opscope.ir.decoding import Arguments, Row, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.usual import ARITHMETIC
from opscope.readers.common.conversions import (
    CHANNELS_LAST,
    LAYOUTS,
    MASKS,
    choice,
    comparisons,
    fused_activation,
    masks,
    same_or_valid,
)

_WINDOW = "strides dilations padding explicit_paddings:pads data_format"
_FUSED = "fused_ops ~epsilon|leakyrelu_alpha|num_args|num_host_args|filter_format"
_IMAGE = "~align_corners|half_pixel_centers"

_layout = choice("data_format", LAYOUTS, default="nhwc")


def _in_space(arguments: Arguments) -> None:
    """Keep only the axes in space of the lists that have an item for the batch and the channels."""
    space = slice(1, -1) if arguments["layout"] == CHANNELS_LAST else slice(2, None)
    for term in "kernel", "strides", "dilations":
        if term in arguments:
            arguments[term] = arguments[term][space]
    if pads := arguments.pop("pads", ()):
        arguments["pads"] = (*pads[::2][space], *pads[1::2][space])


def _fused_ops(arguments: Arguments) -> None:
    linear = ("BiasAdd", "FusedBatchNorm", "Add")
    (arguments["activation"],) = [
        op for op in arguments.pop("fused_ops", ()) if op not in linear
    ] or [""]
    fused_activation(arguments)


def _windowed(kind: Kind, signature: str, **fixed: object) -> Row:
    steps = _layout, _in_space, same_or_valid, _fused_ops
    return row(kind, f"{signature} {_WINDOW}", *steps, **fixed)


def _reduction(kind: Kind) -> Row:
    return row(kind, "data axes; keep_dims:keepdims", only_listed=True)


_ROWS = {
    "MatMul _FusedMatMul": row(
        Kind.MATMUL,
        f"data weight *~bias; transpose_a:transposes_data transpose_b:transposes_weight {_FUSED}",
        _fused_ops,
    ),
    "BatchMatMul BatchMatMulV2 BatchMatMulV3": row(
        Kind.MATMUL, "data weight; adj_x:transposes_data adj_y:transposes_weight"
    ),
    "Einsum": row(Kind.EINSUM, "*data; equation"),
    "Conv2D Conv3D _FusedConv2D": _windowed(
        Kind.CONV, f"data weight *~more; {_FUSED}", weight_layout="*IO"
    ),
    "DepthwiseConv2dNative _FusedDepthwiseConv2dNative FusedDepthwiseConv2dNative": _windowed(
        Kind.CONV, f"data weight *~more; {_FUSED}", weight_layout="*GO"
    ),
    "Conv2DBackpropInput Conv3DBackpropInputV2": _windowed(
        Kind.CONV_TRANSPOSE, "sizes weight data;", weight_layout="*OI"
    ),
    "DepthwiseConv2dNativeBackpropInput": _windowed(
        Kind.CONV_TRANSPOSE, "sizes weight data;", gives="sizes"
    ),
    "Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter": row(
        Kind.CONV_GRADIENT,
        "data shape gradient; ~strides|dilations|padding|explicit_paddings data_format",
        _layout,
        wanted=1,
        gives="shape",
    ),
    "LSTMBlockCell": row(
        Kind.LSTM,
        "data state ~h weights *~more; ~forget_bias|cell_clip|use_peephole",
        gives=", ".join(["state[:]"] * 7),
    ),
    "BlockLSTM BlockLSTMV2": row(
        Kind.LSTM,
        "~length data state ~h weights *~more; ~forget_bias|cell_clip|use_peephole",
        gives=", ".join(["data[0] state[:]"] * 7),
    ),
    "MaxPool MaxPool3D MaxPoolWithArgmax": _windowed(
        Kind.MAX_POOL, "data; ksize:kernel ~include_batch_in_index"
    ),
    "AvgPool AvgPool3D": _windowed(Kind.AVERAGE_POOL, "data; ksize:kernel"),
    "MaxPoolGrad AvgPoolGrad": broad(Kind.REDUCTION),
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx": row(
        Kind.BATCH_NORM,
        """data scale *~more; ~epsilon|exponential_avg_factor|data_format|is_training|U
        ~num_side_inputs activation_mode:activation""",
        fused_activation,
        gives="data[:]" + ", scale[:]" * 4,
    ),
    "BatchNormWithGlobalNormalization": broad(Kind.BATCH_NORM, gives="data[:]"),
    "LRN": row(Kind.NORMALIZATION, "data; ~depth_radius|bias|alpha|beta"),
    "Softmax": row(Kind.SOFTMAX, axes=-1),
    "LogSoftmax": row(Kind.LOG_SOFTMAX, axes=-1),
    "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits": row(
        Kind.LOG_SOFTMAX, "data ~labels", gives="data[0], data[:]"
    ),
    "Elu": row(Kind.ELU),
    "LeakyRelu Prelu": row(Kind.LEAKY_RELU, "data ~slope; ~alpha"),
    "Softplus": row(Kind.SOFTPLUS),
    "Relu6 Selu Softsign": row(Kind.ACTIVATION),
    "ReluGrad Relu6Grad EluGrad SeluGrad SigmoidGrad TanhGrad SoftplusGrad": row(
        Kind.ACTIVATION, "data ~features"
    ),
    "ClipByValue": row(Kind.CLAMP, "data low high"),
    "Max": _reduction(Kind.REDUCE_MAX),
    "Mean": _reduction(Kind.REDUCE_MEAN),
    "Min": _reduction(Kind.REDUCE_MIN),
    "Prod": _reduction(Kind.REDUCE_PROD),
    "Sum": _reduction(Kind.REDUCE_SUM),
    "All Any EuclideanNorm": _reduction(Kind.REDUCTION),
    "L2Loss": row(Kind.REDUCTION),
    "BiasAddGrad": row(
        Kind.REDUCTION,
        "data; data_format",
        choice("data_format", {"nhwc": {"gives": "data[-1]"}, "nchw": {"gives": "data[1]"}}),
    ),
    "ArgMax": row(Kind.ARGMAX, "data axes"),
    "ArgMin": row(Kind.ARGMIN, "data axes"),
    "Cumsum": row(Kind.CUMSUM, "data ~axis; ~exclusive|reverse"),
    "TopKV2 TopK": row(Kind.TOP_K, "data k:sizes; ~sorted", axes=-1),
    "Const": row(Kind.CONSTANT),
    "Identity Snapshot ReadVariableOp RefIdentity": row(Kind.IDENTITY),
    "IdentityN": row(Kind.IDENTITY, "*data"),
    "StopGradient PreventGradient CheckNumerics EnsureShape VarHandleOp VariableV2 Variable": broad(
        Kind.MOVEMENT, gives="data[:]"
    ),
    "Assign": row(Kind.COPY, "~variable data; ~use_locking|validate_shape"),
    "Cast": row(Kind.CAST, "data; DstT:dtype ~Truncate"),
    "Shape": row(Kind.SHAPE),
    "Size": row(Kind.SHAPE, of="all"),
    "Rank": row(Kind.SHAPE, of="rank"),
    "Fill": row(Kind.FILL, "shape value"),
    "ZerosLike": row(Kind.FILL, value=0),
    "OnesLike": row(Kind.FILL, value=1),
    "RandomUniform RandomStandardNormal TruncatedNormal": row(Kind.FILL, "shape; ~seed|seed2"),
    "Range": row(Kind.RANGE, "start end step"),
    "Reshape": row(Kind.RESHAPE, "data shape"),
    "ExpandDims": row(Kind.RESHAPE, "data adds"),
    "Squeeze": row(Kind.RESHAPE, "data; squeeze_dims:drops", squeezes=True),
    "Transpose": row(Kind.TRANSPOSE, "data order"),
    "BroadcastTo": row(Kind.BROADCAST, "data shape"),
    "Tile": row(Kind.TILE, "data repeats"),
    "Concat": row(Kind.CONCAT, "axes *data"),
    "ConcatV2": row(Kind.CONCAT, "*data axes"),
    "Pack": row(Kind.STACK, "*data; axis:axes"),
    "Unpack": row(Kind.SPLIT, "data; axis:axes ~num", drops=True),
    "Split": row(Kind.SPLIT, "axes data; ~num_split"),
    "SplitV": row(Kind.SPLIT, "data sizes axes; ~num_split"),
    "Slice": row(Kind.SLICE, "data starts sizes"),
    "StridedSlice": row(Kind.SLICE, f"data starts ends steps; {MASKS}", masks),
    "Gather GatherV2 ResourceGather": row(
        Kind.GATHER, "data indices axes; batch_dims:batch_rank ~validate_indices"
    ),
    "GatherNd": row(Kind.GATHER, "data indices; ~bad_indices_policy", by_coordinates=True),
    "ScatterNd": row(Kind.SCATTER, "~indices data shape; ~bad_indices_policy", gives="shape"),
    "TensorScatterUpdate TensorScatterAdd": row(Kind.SCATTER, "data *~more; ~bad_indices_policy"),
    "MatrixBandPart": row(Kind.TRIANGLE, "data ~lower ~upper"),
    "OneHot": row(Kind.ONE_HOT, "data depth ~on ~off; axis:axes"),
    "Pad PadV2 MirrorPad": row(Kind.PAD, "data pads ~value; ~mode", pad_order="pairs"),
    "ResizeBilinear ResizeBicubic ResizeNearestNeighbor ResizeArea": row(
        Kind.RESIZE, f"data sizes; {_IMAGE}", layout=CHANNELS_LAST
    ),
    "ExtractImagePatches": row(
        Kind.MOVEMENT,
        "data; ksizes:kernel strides rates:dilations padding",
        _in_space,
        same_or_valid,
        layout=CHANNELS_LAST,
        gives="data[0] places kernel*data[-1]",
    ),
    "TensorListGetItem": row(
        Kind.MOVEMENT, "~list ~index shape; element_dtype:dtype", gives="shape"
    ),
    "TensorListStack": row(
        Kind.MOVEMENT, "~list shape; element_dtype:dtype num_elements", gives="num_elements shape"
    ),
    "CropAndResize": row(
        Kind.RESIZE,
        "data boxes ~batch sizes; ~method|extrapolation_value",
        gives="boxes[0] sizes data[-1]",
    ),
    "DepthToSpace": row(Kind.DEPTH_TO_SPACE, "data; block_size:block data_format", _layout),
    "SpaceToDepth": row(Kind.SPACE_TO_DEPTH, "data; block_size:block data_format", _layout),
    "BatchToSpaceND": row(Kind.BATCH_TO_SPACE, "data block pads"),
    "SpaceToBatchND": row(Kind.SPACE_TO_BATCH, "data block pads"),
    "BatchToSpace": row(Kind.BATCH_TO_SPACE, "data pads; block_size:block"),
    "SpaceToBatch": row(Kind.SPACE_TO_BATCH, "data pads; block_size:block"),
    "Reverse ReverseV2 ReverseSequence Roll": broad(Kind.MOVEMENT, gives="data[:]"),
    "ShapeN BroadcastGradientArgs ConcatOffset": broad(Kind.SHAPE),
    """ApplyGradientDescent ApplyMomentum ApplyAdam ApplyRMSProp ApplyAdagrad AssignAdd
    AssignSub""": broad(Kind.ELEMENTWISE, gives="data[:]"),
    "Cumprod": broad(Kind.REDUCTION, gives="data[:]"),
    "LinSpace": row(Kind.RANGE, "data ~stop count", gives="count"),
    "DecodeWav": row(
        Kind.UNKNOWN,
        "~data; desired_samples desired_channels",
        gives="float32: desired_samples desired_channels, int32: ",
    ),
    "AudioSpectrogram": row(
        Kind.STFT,
        "data; window_size:kernel stride:strides ~magnitude_squared",
        lambda it: it.update(bins=2 ** (it["kernel"] - 1).bit_length() // 2 + 1),
        layout="0C",
        gives="data[1] places bins",
    ),
    "Mfcc": row(
        Kind.UNKNOWN,
        """data ~rate; dct_coefficient_count ~upper_frequency_limit|lower_frequency_limit
        ~filterbank_channel_count""",
        gives="data[:2] dct_coefficient_count",
    ),
    "Where": row(Kind.MOVEMENT, gives="? rank(data)"),
    "Add AddV2": row(Kind.ADD, "data other"),
    "BiasAdd BiasAddV1": row(
        Kind.ADD,
        "data other; data_format",
        choice("data_format", {"nhwc": {}, "nchw": {"axes": 1}}),
    ),
    "RealDiv Div": row(Kind.DIV, "data other"),
    "FloorDiv": row(Kind.FLOOR_DIV, "data other"),
    "Mod": row(Kind.MOD, "data other"),
    "FloorMod": row(Kind.MOD, "data other", floors=True),
    "AddN Atan2 DivNoNan MulNoNan Xlogy Xdivy TruncateDiv RsqrtGrad SqrtGrad": row(
        Kind.ELEMENTWISE, "data *other"
    ),
    """Acos Acosh Asin Asinh Atan Atanh Cosh Sinh Tan Sign Expm1 Log1p IsInf IsFinite Rint""": row(
        Kind.ELEMENTWISE
    ),
    "Floor": row(Kind.ROUND, rounding="down"),
    "Ceil": row(Kind.ROUND, rounding="up"),
    "Round": row(Kind.ROUND),
    "Select": row(Kind.SELECT, "condition data other", gives="data[:]"),
    "SelectV2": row(Kind.SELECT, "condition data other"),
    **{
        name: row(Kind.COMPARE, "data other; ~incompatible_shape_error", test=test)
        for name, test in comparisons("Equal NotEqual Less LessEqual Greater GreaterEqual").items()
    },
    **{
        f"Logical{it}": row(Kind.LOGICAL, "data other", test=it.lower())
        for it in ("And", "Or", "Not")
    },
    """FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel
    QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4""": broad(
        Kind.QUANTIZATION, gives="data[:]"
    ),
    "Dequantize": broad(Kind.DEQUANTIZE, gives="data[:]"),
    "PartitionedCall StatefulPartitionedCall": row(
        Kind.CALL, "*data; ~config|config_proto|executor_type"
    ),
    "If StatelessIf": row(Kind.IF, "condition *data; ~output_shapes"),
    "Case StatelessCase": row(Kind.IF, "~index *data; ~output_shapes"),
    "While StatelessWhile": row(Kind.LOOP, "*data; ~output_shapes|parallel_iterations"),
    "For": broad(Kind.LOOP),
    "Switch RefSwitch": row(Kind.SWITCH, "data ~condition"),
    "Merge RefMerge": row(Kind.MERGE, "*data"),
    "Enter RefEnter Exit RefExit NextIteration": broad(Kind.CONTROL, gives="data[:]"),
    "LoopCond": broad(Kind.CONTROL, gives="data[:]", closes_a_cycle=True),
    "NoOp": broad(Kind.CONTROL),
}

# The types of operands, the numbers of them, private notes and the edges that only order ops.
_HARMLESS = r"T\w*|Index|N|SrcT|(index|out|output)_type|dtype|use_cudnn_on_gpu|grad_\w|_\w+|after"

TABLE = Table(_ROWS, ARITHMETIC, key=lambda domain, op: () if domain else (op,), harmless=_HARMLESS)
