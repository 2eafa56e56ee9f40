"""What Paddle's ops mean, in PIR and in legacy programs."""

import re

from opscope.ir.decoding import Arguments, Row, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES
from opscope.ir.usual import USUAL
from opscope.readers.common.conversions import (
    LAYOUTS,
    choice,
    fused_activation,
    packed,
    scaled,
    starts_then_ends,
    unless,
)
from opscope.readers.common.unordered import Unordered

_DECORATION = re.compile(r"^(pd_op|builtin|cf)\.|\(phi_kernel\)$")
_X, _Y = "x|X|Input|input:data", "y|Y:other"
_WINDOW = "strides dilations paddings:pads padding_algorithm data_format"
_SAME_SIZE = {"padding": "same"}

_padding = choice("padding_algorithm", {"explicit": {}, "valid": {"pads": 0}, "same": _SAME_SIZE})
_layout = choice("data_format", LAYOUTS | {"anylayout": {}})


def base_name(op: str) -> str:
    return _DECORATION.sub("", op)


def _names(domain: str, op: str) -> tuple[str, ...]:
    """Return the names of an op's row. A few mean one thing in PIR and another before it."""
    base = base_name(op).removesuffix("_")
    return op, f"{'legacy' if base_name(op) == op else 'pir'}.{base}", base


def _pads(arguments: Arguments) -> None:
    if len(arguments.get("pads", ())) == 2 * len(arguments.get("strides", ())):
        arguments["pads"] = starts_then_ends(arguments.get("pads", ()))


def _pooled(arguments: Arguments) -> None:
    is_adaptive, is_global = (
        arguments.pop("adaptive", False),
        arguments.pop("global_pooling", False),
    )
    if is_adaptive or is_global:
        arguments["sizes"] = 1 if is_global else arguments["kernel"]
    if arguments.pop("ceil_mode", False):
        arguments["rounding"] = "up"


def _sized(arguments: Arguments) -> None:
    if arguments.pop("output_size", ()):
        arguments["gives"] = "data[0] ..."


def _flattened(arguments: Arguments) -> None:
    arguments["gives"] = f"data[:{arguments.pop('kept', 1):d}] weight[-1]"


def _conv(kind: Kind, **fixed: object) -> Row:
    return row(
        kind,
        f"""{_X} filter|Filter:weight bias|Bias ~residual|ResidualData; {_WINDOW} groups
        output_padding:output_pads output_size activation|fuse_activation""",
        *(_pads, _padding, _layout, fused_activation, _sized),
        **fixed,
    )


def _binary(kind: Kind, **fixed: object) -> Row:
    return row(kind, f"{_X} {_Y}; axis:axes", **fixed)


def _reduction(kind: Kind) -> Row:
    return row(
        kind,
        f"{_X} axis|dim:axes; keepdim|keep_dim:keepdims reduce_all",
        lambda it: it.pop("reduce_all", False) and it.pop("axes", None),
    )


