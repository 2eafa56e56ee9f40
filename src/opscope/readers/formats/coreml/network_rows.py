"""The rows for the layers of Core ML's neural networks."""

from opscope.ir.decoding import Arguments, Row, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES
from opscope.readers.common.conversions import (
    choice,
    packed,
    starts_then_ends,
    unless,
)
from opscope.readers.formats.coreml.program_rows import IMAGE, REDUCTIONS, SAME, masks


def _convolution(arguments: Arguments) -> None:
    if arguments.pop("isDeconvolution", False):
        arguments["kind"] = Kind.CONV_TRANSPOSE
    else:
        arguments.pop("sizes", None)


def _pooling(arguments: Arguments) -> None:
    if arguments.pop("globalPooling", False):
        arguments["sizes"] = 1
    if (pads := arguments.pop("includeLastPixel", None)) is not None:
        arguments |= {
            "pads": 0 if pads is True else pads,
            "rounding": "up, inside" if pads is not True and any(pads) else "up",
        }


def _layer_padding(arguments: Arguments) -> None:
    arguments.pop("valid", None)
    arguments |= SAME if arguments.pop("same", None) else {}


def _in_three(term: str, prefix: str) -> object:
    return packed(term, *(f"{prefix}{axis}" for axis in ("Depth", "Height", "Width")))


def _cropped(arguments: Arguments) -> None:
    if "like" in arguments:
        arguments["gives"] = "data[:-2] like[-2:]"
    if "crop_height" in arguments:
        arguments["pads"] = starts_then_ends(
            arguments.pop("crop_height") + arguments.pop("crop_width")
        )
    arguments["pads"] = tuple(-size for size in arguments.get("pads", (0,) * 4))


def _concatenated(arguments: Arguments) -> None:
    """Tell the op of a program, which has an axis, from the layer, which joins channels."""
    if arguments.pop("sequenceConcat", False):
        arguments["axes"] = -5
    arguments.setdefault("axes", -3)


def _reshaped(arguments: Arguments) -> None:
    if target := arguments.pop("targetShape", None):
        arguments |= {
            "target": target,
            "gives": "data[:-3] target" if len(target) == 3 else NO_SHAPES,
        }


def _permuted(arguments: Arguments) -> None:
    """Take in an order of sequence, channels, height and width, between which lies the batch."""
    order = arguments.pop("axis", (0, 1, 2, 3))
    sizes = " ".join(f"data[{axis - 4}]" for axis in order[1:])
    arguments["gives"] = f"data[:-3] {sizes}" if order[0] == 0 else NO_SHAPES


def _layer_reduction(kind: Kind) -> Row:
    return row(
        kind,
        "data; axes keepDims:keepdims reduceAll",
        lambda it: it.pop("reduceAll", False) and it.pop("axes", None),
        fewest_axes=1,
    )


def _layer_recurrence(kind: Kind, gates: int, directions: int = 1) -> Row:
    def convert(arguments: Arguments) -> None:
        steps = "data[0]" if arguments.pop("sequenceOutput", False) else "1"
        state = "1 data[1] units 1 1"
        arguments["gives"] = f"{steps} data[1] units*{directions} 1 1" + f", {state}" * 4

    return row(
        kind,
        """data *~states; inputVectorSize:depth outputVectorSize:units ~reverseInput
        sequenceOutput|params.sequenceOutput""",
        convert,
        gates=gates,
        directions=directions,
    )


_LAYER_WINDOW = "kernelSize:kernel stride:strides borders:pads valid same|same.asymmetryMode"
_VOLUME = " ".join(
    f"{prefix}{axis}"
    for prefix in ("kernel", "stride", "dilation")
    for axis in ("Depth", "Height", "Width")
)
_SIDES = [f"customPadding{side}" for side in ("Front", "Top", "Left", "Back", "Bottom", "Right")]
_VOLUME_STEPS = (
    *(
        _in_three(*names)
        for names in (("kernel", "kernel"), ("strides", "stride"), ("dilations", "dilation"))
    ),
    packed("pads", *_SIDES, default=0),
    choice("paddingType", {"custom": {}, "valid": {"pads": 0}, "same": SAME}),
)

