"""What the ops of HLO and StableHLO mean, and those of the MLIR dialects around them."""

import re
from functools import lru_cache

from msgspec.structs import replace

from opscope.ir import Model, Node
from opscope.ir.decoding import Arguments, Row, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES, Meaning
from opscope.ir.usual import USUAL
from opscope.readers.common.conversions import (
    CHANNELS_LAST,
    choice,
    comparisons,
    listed,
    starts_then_ends,
)

DIALECTS = ("stablehlo", "mhlo", "chlo", "sdy", "func")

_ASYNC = re.compile(r"_(start|update|done)$")
_RANGE = re.compile(r"(\d+):(\d+)(?::(\d+))?")
_TRIPS = re.compile(r"known_trip_count\W+n\W+(\d{1,18})")
_MAP = re.compile(r"affine_map<\((.*?)\)(?:\[.*?\])? -> \((.*)\)>")
_COMBINERS = {"add": Kind.REDUCE_SUM, "maximum": Kind.REDUCE_MAX, "minimum": Kind.REDUCE_MIN}
_COMBINERS["multiply"] = Kind.REDUCE_PROD
_TESTS = comparisons("eq ne lt le gt ge")


@lru_cache(maxsize=1024)
def base_name(op: str) -> str:
    """Return `all_reduce` for `stablehlo.all_reduce`, `all-reduce` and `all-reduce-start`."""
    return _ASYNC.sub("", op.rpartition(".")[2].replace("-", "_"))


def _paired_axes(arguments: Arguments) -> None:
    """Take apart the axes that StableHLO gives for both factors, as in `[1] x [0]`."""
    for name, term in ("contracting_dims", "axes"), ("batching_dims", "batch_axes"):
        if name in arguments:
            sides = (re.findall(r"\d+", side) for side in arguments.pop(name).split("x"))
            arguments[term], arguments[f"weight_{term}"] = (tuple(map(int, it)) for it in sides)


def labelled(arguments: Arguments) -> None:
    """Take the layouts from labels such as `b01f_01io->b01f`."""
    letters = str.maketrans("bfio", "NCIO")
    parts = re.split(r"[_x]|->", arguments.pop("labels"))
    layouts = ("".join(re.findall(r"\w", part)).translate(letters) for part in parts)
    arguments["layout"], arguments["weight_layout"], arguments["result_layout"] = layouts
    if arguments.pop("batch_group_count", 1) != 1:
        arguments["gives"] = NO_SHAPES


def padded(arguments: Arguments) -> None:
    pairs = arguments.pop("padding", ())
    pairs = [pair.split("_") for pair in pairs.split("x")] if isinstance(pairs, str) else pairs
    arguments["pads"] = starts_then_ends([int(size) for pair in pairs for size in pair])


def _combined(arguments: Arguments) -> None:
    operands = arguments.pop("data")
    combiner = arguments.pop("applies", None)
    arguments["data"] = operands[0]
    if len(operands) == 2:
        arguments |= {"initial": operands[1], "kind": _COMBINERS.get(combiner, Kind.REDUCE)}


def _ranges(arguments: Arguments) -> None:
    found = _RANGE.findall(str(arguments.pop("slice")))
    bounds = [(int(start), int(end), int(step or 1)) for start, end, step in found]
    arguments["starts"], arguments["ends"], arguments["steps"] = (
        zip(*bounds, strict=True) if bounds else ((),) * 3
    )


def _stated_trips(arguments: Arguments) -> None:
    if found := _TRIPS.search(str(arguments.pop("backend_config", ""))):
        arguments["trips"] = int(found[1])


def _loop_nest(arguments: Arguments) -> None:
    """Give each axis of each operand the number of its loop, or None if it mixes several."""
    maps = []
    for text in listed(arguments.pop("indexing_maps")):
        if not (found := _MAP.fullmatch(text)):
            raise ValueError
        loops, indices = (
            [it.strip() for it in part.split(",") if it.strip()] for part in found.groups()
        )
        maps.append(tuple(loops.index(it) if it in loops else None for it in indices))
    kinds = listed(arguments.pop("iterator_types", ()))
    arguments |= {"maps": tuple(maps), "reduces": tuple("reduction" in it for it in kinds)}


