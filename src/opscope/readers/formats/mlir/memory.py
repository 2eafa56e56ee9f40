"""Which ops write to memory through their operands, and which make views of it."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from opscope.ir import Model, OpaqueType, OpTraits, TensorType, Type
from opscope.ir.model import positional
from opscope.ir.traits import TraitsLookup
from opscope.readers.formats.xla import ops

_WRITTEN = "out"
"""The role of an operand that the op may write."""

_TARGETS = {
    **dict.fromkeys(("memref.store", "memref.copy", "memref.atomic_rmw", "affine.store"), 1),
    **dict.fromkeys(("vector.store", "affine.vector_store", "llvm.store"), 1),
    **dict.fromkeys(("memref.generic_atomic_rmw", "memref.dealloc", "llvm.atomicrmw"), 0),
    **dict.fromkeys(("tt.store", "tt.atomic_store", "tt.atomic_rmw", "tt.atomic_cas"), 0),
    **dict.fromkeys(("tt.descriptor_store", "tt.descriptor_reduce", "tt.descriptor_scatter"), 0),
    **dict.fromkeys(("ttg.local_atomic_scatter_rmw", "ttng.async_tma_copy_local_to_global"), 0),
    **dict.fromkeys(("ttg.async_copy_global_to_local", "amdg.buffer_atomic_rmw"), 1),
    "amdg.buffer_atomic_cas": 2,
}
_VIEWS = frozenset(
    """
    memref.assume_alignment memref.cast memref.collapse_shape memref.expand_shape
    memref.extract_strided_metadata memref.memory_space_cast memref.reinterpret_cast
    memref.reshape memref.subview memref.transpose memref.view bufferization.to_buffer
    bufferization.to_memref bufferization.to_tensor builtin.unrealized_conversion_cast
    llvm.getelementptr vector.type_cast tt.addptr tt.advance tt.bitcast tt.broadcast
    tt.expand_dims tt.int_to_ptr tt.make_tensor_descriptor tt.make_tensor_ptr tt.ptr_to_int
    tt.reshape tt.splat tt.trans tt.unsplat ttg.convert_layout ttg.memdesc_index
    ttg.memdesc_reinterpret ttg.memdesc_reshape ttg.memdesc_subslice ttg.memdesc_subview
    ttg.memdesc_trans ttng.reinterpret_tensor_descriptor ttng.tmem_subslice
    """.split()  # noqa: SIM905
)
_ALIASES = dict.fromkeys(_VIEWS, (0,)) | {"arith.select": (1, 2)}
_HANDLES = (".ptr", ".memdesc", ".tensordesc")


def roles(op: str, operands: Sequence[Type | None], outs: int | None) -> tuple[str, ...]:
    """Return the roles for an op that makes no data, or that calls out of the file.

    It may write any memory that it is given, or only its last `outs` operands if it says so.
    """
    first = 0 if outs is None else len(operands) - outs
    written = [index >= first and _is_memory(type) for index, type in enumerate(operands)]
    if op in _TARGETS or not any(written):
        return ()
    return tuple(_WRITTEN if is_so else positional(index) for index, is_so in enumerate(written))


def with_memory(writers: Container[str]) -> TraitsLookup:
    """Return the traits of a model in which `writers` are the ops that got such `roles`."""

    def traits(domain: str, op: str) -> OpTraits:
        known = ops.traits(domain, op)
        if op in _TARGETS or op in writers:
            return replace(known, writes=(_TARGETS.get(op, _WRITTEN),))
        return replace(known, aliases=_ALIASES[op]) if op in _ALIASES else known

    return traits


def traits_of_saved(model: Model) -> TraitsLookup:
    """Return the traits for a model that was read earlier."""
    return with_memory({node.op for node in model.nodes.values() if _WRITTEN in node.roles})


def _is_memory(type: Type | None) -> bool:
    if isinstance(type, OpaqueType):
        return any(handle in type.text for handle in _HANDLES)
    return isinstance(type, TensorType) and (type.details or "").startswith("memref")
