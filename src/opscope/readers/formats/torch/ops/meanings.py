"""What PyTorch's ops mean, as overloads, functions, methods, operators and modules."""

import re
from functools import lru_cache
from string import ascii_lowercase

from opscope.ir.decoding import Arguments, Row, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES, Operand
from opscope.ir.usual import ARITHMETIC
from opscope.readers.common.conversions import choice, comparisons, listed, packed, scaled
from opscope.readers.common.unordered import Unordered
from opscope.readers.formats.torch.ops import memory

_SELF = "self|input|a|x:data"
_OTHER = "other|b|exponent|y:other"
_AXES = "dim|dims|axis:axes"
_WINDOW = "stride:strides padding:pads dilation:dilations"
_OWN_LIBRARIES = ("", "aten", "prims", "prim")
_DTYPE = re.compile(r"(torch\.)?(b?float|u?int|bool|complex)\w*")
_COPIED_VIEW = re.compile(
    r"(view|permute|transpose|t|expand|slice|select|(un)?squeeze|split|split_with_sizes)_copy"
)
_TESTS = comparisons("eq ne lt le gt ge")

_transposed = choice(
    "transposed", {False: {}, True: {"kind": Kind.CONV_TRANSPOSE, "weight_layout": "IO*"}}
)


@lru_cache(maxsize=1024)
def split(op: str) -> tuple[str, str]:
    """Return an op's library, which is empty for Python's functions and methods, and its name."""
    first, *rest = op.split(".")
    if rest and first not in ("torch", "builtins", "math") and (len(rest) <= 2):
        return first, rest[0]
    return "", op.rpartition(".")[2]


def _names(domain: str, op: str) -> tuple[str, ...]:
    op = op.replace("::", ".")
    library, name = split(op)
    if library not in _OWN_LIBRARIES:
        return (f"{library}.{name}",)
    plain = memory.IN_PLACE_OPERATORS.get(name, name)
    plain = plain if plain.endswith("__") else plain.removesuffix("_")
    plain = view[1] if (view := _COPIED_VIEW.fullmatch(plain)) else plain
    return op, f"{library}.{plain}", plain


def _named_padding(arguments: Arguments) -> None:
    if isinstance(arguments.get("pads"), str):
        arguments |= {"same": {"padding": "same"}, "valid": {}}[arguments.pop("pads")]


def _weighed(arguments: Arguments) -> None:
    """An `alpha` makes of a sum an elementwise op that is no plain sum."""
    if arguments.pop("alpha", 1) != 1:
        arguments["kind"] = Kind.ELEMENTWISE


def _viewed_as(arguments: Arguments) -> None:
    """A `view` that is given a dtype in place of sizes reads the same bits as other numbers."""
    first = next(iter(listed(arguments.get("shape"))), None)
    if "dtype" in arguments or (isinstance(first, str) and _DTYPE.fullmatch(first)):
        arguments.pop("shape", None)
        arguments |= {"kind": Kind.BITCAST, "gives": NO_SHAPES}


def _pooled(arguments: Arguments) -> None:
    arguments["strides"] = arguments.get("strides") or arguments["kernel"]
    if arguments.pop("ceil_mode", False):
        arguments["rounding"] = "up, inside"


def _trilinear(arguments: Arguments) -> None:
    """Write the product as an einsum. Each operand lacks the axes that it is expanded along."""
    lacking = [set(arguments.pop(name)) for name in ("expand1", "expand2", "expand3", "sumdim")]
    axes = range(max(max(it, default=0) for it in lacking) + 1)
    *given, made = ("".join(ascii_lowercase[it] for it in axes if it not in its) for its in lacking)
    arguments["equation"] = f"{','.join(given)}->{made}"


def _einsum(arguments: Arguments) -> None:
    arguments["data"] = listed(arguments["data"])


def _to(arguments: Arguments) -> None:
    """Sort out the arguments of `to`, whose positions depend on what they are."""
    for given in arguments.pop("targets", ()):
        if isinstance(given, Operand):
            arguments["like"] = given
        elif isinstance(given, str):
            is_dtype = given == "bool" or given.lstrip("ub").startswith(("int", "float", "complex"))
            arguments["dtype" if is_dtype else "device"] = given


def _conv(kind: Kind, signature: str, **fixed: object) -> Row:
    return row(kind, f"{_SELF} weight bias {signature}", _named_padding, _transposed, **fixed)


def _pool(kind: Kind, rank: int, signature: str) -> Row:
    signature = f"{_SELF} kernel_size:kernel stride:strides padding:pads {signature}"
    return row(kind, signature, _pooled, layout="C012"[: rank + 1])