_ROWS = {
    "matmul matmul_v2": row(
        Kind.MATMUL,
        f"""{_X} y|Y:weight; transpose_x|transpose_X|trans_x:transposes_data alpha
        transpose_y|transpose_Y|trans_y:transposes_weight""",
        scaled,
    ),
    "legacy.mul": row(
        Kind.MATMUL,
        f"{_X} Y:weight; x_num_col_dims:kept y_num_col_dims=1",
        _flattened,
        flattens=True,
    ),
    "legacy.mul_grad": broad(Kind.CONTRACTION),
    "fc": row(
        Kind.LINEAR,
        f"""{_X} w|W:weight bias|Bias; in_num_col_dims:kept padding_weights=0
        activation_type:activation""",
        _flattened,
        fused_activation,
        flattens=True,
    ),
    "conv2d conv3d depthwise_conv2d fused_conv2d fused_conv3d fused_conv2d_add_act": _conv(
        Kind.CONV
    ),
    "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose conv2d_transpose_bias": _conv(
        Kind.CONV_TRANSPOSE, weight_layout="IO*"
    ),
    "pool2d pool3d": row(
        Kind.POOL,
        f"""{_X} kernel_size|ksize:kernel; {_WINDOW} adaptive global_pooling ceil_mode
        ~exclusive|pooling_type""",
        *(_pads, _padding, _layout, _pooled),
    ),
    "lookup_table_v2 embedding": row(
        Kind.EMBEDDING, "x|Ids:indices weight|W:data; ~padding_idx|sparse|is_sparse|is_distributed"
    ),
    "batch_norm": broad(Kind.BATCH_NORM, gives="data[:]"),
    "layer_norm": broad(Kind.LAYER_NORM, gives="data[:]"),
    "gelu": broad(Kind.GELU, gives="data[:]"),
    "clip": broad(Kind.CLAMP, gives="data[:]"),
    "hard_swish hardswish": broad(Kind.HARD_SWISH, gives="data[:]"),
    "hard_sigmoid hardsigmoid": broad(Kind.HARD_SIGMOID, gives="data[:]"),
    "leaky_relu prelu": broad(Kind.LEAKY_RELU, gives="data[:]"),
    "relu6": broad(Kind.ACTIVATION, gives="data[:]"),
    "swish": row(Kind.SILU, f"{_X}; ~beta"),
    "dropout": broad(Kind.DROPOUT, gives="data[:]"),
    "add elementwise_add": _binary(Kind.ADD),
    "subtract elementwise_sub": _binary(Kind.SUB),
    "multiply elementwise_mul": _binary(Kind.MUL),
    "divide elementwise_div": _binary(Kind.DIV),
    "elementwise_pow": _binary(Kind.POW),
    "maximum elementwise_max": _binary(Kind.MAXIMUM),
    "minimum elementwise_min": _binary(Kind.MINIMUM),
    "pow": row(Kind.POW, f"{_X} y|factor|FactorTensor:other"),
    "legacy.sum": row(Kind.ADD, "*X:data"),
    "less_than": _binary(Kind.COMPARE, test="<", dtype="bool"),
    "scale": row(
        Kind.AFFINE,
        f"{_X} scale|ScaleTensor; bias bias_after_scale",
        choice("bias_after_scale", {True: {}, False: {"adds_first": True}}),
    ),
    "pir.max reduce_max": _reduction(Kind.REDUCE_MAX),
    "pir.min reduce_min": _reduction(Kind.REDUCE_MIN),
    "mean reduce_mean": _reduction(Kind.REDUCE_MEAN),
    "pir.sum reduce_sum": _reduction(Kind.REDUCE_SUM),
    "cast": row(Kind.CAST, f"{_X}; dtype|out_dtype:dtype"),
    "assign": row(Kind.COPY, _X),
    "shape shape64": row(Kind.SHAPE, _X),
    "reshape reshape2": row(Kind.RESHAPE, f"{_X} shape|Shape|ShapeTensor", copies_zero=True),
    "flatten flatten_contiguous_range": row(
        Kind.RESHAPE, f"{_X}; start_axis stop_axis", packed("merges", "start_axis", "stop_axis")
    ),
    "unsqueeze unsqueeze2": row(Kind.RESHAPE, f"{_X} axis|axes|AxesTensor|AxesTensorList:adds"),
    "squeeze squeeze2": row(Kind.RESHAPE, f"{_X} axis|axes:drops", squeezes="where single"),
    "transpose transpose2": row(Kind.TRANSPOSE, f"{_X}; perm|axis:order ~data_format"),
    "expand expand_v2": row(Kind.BROADCAST, f"{_X} shape|Shape|expand_shapes_tensor"),
    "concat": row(Kind.CONCAT, f"{_X} axis|AxisTensor:axes"),
    "split split_with_num": row(
        Kind.SPLIT, f"{_X} *~more; axis:axes ~num|sections", gives=NO_SHAPES
    ),
    "pir.split_with_num": row(Kind.SPLIT, f"{_X} axis:axes; num:count", tupled=True),
    "pir.split": row(Kind.SPLIT, f"{_X} sections:sizes axis:axes", tupled=True),
    "builtin.split": row(Kind.SPLIT),
    "full_with_tensor": row(Kind.FILL, "value shape; dtype"),
    "pad3d": broad(Kind.PAD, gives="data[0] ..."),
    "slice": row(
        Kind.SLICE,
        f"""{_X} starts|StartsTensor|StartsTensorList ends|EndsTensor|EndsTensorList; axes
        decrease_axis:drops ~infer_flags index""",
        unless("index", None),
    ),
    "bilinear_interp bilinear_interp_v2 nearest_interp nearest_interp_v2": broad(
        Kind.RESIZE, gives="data[0] ..."
    ),
    "quantize_linear": broad(Kind.QUANTIZE, gives="data[:]"),
    "dequantize_linear": broad(Kind.DEQUANTIZE, gives="data[:]"),
}

# Which library runs an op, in which precision, and notes on where the op came from.
_HARMLESS = r"""(?x) use_\w+ | \w+_data_type | with_quant_attr | [Ss]cale_\w+ | force_\w+ | op_\w+
    | (in|out)_dtype | dtype | is_test | stop_gradient | struct_name | out_threshold | name
    | kernel_(name|key) | ([xy]_)?data_format | workspace_size_MB | exhaustive_search | origin_id
    | persistable | support_int8 | is_inplace | fuse_(alpha|beta|residual_connection)"""

TABLE = Table(_ROWS, USUAL, key=_names, harmless=_HARMLESS, by_role=True)
UNORDERED = Unordered.like(TABLE)