NETWORK = {
    "convolution": row(
        Kind.CONV,
        f"""data ~weight; {_LAYER_WINDOW} outputChannels:channels ~kernelChannels nGroups:groups
        dilationFactor:dilations isDeconvolution outputShape:sizes""",
        _layer_padding,
        _convolution,
        layout=IMAGE,
        kernel=3,
    ),
    "convolution3d": row(
        Kind.CONV,
        f"""data; outputChannels:channels ~inputChannels nGroups:groups {_VOLUME} paddingType
        {" ".join(_SIDES)} isDeconvolution outputShape:sizes""",
        *_VOLUME_STEPS,  # type: ignore[arg-type]
        _convolution,
        layout="NC*",
    ),
    "pooling": row(
        Kind.POOL,
        f"""data; {_LAYER_WINDOW} ~type|avgPoolExcludePadding globalPooling
        includeLastPixel|includeLastPixel.paddingAmounts""",
        _layer_padding,
        _pooling,
        layout=IMAGE,
        kernel=3,
    ),
    "pooling3d": row(
        Kind.POOL,
        f"data; ~type|countExcludePadding {_VOLUME} paddingType {' '.join(_SIDES)}",
        *_VOLUME_STEPS,  # type: ignore[arg-type]
    ),
    "globalPooling3d": row(Kind.POOL, "data; ~type", sizes=1),
    "innerProduct": row(
        Kind.LINEAR,
        "data; inputChannels:depth outputChannels:channels",
        flattens="images",
    ),
    "batchedMatmul": row(
        Kind.MATMUL,
        """data weight; transposeA:transposes_data transposeB:transposes_weight
        weightMatrixFirstDimension:depth weightMatrixSecondDimension:channels""",
    ),
    "embedding": row(
        Kind.EMBEDDING,
        "indices; weights:data ~inputDim outputChannels",
        gives="indices[:-3] outputChannels 1 1",
    ),
    "embeddingND": row(
        Kind.EMBEDDING,
        "indices; weights:data ~vocabSize embeddingSize",
        gives="indices[:-1] embeddingSize",
    ),
    "simpleRecurrent": _layer_recurrence(Kind.RNN, 1),
    "uniDirectionalLSTM": _layer_recurrence(Kind.LSTM, 4),
    "biDirectionalLSTM": _layer_recurrence(Kind.LSTM, 4, directions=2),
    "activation": broad(Kind.ACTIVATION, gives="data[:]"),
    "softmaxND": row(Kind.SOFTMAX, "data; axis:axes", axes=0),
    "unary scale bias": broad(Kind.ELEMENTWISE, gives="data[:]"),
    "add addBroadcastable": row(Kind.ADD, "x:data *y:other; alpha:other"),
    "multiply multiplyBroadcastable": row(Kind.MUL, "data *other; alpha:other"),
    "subtractBroadcastable": row(Kind.SUB, "data other"),
    "powBroadcastable": row(Kind.POW, "data other"),
    "modBroadcastable": row(Kind.MOD, "data other"),
    "max maxBroadcastable": row(Kind.MAXIMUM, "data *other"),
    "min minBroadcastable": row(Kind.MINIMUM, "data *other"),
    "average": row(Kind.ELEMENTWISE, "data *other"),
    "notEqual lessThan lessEqual greaterThan greaterEqual": row(Kind.COMPARE, "data other; ~alpha"),
    "logicalAnd logicalOr logicalXor logicalNot": row(Kind.LOGICAL, "data other"),
    "dot": row(Kind.REDUCTION, "data ~other; ~cosineSimilarity", axes=-3, keepdims=True),
    "reduce": row(
        Kind.REDUCE,
        "data; ~mode|epsilon axis",
        choice(
            "axis",
            {
                name: {"axes": tuple("chw".index(letter) - 3 for letter in name)}
                for name in ("chw", "hw", "c", "h", "w")
            },
            default="chw",
        ),
        keepdims=True,
    ),
    **{f"reduce{it.title()}": _layer_reduction(kind) for it, kind in REDUCTIONS.items()},
    "reduceL1 reduceL2 reduceLogSum reduceSumSquare reduceLogSumExp": _layer_reduction(
        Kind.REDUCTION
    ),
    **{
        name: row(
            kind,
            "data; axis:axes removeDim",
            lambda it: it.update(keepdims=not it.pop("removeDim", False)),
            axes=0,
            fewest_axes=1,
        )
        for name, kind in (("argMax", Kind.ARGMAX), ("argMin", Kind.ARGMIN))
    },
    "topK": row(Kind.TOP_K, "data sizes; axis:axes K:sizes ~useBottomK", axes=0),
    "loadConstant loadConstantND": row(Kind.CONSTANT, "data; ~shape"),
    "copy": row(Kind.COPY),
    "flatten": row(Kind.RESHAPE, "data; ~mode", gives="data[:-3] data[-3]*data[-2]*data[-1] 1 1"),
    "reshape": row(Kind.RESHAPE, "x:data shape; targetShape ~mode", _reshaped),
    "reshapeStatic reshapeDynamic": row(Kind.RESHAPE, "data targetShape:shape"),
    "rankPreservingReshape": row(Kind.RESHAPE, "data; targetShape:shape", copies_zero=True),
    "reshapeLike": row(Kind.RESHAPE, "data like", gives="like[:]"),
    "permute": row(Kind.TRANSPOSE, "data; axis", _permuted),
    "broadcastToStatic broadcastToDynamic": row(Kind.BROADCAST, "data targetShape:shape"),
    "broadcastToLike": row(Kind.BROADCAST, "data like", gives="like[:]"),
    "fillLike": row(Kind.FILL, "data; ~value", gives="data[:]"),
    "fillStatic fillDynamic": row(Kind.FILL, "targetShape:shape; ~value", dtype="float32"),
    "concat": row(Kind.CONCAT, "*values:data; axis:axes ~interleave sequenceConcat", _concatenated),
    "concatND": row(Kind.CONCAT, "*data; axis:axes ~interleave", axes=0),
    "split": row(Kind.SPLIT, "x:data; axis:axes split_sizes:sizes ~num_splits|nOutputs", axes=-3),
    "splitND": row(Kind.SPLIT, "data; axis:axes splitSizes:sizes ~numSplits", axes=0),
    "slice": row(
        Kind.SLICE,
        "data; startIndex:starts endIndex:ends stride:steps axis",
        choice(
            "axis",
            {
                f"{name}_axis": {"axes": at - 3}
                for at, name in enumerate(("channel", "height", "width"))
            },
            default="channel_axis",
        ),
    ),
    "sliceStatic sliceDynamic": row(
        Kind.SLICE,
        """data beginIds:starts endIds:ends strides:steps; beginMasks:begins endMasks:finishes
        squeezeMasks:squeezes""",
        masks,
        fewest_axes=1,
    ),
    "sliceBySize": broad(Kind.SLICE),
    "gatherND": row(Kind.GATHER, "data indices", by_coordinates=True),
    "crop": row(
        Kind.PAD,
        "x:data like; borders:pads ~offset crop_height crop_width",
        _cropped,
        axes=(-2, -1),
    ),
    "padding": row(
        Kind.PAD,
        "data; borders:pads ~constant|constant.value|reflection|replication",
        axes=(-2, -1),
        pads=(0, 0, 0, 0),
    ),
    "constantPad": row(
        Kind.PAD,
        "data padAmounts:pads; ~value padToGivenOutputSizeMode",
        unless("padToGivenOutputSizeMode", False),
        pad_order="pairs",
    ),
    "upsample": row(
        Kind.RESIZE,
        "data; scalingFactor|fractionalScalingFactor:scales ~mode|linearUpsampleMode",
        layout=IMAGE,
        scales=1,
    ),
    "resizeBilinear": row(
        Kind.RESIZE, "data; targetSize:sizes ~mode|mode.samplingMethod", layout=IMAGE, sizes=(1, 1)
    ),
    "reorganizeData": row(
        Kind.SPACE_TO_DEPTH,
        "data; blockSize:block mode",
        choice(
            "mode",
            {it: {"kind": Kind.DEPTH_TO_SPACE} for it in ("depth_to_space", "pixel_shuffle")},
        ),
        layout=IMAGE,
    ),
    "scatter scatterND scatterAlongAxis": broad(Kind.SCATTER, gives="data[:]"),
    "lowerTriangular upperTriangular matrixBandPart band_part": broad(
        Kind.TRIANGLE, gives="data[:]"
    ),
    "reverse reverseSeq": broad(Kind.MOVEMENT, gives="data[:]"),
    "classify": broad(Kind.CONTROL),
}

# The weights of a layer, which its settings describe, and the settings of its gates.
HARMLESS = r"""(?x) weights | bias | hasBias\w* | int8DynamicQuantize | activations?.* | params.*
    | weightParams.* | \w*(Matrix|Vector)"""
GRU_LAYER = _layer_recurrence(Kind.GRU, 3)