def _reduction(kind: Kind) -> Row:
    return row(kind, f"{_SELF} {_AXES} keepdim|keepdims:keepdims; dtype")


def _recurrence(kind: Kind) -> Row:
    return row(
        kind,
        """input|data:data ~hx|batch_sizes params:weights *~more; ~has_biases|num_layers|dropout
        ~train|bidirectional|batch_first""",
    )


def _cell(kind: Kind) -> Row:
    return row(kind, "input:data ~hx w_ih w_hh ~b_ih ~b_hh", packed("weights", "w_ih", "w_hh"))


_MODULE = "~in_channels|out_channels|kernel_size|padding_mode|transposed"
_ATTENDING = """scale is_causal:causal ~dropout_p|enable_gqa|return_debug_mask|compute_log_sumexp"""
_RNN_LAYER = """~hx_|cx_|reverse|batch_sizes|mode|hidden_size|num_layers|has_biases|bidirectional
    ~batch_first|train"""
_QUANTIZED = "~Y_scale_i|Y_zero_point_i|output_scale|output_zero_point|reduce_range"

_PRODUCTS = {
    "matmul mm bmm mv dot vdot _int_mm": row(
        Kind.MATMUL, f"{_SELF} other|mat2|vec|tensor|b:weight; out_dtype:dtype"
    ),
    "_scaled_mm": row(
        Kind.MATMUL,
        f"{_SELF} mat2:weight ~scale_a ~scale_b bias ~scale_result out_dtype:dtype ~use_fast_accum",
    ),
    "_grouped_mm _scaled_grouped_mm": row(
        Kind.GROUPED_MATMUL, f"{_SELF} mat2:weight *~more; ~offs|bias|out_dtype|scale_a|scale_b"
    ),
    "addmm addmv baddbmm": row(
        Kind.LINEAR,
        "self|input:bias mat1|mat|batch1:data mat2|vec|batch2:weight; beta alpha",
        scaled,
    ),
    "_addmm_activation": row(
        Kind.LINEAR,
        "self:bias mat1:data mat2:weight; beta alpha use_gelu",
        scaled,
        choice(
            "use_gelu", {False: {"activation": Kind.RELU}, True: {"activation": Kind.GELU}}, False
        ),
    ),
    "addbmm": row(
        Kind.EINSUM,
        "~self|input batch1 batch2; ~beta|alpha",
        packed("data", "batch1", "batch2"),
        equation="bik,bkj->ij",
    ),
    "linear Linear": row(
        Kind.LINEAR, f"{_SELF} weight bias; ~in_features|out_features", transposes_weight=True
    ),
    "inner": row(Kind.MATMUL, f"{_SELF} ~other", gives=NO_SHAPES),
    """_weight_int4pack_mm _weight_int4pack_mm_for_cpu _weight_int8pack_mm
    _dyn_quant_matmul_4bit""": row(
        Kind.MATMUL,
        """self|inp:data *~packed; ~mat2|qGroupSize|qScaleAndZeros|scales|packed_weights|block_size
        ~in_features|out_features""",
        gives="data[:-1] ?",
    ),
    **{
        " ".join(f"quantized.linear{fused}{way}" for way in ("", "_dynamic", "_dynamic_fp16")): row(
            Kind.LINEAR, f"X:data W_prepack:weight; {_QUANTIZED}", transposes_weight=True, **more
        )
        for fused, more in (("", {}), ("_relu", {"activation": Kind.RELU}))
    },
    **{
        " ".join(f"quantized.conv{rank}d{fused}" for rank in (1, 2, 3)): row(
            Kind.CONV, f"qx:data packed_weight|weight:weight; {_QUANTIZED}", gives=NO_SHAPES, **more
        )
        for fused, more in (("", {}), ("_dynamic", {}), ("_relu", {"activation": Kind.RELU}))
    },
    "tensordot": row(
        Kind.MATMUL,
        f"{_SELF} other:weight dims_self:axes dims_other:weight_axes",
        lambda it: (it["axes"], it["weight_axes"]),
        batch_axes=(),
        weight_batch_axes=(),
    ),
    "einsum": row(Kind.EINSUM, "equation *tensors:data; path", _einsum),
    "bilinear Bilinear": row(
        Kind.EINSUM,
        "input1 input2 weight ~bias; ~in1_features|in2_features|out_features",
        packed("data", "input1", "weight", "input2"),
        equation="...i,oij,...j->...o",
    ),
    "_trilinear": row(
        Kind.EINSUM,
        "i1 i2 i3 expand1 expand2 expand3 sumdim ~unroll_dim",
        packed("data", "i1", "i2", "i3"),
        _trilinear,
    ),
    **{
        f"conv{rank}d Conv{rank}d": _conv(
            Kind.CONV, f"{_WINDOW} groups; {_MODULE}|output_padding", layout="C012"[: rank + 1]
        )
        for rank in (1, 2, 3)
    },
    **{
        f"conv_transpose{rank}d ConvTranspose{rank}d": _conv(
            Kind.CONV_TRANSPOSE,
            f"""stride:strides padding:pads output_padding:output_pads groups dilation:dilations;
            {_MODULE}""",
            layout="C012"[: rank + 1],
            weight_layout="IO*",
        )
        for rank in (1, 2, 3)
    },
    "convolution _convolution convolution_overrideable": _conv(
        Kind.CONV, f"{_WINDOW} transposed output_padding:output_pads groups *~flags"
    ),
    "_convolution_mode": _conv(Kind.CONV, f"{_WINDOW} groups"),
    "mkldnn_convolution cudnn_convolution": _conv(
        Kind.CONV, "; stride:strides padding:pads dilation:dilations groups"
    ),
    "torchvision.deform_conv2d": row(
        Kind.CONV,
        """input:data weight *~more; ~offset|mask|bias|stride_h|stride_w|pad_h|pad_w|dilation_h
        ~dilation_w|groups|offset_groups|use_mask""",
        gives=NO_SHAPES,
    ),
    "convolution_backward": row(
        Kind.CONV_GRADIENT,
        """grad_output:gradient input:data weight ~bias_sizes ~stride ~padding ~dilation transposed
        ~output_padding ~groups output_mask""",
        lambda it: it.update(wanted=sum(it.pop("output_mask")[:2])),
    ),
    "scaled_dot_product_attention": row(
        Kind.ATTENTION,
        f"query:data key value attn_mask:mask ~dropout_p is_causal:causal; {_ATTENDING}",
    ),
    """_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu
    _scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention
    _scaled_dot_product_fused_attention_overrideable _scaled_dot_product_attention_math""": row(
        Kind.ATTENTION,
        f"query:data key value *~more; attn_mask|attn_bias:mask {_ATTENDING}",
        tupled=True,
    ),
    "higher_order.flex_attention": row(
        Kind.ATTENTION, "query:data key value *~more", gives=NO_SHAPES
    ),
    """_scaled_dot_product_flash_attention_backward _scaled_dot_product_cudnn_attention_backward
    _scaled_dot_product_flash_attention_for_cpu_backward
    _scaled_dot_product_efficient_attention_backward""": row(
        Kind.ATTENTION_GRADIENT,
        """grad_out|grad_out_:gradient query:data key *~more; ~value|logsumexp|attn_mask|attn_bias
        ~cum_seq_q|cum_seq_k|max_q|max_k|philox_seed|philox_offset|grad_input_mask|dropout_p
        ~is_causal|scale""",
    ),
    "_native_multi_head_attention": row(
        Kind.ATTENTION_LAYER,
        """query:data key value embed_dim:depth *~more; ~num_head|qkv_weight|qkv_bias|proj_weight
        ~proj_bias|mask|need_weights|average_attn_weights|mask_type""",
        lambda it: it.update(units=it["depth"], heads=1, gives=NO_SHAPES),
    ),
    "MultiheadAttention": broad(Kind.CONTRACTION),
    "lstm": _recurrence(Kind.LSTM),
    "gru": _recurrence(Kind.GRU),
    "rnn_tanh rnn_relu": _recurrence(Kind.RNN),
    "lstm_cell": _cell(Kind.LSTM),
    "gru_cell": _cell(Kind.GRU),
    "rnn_tanh_cell rnn_relu_cell": _cell(Kind.RNN),
    "mkldnn_rnn_layer": row(
        Kind.LSTM,
        f"input:data weight0 weight1 *~more; ~weight2|weight3 {_RNN_LAYER}",
        packed("weights", "weight0", "weight1"),
    ),
    "mkldnn_rnn_layer_backward": row(
        Kind.RNN_GRADIENT,
        f"""input:data weight1 weight2 *~more; ~weight3|weight4|cx_tmp|output|hy_|cy_|grad_output
        ~grad_hy|grad_cy|workspace {_RNN_LAYER}""",
        packed("weights", "weight1", "weight2"),
    ),
    **{
        name: row(
            kind,
            """data ~hx; input_size:depth hidden_size:units num_layers:layers bidirectional
            proj_size=0 ~mode|bias|batch_first|dropout|nonlinearity""",
            choice("bidirectional", {False: {}, True: {"directions": 2}}),
            gates=gates,
        )
        for name, kind, gates in (
            ("LSTM", Kind.LSTM, 4),
            ("GRU", Kind.GRU, 3),
            ("RNN", Kind.RNN, 1),
        )
    },
}