def _placed(kind: Kind, signature: str) -> Row:
    """Return the row of an op that has its result's shape only in its type."""
    return row(kind, signature, gives=NO_SHAPES)


def _linalg_conv(layout: str) -> Row:
    return row(Kind.CONV, "data weight ~result; ~strides|dilations", layout=layout, gives=NO_SHAPES)


_WINDOW = """stride|window_strides:strides pad|padding:padding
    rhs_dilate|rhs_dilation|window_dilations:dilations
    lhs_dilate|lhs_dilation|base_dilations:data_dilations size|window_dimensions:kernel"""

_ROWS = {
    "dot dot_general": row(
        Kind.MATMUL,
        """data weight; lhs_contracting_dims:axes rhs_contracting_dims:weight_axes
        lhs_batch_dims:batch_axes rhs_batch_dims:weight_batch_axes
        contracting_dims batching_dims""",
        _paired_axes,
        axes=(),
        weight_axes=(),
        batch_axes=(),
        weight_batch_axes=(),
    ),
    "stablehlo.dot mhlo.dot": row(Kind.MATMUL, "data weight"),
    "convolution": row(
        Kind.CONV,
        f"""data weight; dim_labels|dimension_numbers:labels {_WINDOW} feature_group_count:groups
        batch_group_count ~rhs_reversal|window_reversal""",
        labelled,
        padded,
        skips_padding=True,
    ),
    "cholesky fft ragged_dot triangular_solve": broad(Kind.CONTRACTION),
    "logistic": row(Kind.SIGMOID),
    "clamp": row(Kind.CLAMP, "low data high"),
    "batch_norm_inference batch_norm_training": broad(Kind.BATCH_NORM),
    "batch_norm_grad": broad(Kind.NORMALIZATION),
    "reduce": row(Kind.REDUCE, "*data; dimensions:axes applies", _combined, only_listed=True),
    "reduce_window": row(
        Kind.REDUCE_WINDOW, f"data *~more; {_WINDOW} ~applies", padded, layout="*"
    ),
    "select_and_scatter": broad(Kind.REDUCTION),
    "sort": broad(Kind.SORT),
    "broadcast broadcast_in_dim dynamic_broadcast_in_dim": _placed(
        Kind.BROADCAST, "data ~shape; dimensions|broadcast_dimensions:axes ~broadcast_sizes"
    ),
    "convert": _placed(Kind.CAST, "data"),
    "copy": row(Kind.COPY, "data; ~cross_program_prefetch_index"),
    "reshape dynamic_reshape": _placed(Kind.RESHAPE, "data *~shape; ~inferred_dimension"),
    "collapse_shape expand_shape": broad(Kind.RESHAPE),
    "transpose": row(Kind.TRANSPOSE, "data; dimensions|permutation:order"),
    "concatenate": row(Kind.CONCAT, "*data; dimension|dimensions:axes"),
    "slice": row(Kind.SLICE, "data; slice", _ranges),
    "dynamic_slice extract_slice": broad(Kind.SLICE),
    "dynamic_update_slice insert_slice": broad(Kind.SCATTER),
    "get_dimension_size": row(Kind.SHAPE, "data; dimension|dimensions:index", dtype="int32"),
    "partition_id replica_id": broad(Kind.SHAPE),
    "after_all add_dependency": broad(Kind.CONTROL),
    "tuple": row(Kind.TUPLE, "*data"),
    "get_tuple_element": row(Kind.TUPLE_ITEM, "data; index"),
    "bitcast optimization_barrier opt_barrier": broad(Kind.BITCAST),
    "bitcast_convert reverse": broad(Kind.MOVEMENT),
    "select": row(Kind.SELECT, "condition data other"),
    "compare": row(
        Kind.COMPARE,
        "data other; direction|comparison_direction ~compare_type|type",
        choice("direction", {name: {"test": test} for name, test in _TESTS.items()}),
        dtype="bool",
    ),
    "cmpf cmpi": broad(Kind.COMPARE),
    "addf addi": row(Kind.ADD, "data other"),
    "subf subi": row(Kind.SUB, "data other"),
    "mulf muli": row(Kind.MUL, "data other"),
    "divf": row(Kind.DIV, "data other"),
    "power": row(Kind.POW, "data other"),
    "maximumf": row(Kind.MAXIMUM, "data other"),
    "minimumf": row(Kind.MINIMUM, "data other"),
    "negate negf": row(Kind.NEG),
    "cosine": row(Kind.COS),
    "sine": row(Kind.SIN),
    "exponential": row(Kind.EXP),
    "round_nearest_afz round_nearest_even": row(Kind.ROUND),
    """atan2 cbrt erf_inv exponential_minus_one is_finite log_plus_one popcnt remainder shift_left
    shift_right_arithmetic shift_right_logical""": broad(Kind.ELEMENTWISE),
    "fusion": broad(Kind.CALL, fused=True),
    "composite": broad(Kind.CALL),
    "case conditional": broad(Kind.IF),
    "while": row(Kind.LOOP, "*data; backend_config", _stated_trips),
    "scf.for affine.for scf.while": broad(Kind.LOOP),
    "ragged_all_to_all": broad(Kind.ALL_TO_ALL),
    "collective_permute infeed outfeed recv send": broad(Kind.TRANSFER),
    "collective_broadcast manual_computation reshard sharding_constraint": broad(
        Kind.COMMUNICATION
    ),
    "uniform_dequantize": row(Kind.DEQUANTIZE),
    "uniform_quantize": row(Kind.QUANTIZE),
    "reduce_precision": broad(Kind.QUANTIZATION),
    "linalg.generic": row(
        Kind.LOOP_NEST, "*data; indexing_maps iterator_types ~doc|operandSegmentSizes", _loop_nest
    ),
    "linalg.matmul linalg.batch_matmul linalg.matvec linalg.dot": row(
        Kind.MATMUL, "data weight ~result; ~operandSegmentSizes|cast"
    ),
    "linalg.matmul_transpose_b linalg.batch_matmul_transpose_b": row(
        Kind.MATMUL, "data weight ~result; ~operandSegmentSizes", transposes_weight=True
    ),
    """linalg.conv_1d_ncw_fcw linalg.conv_2d_nchw_fchw linalg.conv_3d_ncdhw_fcdhw
    linalg.depthwise_conv_2d_nchw_chw""": _linalg_conv("NC*"),
    """linalg.conv_1d_nwc_wcf linalg.conv_2d_nhwc_hwcf linalg.conv_2d_nhwc_fhwc
    linalg.conv_3d_ndhwc_dhwcf linalg.depthwise_conv_2d_nhwc_hwc""": _linalg_conv(CHANNELS_LAST),
    "tosa.conv2d tosa.conv3d tosa.depthwise_conv2d": row(
        Kind.CONV,
        "data weight *~more; ~pad|stride|dilation|acc_type|quantization_info",
        layout=CHANNELS_LAST,
        gives=NO_SHAPES,
    ),
    "tosa.matmul": row(Kind.MATMUL, "data weight *~zero_points; ~quantization_info"),
    "tt.dot": row(Kind.MATMUL, "data weight bias; ~inputPrecision|maxNumImpreciseAcc"),
}

