"""How most frameworks spell each kind of op. These rows serve the types that have none."""

from opscope.ir.decoding import Row, Table, broad, row
from opscope.ir.kinds import Kind

_DATA = "self|input|x|a|X:data"
_OTHER = "other|y|b|Y|exponent:other"
_AXES = "axes|axis|dim|dims|dimensions:axes"
_KEEPDIMS = "keepdims|keepdim|keep_dims|keep_dim:keepdims"
_TRANSPOSES = """transpose_a|transpose_x|transA:transposes_data
    transpose_b|transpose_y|transB:transposes_weight"""

_UNARY = (
    *(Kind.ABS, Kind.COS, Kind.ERF, Kind.ERFC, Kind.EXP, Kind.IDENTITY, Kind.LOG, Kind.NEG),
    *(Kind.RECIPROCAL, Kind.RELU, Kind.RSQRT, Kind.SIGMOID, Kind.SILU, Kind.SIN, Kind.SQRT),
    *(Kind.SQUARE, Kind.TANH),
)
_BINARY = (
    *(Kind.ADD, Kind.SUB, Kind.MUL, Kind.DIV, Kind.POW, Kind.MAXIMUM, Kind.MINIMUM),
    Kind.SQUARED_DIFFERENCE,
)
_WITH_SETTINGS = (
    *(Kind.CLAMP, Kind.ELU, Kind.GELU, Kind.HARD_SIGMOID, Kind.HARD_SWISH, Kind.LEAKY_RELU),
    *(Kind.LOG_SOFTMAX, Kind.SOFTMAX, Kind.SOFTPLUS),
)
_REDUCTIONS = (
    Kind.REDUCE_MAX,
    Kind.REDUCE_MEAN,
    Kind.REDUCE_MIN,
    Kind.REDUCE_PROD,
    Kind.REDUCE_SUM,
)

ARITHMETIC: dict[Kind, Row] = {
    **{kind: row(kind, _DATA) for kind in _UNARY},
    **{kind: row(kind, f"{_DATA} {_OTHER}") for kind in _BINARY},
    **{kind: broad(kind, gives="data[:]") for kind in _WITH_SETTINGS},
    Kind.IS_NAN: row(Kind.IS_NAN, _DATA, dtype="bool"),
    Kind.TUPLE: row(Kind.TUPLE, "*data"),
}
"""The rows that hold in any framework."""

USUAL: dict[Kind, Row] = ARITHMETIC | {
    it.kind: it
    for it in (
        *(row(kind, f"{_DATA} {_AXES} {_KEEPDIMS}") for kind in _REDUCTIONS),
        row(Kind.MATMUL, f"{_DATA} weight|other|y|Y; {_TRANSPOSES}"),
        row(Kind.LINEAR, f"{_DATA} weight bias; {_TRANSPOSES}"),
        row(Kind.EINSUM, "*data; equation"),
        row(
            Kind.CONV,
            f"""{_DATA} weight bias; strides|stride dilations|dilation pads|padding groups|group
            ~kernel_size|kernel_shape""",
        ),
        row(Kind.ATTENTION, "query:data key value mask; scale is_causal|causal:causal"),
        row(Kind.SOFTMAX, f"{_DATA} {_AXES}", axes=-1),
        row(Kind.SELECT, f"condition {_DATA} {_OTHER}"),
        row(Kind.CONCAT, f"*data; {_AXES}"),
        row(Kind.TRANSPOSE, f"{_DATA} order|perm|permutation|dims"),
        row(Kind.RESHAPE, f"{_DATA} shape|size; ~axes|axis|dim|start_axis|stop_axis"),
        row(Kind.BROADCAST, f"{_DATA} shape|size"),
        row(Kind.SLICE, f"{_DATA} starts|start ends|end {_AXES} steps|step"),
        row(Kind.CAST, f"{_DATA}; dtype|to"),
        row(Kind.COPY, _DATA),
        row(Kind.TUPLE_ITEM, "data index"),
        *(
            row(kind, "data scale zero_point; axis:axes dtype")
            for kind in (Kind.QUANTIZE, Kind.DEQUANTIZE)
        ),
    )
}

TABLE = Table({}, USUAL)
"""The table for the graphs of users, and of formats that have none of their own."""