_REST = {
    "add": row(Kind.ADD, f"{_SELF} {_OTHER} alpha", _weighed),
    "sub subtract": row(Kind.SUB, f"{_SELF} {_OTHER} alpha", _weighed),
    "rsub": row(Kind.SUB, "self|input:other other:data alpha", _weighed),
    "div divide truediv true_divide": row(
        Kind.DIV,
        f"{_SELF} {_OTHER} rounding_mode",
        choice(
            "rounding_mode",
            {"floor": {"kind": Kind.FLOOR_DIV}, "trunc": {"kind": Kind.ELEMENTWISE}},
        ),
    ),
    "aten.max.other": row(Kind.MAXIMUM, f"{_SELF} {_OTHER}"),
    "aten.min.other": row(Kind.MINIMUM, f"{_SELF} {_OTHER}"),
    "aten.max.default aten.max.dim aten.max.dim_max aten.max.unary_out": _reduction(
        Kind.REDUCE_MAX
    )._replace(fixed={"gives": NO_SHAPES}),
    "aten.min.default aten.min.dim aten.min.dim_min aten.min.unary_out": _reduction(
        Kind.REDUCE_MIN
    )._replace(fixed={"gives": NO_SHAPES}),
    "max": broad(Kind.MAXIMUM),
    "min": broad(Kind.MINIMUM),
    "clamp clip": row(Kind.CLAMP, f"{_SELF} min:low max:high"),
    "clamp_min": row(Kind.CLAMP, f"{_SELF} min:low"),
    "clamp_max": row(Kind.CLAMP, f"{_SELF} max:high"),
    "hardtanh Hardtanh": row(Kind.CLAMP, f"{_SELF} min_val:low max_val:high", low=-1, high=1),
    "relu6 ReLU6": row(Kind.CLAMP, f"{_SELF}; min_val:low max_val:high", low=0, high=6),
    "where": row(Kind.SELECT, f"condition {_SELF} {_OTHER}"),
    "masked_fill": row(Kind.SELECT, "self|input:other mask:condition value:data"),
    **{
        name: row(Kind.COMPARE, f"{_SELF} {_OTHER}", test=it, dtype="bool")
        for name, it in _TESTS.items()
    },
    "diff outer": broad(Kind.ELEMENTWISE),
    "item _local_scalar_dense Int": broad(Kind.SHAPE),
    "floor_divide": row(Kind.FLOOR_DIV, f"{_SELF} {_OTHER}"),
    """interpolate upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d
    upsample_nearest1d upsample_nearest2d upsample_nearest3d grid_sampler grid_sampler_2d""": broad(
        Kind.RESIZE
    ),
    """constant_pad_nd reflection_pad1d reflection_pad2d replication_pad1d
    replication_pad2d""": broad(Kind.PAD),
    "pixel_shuffle": broad(Kind.DEPTH_TO_SPACE),
    "pixel_unshuffle": broad(Kind.SPACE_TO_DEPTH),
    "roll flip": broad(Kind.MOVEMENT, gives="data[:]"),
    "im2col col2im": broad(Kind.MOVEMENT),
    "embedding_dense_backward": broad(Kind.SCATTER),
    "softmax _softmax _safe_softmax Softmax": row(
        Kind.SOFTMAX, f"{_SELF} {_AXES} ~half_to_float; dtype ~_stacklevel"
    ),
    "sum": _reduction(Kind.REDUCE_SUM),
    "mean": _reduction(Kind.REDUCE_MEAN),
    "amax": _reduction(Kind.REDUCE_MAX),
    "amin": _reduction(Kind.REDUCE_MIN),
    **{
        f"max_pool{rank}d max_pool{rank}d_with_indices MaxPool{rank}d": _pool(
            Kind.MAX_POOL, rank, "dilation:dilations ceil_mode ~return_indices"
        )._replace(fixed={"layout": "C012"[: rank + 1], "gives": NO_SHAPES})
        for rank in (1, 2, 3)
    },
    **{
        f"avg_pool{rank}d AvgPool{rank}d": _pool(
            Kind.AVERAGE_POOL, rank, "ceil_mode ~count_include_pad ~divisor_override"
        )
        for rank in (1, 2, 3)
    },
    "dropout native_dropout feature_dropout alpha_dropout Dropout": broad(Kind.DROPOUT),
    "view reshape _unsafe_view": row(Kind.RESHAPE, f"{_SELF} *size|shape:shape; dtype", _viewed_as),
    "view_as reshape_as": row(Kind.RESHAPE, f"{_SELF} other:shape_of"),
    "flatten Flatten": row(
        Kind.RESHAPE,
        f"{_SELF} start_dim end_dim",
        packed("merges", "start_dim", "end_dim"),
        start_dim=0,
        end_dim=-1,
        gives=NO_SHAPES,
    ),
    "unsqueeze": row(Kind.RESHAPE, f"{_SELF} dim:adds"),
    "squeeze": row(Kind.RESHAPE, f"{_SELF} dim|dimensions:drops", squeezes="where single"),
    "permute": row(Kind.TRANSPOSE, f"{_SELF} *dims:order"),
    "prims.transpose": row(Kind.TRANSPOSE, "a:data permutation:order"),
    "transpose": row(Kind.TRANSPOSE, f"{_SELF} dim0 dim1", packed("axes", "dim0", "dim1")),
    "t numpy_T": row(Kind.TRANSPOSE, _SELF),
    "mT": row(Kind.TRANSPOSE, _SELF, axes=(-2, -1)),
    "expand": row(Kind.BROADCAST, f"{_SELF} *size:shape"),
    "repeat tile": row(Kind.TILE, f"{_SELF} *repeats|dims:repeats"),
    "cat concat concatenate": row(Kind.CONCAT, f"tensors:data {_AXES}", axes=0),
    "aten.slice": row(Kind.SLICE, f"{_SELF} dim:axes start:starts end:ends step:steps", axes=0),
    "aten.select": row(Kind.SLICE, f"{_SELF} dim:axes index"),
    "split split_with_sizes chunk": row(
        Kind.SPLIT,
        f"{_SELF} ~split_size|split_sizes|split_size_or_sections|chunks {_AXES}",
        axes=0,
        gives=NO_SHAPES,
    ),
    "embedding": row(
        Kind.EMBEDDING, "weight:data indices *~more; ~padding_idx|scale_grad_by_freq|sparse"
    ),
    "Embedding torch.nn.functional.embedding": row(
        Kind.EMBEDDING,
        """input:indices weight:data *~more; ~num_embeddings|embedding_dim|padding_idx|max_norm
        ~norm_type|scale_grad_by_freq|sparse""",
    ),
    "getitem": row(Kind.TUPLE_ITEM, "a:data b:index *~more"),
    "ListConstruct TupleConstruct": row(Kind.TUPLE, "*data"),
    "to _to_copy convert_element_type": row(
        Kind.CAST, f"{_SELF} *targets; dtype device other:like", _to
    ),
    "dim_order_ops._to_dim_order_copy": row(Kind.CAST, f"{_SELF}; dtype device ~dim_order"),
    "dim_order_ops._clone_dim_order": row(Kind.COPY, f"{_SELF}; ~dim_order"),
    "dim_order_ops._empty_dim_order": broad(Kind.FILL),
    "quantize_per_tensor": row(Kind.QUANTIZE, f"{_SELF} scale zero_point dtype:storage", dtype=""),
    "clone contiguous lift_fresh_copy": row(Kind.COPY, f"{_SELF} ~memory_format"),
    **{
        f"quantized_decomposed.{name}_per_{unit}": row(
            kind,
            f"""input:data scale|scales:scale zero_point|zero_points:zero_point {axis} quant_min
            quant_max dtype:storage; out_dtype:dtype""",
            packed("storage", "storage", "quant_min", "quant_max"),
            dtype="",
        )
        for name, kind in (("quantize", Kind.QUANTIZE), ("dequantize", Kind.DEQUANTIZE))
        for unit, axis in (("tensor", ""), ("channel", "axis:axes"))
    },
}

_HARMLESS = r"""(?x) out | memory_format | layout | pin_memory | non_blocking | copy | inplace
    | implicit | cudnn_enabled | benchmark | deterministic | allow_tf32
    | (weight|bias)_[ih][hr]_l\w+"""

TABLE = Table(_PRODUCTS | _REST, ARITHMETIC, key=_names, harmless=_HARMLESS, by_role=True)
UNORDERED = Unordered.like(TABLE)