# Hints to a compiler, and notes on where an op and its result go.
_HARMLESS = r"""(?x) backend_config | frontend_attributes | sharding
    | control-predecessors | after
    | metadata | (operand_)?precision(_config)? | algorithm | result_accuracy
    | (mhlo|sdy|jax|tt)\..*
    | fastmath | overflowFlags | \#\d+ | xla_shape | layout | result_layout"""


def names(domain: str, op: str) -> tuple[str, ...]:
    """Return the names of an op's row. Other dialects give other meanings to XLA's names."""
    dialect, base = op.rpartition(".")[0], base_name(op)
    return (op, base) if dialect in ("", "arith", *DIALECTS) else (op,)


def kind(op: str) -> Kind:
    return TABLE.kind("", op) or TABLE.kind("", base_name(op))


_OF_OTHER_DIALECTS = {it: row for it, row in USUAL.items() if it.category != "movement"}


class _Table(Table):
    def decode(self, model: Model, node: Node) -> Meaning:
        """A field that a protobuf's schema lacks makes an op opaque, even if its row is broad."""
        meaning = super().decode(model, node)
        is_odd = meaning.is_broad and "unknown fields" in node.attributes
        return replace(meaning, unknown=("unknown fields",)) if is_odd else meaning


TABLE = _Table(_ROWS, _OF_OTHER_DIALECTS, key=names, harmless=_HARMLESS)
