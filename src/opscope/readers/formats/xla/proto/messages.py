"""The fields of XLA's messages that opscope understands. All others are compared as bytes."""

from functools import cache

from opscope.readers.common.schemas import Schema


def _enum(words: str) -> dict[str, int]:
    """Return the numbers of an enum that counts from 0."""
    return {word: number for number, word in enumerate(words.split())}


# Fields and the members of enums have the names that the text gives them.
_TYPES: dict[str, str | dict[str, int]] = {
    "Snapshot": "1 inner:Hlo",
    "Hlo": "1 inner:Module",
    "Module": """1 name:string 2 entry_name:string 3 computations:Computation* 4 signature:Signature
        5 id:int64 6 entry_id:int64 7 schedule:Schedule 8 input_output_alias:Aliases
        11 is_dynamic:bool 12 spmd_output_sharding:Sharding 13 profile:bytes*
        14 spmd_parameters_shardings:Sharding* 15 devices:Devices 17 frames:Frames
        18 buffer_donor:Donors 19 frontend_attributes:Map 20 origins:bytes 21 device_type:string
        22 payloads:bytes* 23 runtime_id:int64""",
    "Signature": "1 parameters:Shape* 2 result:Shape 3 names:string*",
    "Schedule": "1 sequences:ScheduleEntry*",
    "ScheduleEntry": "1 key:int64 2 value:Numbers",
    "Aliases": "1 entries:Alias*",
    "Alias": "1 output:int64* 2 parameter:int64 3 index:int64* 4 kind:AliasKind",
    "AliasKind": _enum("undefined may_alias must_alias"),
    "Donors": "1 entries:Donor*",
    "Donor": "1 parameter:int64 2 index:int64*",
    "Devices": "1 replica_count:int32 2 num_partitions:int32 3 partitions:Numbers*",
    "Frames": "1 files:string* 2 functions:string* 3 places:Place* 4 frames:Frame*",
    "Place": "1 file:int32 2 function:int32 3 line:int32 4 column:int32",
    "Frame": "1 place:int32 2 parent:int32",
    "Computation": """1 name:string 2 instructions:Instruction* 4 signature:bytes 5 id:int64
        6 root_id:int64 7 is_fusion:bool 8 execution_thread:string""",
    "Instruction": """1 name:string 2 opcode:string 3 shape:Shape 7 metadata:Metadata
        8 literal:Literal 9 parameter_number:int64 11 kind:string 13 index:int64
        14 dimensions:int64* 15 window:Window 16 dim_labels:Labels 17 slice:Range*
        18 exponent_bits:int32 19 mantissa_bits:int32 20 dynamic_slice_sizes:int64*
        21 padding:Padding 22 outfeed_config:bytes 23 distribution:Distribution 24 epsilon:float
        25 feature_index:int64 26 channel_id:int64 27 infeed_config:bytes
        28 custom_call_target:string 29 outfeed_shape:Shape 30 dot:Dot 31 fft_type:Fft
        32 fft_length:int64* 33 gather:Gather 34 slice_sizes:int64* 35 id:int64
        36 operand_ids:int64* 37 predecessor_ids:int64* 38 callee_ids:int64* 40 sharding:Sharding
        43 backend_config:bytes 47 is_host_transfer:bool 48 scatter:Scatter
        49 replica_groups:Numbers* 50 feature_group_count:int64 51 precision:Precisions
        52 source_target_pairs:Pair* 56 constrain_layout:bool 57 operand_layout_constraints:Shape*
        58 batch_group_count:int64 59 solve:Solve 60 is_stable:bool
        61 parameter_replication:Flags 62 cholesky:Cholesky 63 direction:string
        65 custom_call_has_side_effect:bool 66 delta:int64 67 indices_are_sorted:bool
        68 frontend_attributes:Map 69 unique_indices:bool 70 algorithm:Generator
        71 use_global_device_ids:bool 72 type:string 74 output_to_operand_aliasing:Alias*
        76 schedule:CallSchedule 77 api_version:Api 79 async_execution_thread:string
        80 cross_program_prefetch_index:int32 81 k:int64 82 statistics:bytes 85 largest:bool
        87 listed_groups:ListedGroups 88 origin:bytes 89 is_composite:bool 90 ragged_dot:RaggedDot
        91 result_accuracy:Accuracy 92 iota_groups:IotaGroups 93 mesh_groups:MeshGroups
        98 sparsity:Empty 99 payload:Payload""",
    "Metadata": "2 op_name:string 3 source_file:string 4 source_line:int32 15 frame:int32",
    "Payload": "1 value:bytes 2 id:int64",
    "Shape": """2 element_type:Element 3 dimensions:int64* 4 items:Shape* 5 layout:Layout
        6 is_dynamic:bool*""",
    "Layout": "1 order:int64* 6 tiles:Numbers* 7 E:int64 8 S:int64 15 M:int64 16 L:int64",
    "Element": _enum(
        """invalid pred s8 s16 s32 s64 u8 u16 u32 u64 f16 f32 f64 tuple opaque c64 bf16 token c128
        f8e5m2 f8e4m3fn s4 u4 f8e4m3b11fnuz f8e5m2fnuz f8e4m3fnuz s2 u2 f8e4m3 f8e3m4 s1 u1
        f4e2m1fn f8e8m0fnu buffer f6e3m2fn f6e2m3fn"""
    ),
    "Literal": """1 shape:Shape 2 pred:bool* 3 u8:bytes 4 s32:int32* 5 s64:int64* 6 u32:uint32*
        7 u64:uint64* 8 f32:float* 9 f64:double* 10 items:Literal* 11 f16:bytes 12 c64:float*
        13 bf16:bytes 15 s8:bytes 16 u16:bytes 17 s16:bytes 18 c128:double* 19 f8e5m2:bytes
        20 f8e4m3fn:bytes 21 s4:bytes 22 u4:bytes 23 f8e4m3b11fnuz:bytes 24 f8e5m2fnuz:bytes
        25 f8e4m3fnuz:bytes 26 s2:bytes 27 u2:bytes 28 f8e4m3:bytes 29 f8e3m4:bytes
        32 f4e2m1fn:bytes 33 f8e8m0fnu:bytes""",
    "Window": "1 axes:WindowAxis*",
    "WindowAxis": """1 size:int64 2 stride:int64 3 low:int64 4 high:int64 5 rhs_dilate:int64
        6 lhs_dilate:int64 7 rhs_reversal:bool""",
    "Labels": """7 lhs_b:int64 8 lhs_f:int64 11 lhs:int64* 3 rhs_i:int64 4 rhs_o:int64 6 rhs:int64*
        9 out_b:int64 10 out_f:int64 12 out:int64*""",
    "Range": "1 start:int64 2 limit:int64 3 stride:int64",
    "Padding": "1 axes:PaddingAxis*",
    "PaddingAxis": "1 low:int64 2 high:int64 3 interior:int64",
    "Dot": """1 lhs_contracting_dims:int64* 2 rhs_contracting_dims:int64* 3 lhs_batch_dims:int64*
        4 rhs_batch_dims:int64*""",
    "RaggedDot": "1 dot:Dot 2 lhs_ragged_dims:int64* 3 rhs_group_dims:int64*",
    "Gather": """1 offset_dims:int64* 2 collapsed_slice_dims:int64* 3 start_index_map:int64*
        4 index_vector_dim:int64 5 operand_batching_dims:int64*
        6 start_indices_batching_dims:int64*""",
    "Scatter": """1 update_window_dims:int64* 2 inserted_window_dims:int64*
        3 scatter_dims_to_operand_dims:int64* 4 index_vector_dim:int64 5 input_batching_dims:int64*
        6 scatter_indices_batching_dims:int64*""",
    "Solve": "1 left_side:bool 2 lower:bool 3 unit_diagonal:bool 4 transpose_a:Transpose",
    "Transpose": _enum("TRANSPOSE_INVALID NO_TRANSPOSE TRANSPOSE ADJOINT"),
    "Cholesky": "1 lower:bool",
    "Precisions": "1 operand_precision:Precision* 2 algorithm:Algorithm",
    "Precision": _enum("default high highest"),
    "Algorithm": _enum(
        """unset dot_any_f8_any_f8_f32 dot_any_f8_any_f8_f32_fast_accum dot_f16_f16_f16
        dot_f16_f16_f32 dot_bf16_bf16_bf16 dot_bf16_bf16_f32 dot_bf16_bf16_f32_x3
        dot_bf16_bf16_f32_x6 dot_tf32_tf32_f32 dot_tf32_tf32_f32_x3 dot_f32_f32_f32 dot_f64_f64_f64
        dot_bf16_bf16_f32_x9"""
    ),
    "Accuracy": "1 mode:AccuracyMode 2 tolerance:Tolerance",
    "AccuracyMode": _enum("default highest"),
    "Tolerance": "1 atol:double 2 rtol:double 3 ulps:int64",
    "Distribution": _enum("rng_invalid rng_uniform rng_normal"),
    "Generator": _enum("rng_default rng_three_fry rng_philox"),
    "Fft": _enum("FFT IFFT RFFT IRFFT"),
    "CallSchedule": _enum("SCHEDULE_NONE SCHEDULE_LATEST SCHEDULE_EARLIEST"),
    "Api": _enum(
        """API_VERSION_UNSPECIFIED API_VERSION_ORIGINAL API_VERSION_STATUS_RETURNING
        API_VERSION_STATUS_RETURNING_UNIFIED API_VERSION_TYPED_FFI"""
    ),
    "Sharding": """1 type:ShardingType 2 tile_shape:bytes 3 dimensions:int64* 4 devices:int64*
        5 items:Sharding* 6 replicates_last:bool 7 metadata:bytes* 8 last_tile_dims:ShardingType*
        9 reshape:int64* 10 permutation:int32* 11 is_grouped:bool 12 group:int64
        13 grouping:Grouping""",
    "ShardingType": _enum("replicated maximal tuple tiled manual unknown unreduced"),
    "Grouping": _enum("shard_as shard_like"),
    "ListedGroups": "1 replica_groups:Numbers* 2 iota_groups:IotaGroups",
    "IotaGroups": "1 count:int64 2 size:int64 3 reshape:int64* 4 permutation:int32*",
    "MeshGroups": "1 mesh:Mesh 2 axes:MeshPart*",
    "Mesh": "1 axes:MeshAxis* 2 devices:int64* 3 iota:Iota",
    "Iota": "1 reshape:int64* 2 permutation:int64*",
    "MeshAxis": "1 name:string 2 size:int64",
    "MeshPart": "1 axis:int64 2 part:Pair",
    "Empty": "",
    "Pair": "1 first:int64 2 second:int64",
    "Numbers": "1 items:int64*",
    "Flags": "1 items:bool*",
    "Map": "1 entries:MapEntry*",
    "MapEntry": "1 key:string 2 value:string",
}


@cache
def schema() -> Schema:
    return Schema("xla", _TYPES)
