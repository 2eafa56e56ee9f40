"""What MindSpore's primitives mean. Newer versions give as operands what older ones set."""

from opscope.ir.decoding import Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES
from opscope.ir.usual import ARITHMETIC
from opscope.readers.common.conversions import LAYOUTS, MASKS, choice, masks

_CONV = """~kernel_size|stride|dilation|group|groups|mode|out_channel|pad|pad_list|pad_mode
    format|data_format:format"""
_IMAGES = "data[0] ..."
"""The file has all other sizes of an image."""

_layout = choice("format", LAYOUTS)

_ROWS = {
    "MatMul BatchMatMul": row(
        Kind.MATMUL,
        """data weight transpose_a:transposes_data transpose_b:transposes_weight;
        ~transpose_x1|transpose_x2|adj_x1|adj_x2""",
    ),
    "MatMulExt BatchMatMulExt": row(Kind.MATMUL, "data weight"),
    "Dense": row(Kind.LINEAR, "data weight bias; ~has_bias", transposes_weight=True),
    "Conv2D Conv3D": row(Kind.CONV, f"data weight; {_CONV}", _layout, gives=_IMAGES),
    "BatchNorm": broad(Kind.BATCH_NORM, gives="data[:]", tupled=True),
    "Flatten": row(Kind.RESHAPE, folds_at=1),
    "Conv2DTranspose Conv2DBackpropInput": row(
        Kind.CONV_TRANSPOSE, f"data weight ~sizes; {_CONV}", _layout, gives=_IMAGES
    ),
    **{
        name: row(kind, "data *~more; kernel_size:kernel ~strides|pad_mode|format", gives=_IMAGES)
        for name, kind in (("MaxPool", Kind.MAX_POOL), ("AvgPool", Kind.AVERAGE_POOL))
    },
    "Softmax": row(Kind.SOFTMAX, "data axis:axes", axes=-1),
    **{
        name: row(kind, "data axis:axes keep_dims:keepdims ~skip_mode")
        for name, kind in {
            "ReduceSum SumExt": Kind.REDUCE_SUM,
            "ReduceMean MeanExt": Kind.REDUCE_MEAN,
            "ReduceMax": Kind.REDUCE_MAX,
        }.items()
    },
    "BiasAdd": row(Kind.ADD, "data other ~data_format; ~format", axes=1),
    "AddExt": row(Kind.ADD, "data other alpha:scale"),
    "SubExt": row(Kind.SUB, "data other alpha:scale"),
    "RealDiv": row(Kind.DIV, "data other"),
    "Select": row(Kind.SELECT, "condition data other"),
    "Cast": row(Kind.CAST, "data ~dst_type; ~DstT|SrcT"),
    "Reshape": row(Kind.RESHAPE, "data shape"),
    "ExpandDims": row(Kind.RESHAPE, "data axis:adds"),
    "Transpose": row(Kind.TRANSPOSE, "data perm:order"),
    "BroadcastTo": row(Kind.BROADCAST, "data shape"),
    "Concat": row(Kind.CONCAT, "data axis:axes; ~inputNums|T"),
    "Split": row(Kind.SPLIT, "data axis:axes ~output_num", gives=NO_SHAPES),
    "StridedSlice": row(Kind.SLICE, f"data starts ends steps {MASKS}", masks),
    "TupleGetItem": row(Kind.TUPLE_ITEM, "data index"),
    "Load Depend": broad(Kind.UNKNOWN, gives="data[:]"),
}

# The names of operands, and notes for the compiler on memory, devices and gradients.
_HARMLESS = r"""(?x) (in|out)put_names | side_effect_\w+ | (in|out)_(strategy|layout) | is_load
    | primitive_\w+ | recompute\w* | visited | IsFeatureMap\w+ | label | operator_info | stage
    | io_format | dst_type | (left|right)_format"""

TABLE = Table(_ROWS, ARITHMETIC, harmless=_HARMLESS)
