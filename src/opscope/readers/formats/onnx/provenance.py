"""Where ops come from, as their names or the metadata of PyTorch's dynamo exporter say."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from opscope.ir.scopes import ScopePath
from opscope.readers.common.protobuf import delimited, text
from opscope.readers.common.tracebacks import source_line
from opscope.readers.formats.onnx import scopes
from opscope.support.ragged import Ragged

# How an entry of `metadata_props` starts, up to the length of its value.
_NAMESPACE, _STACK_TRACE = (
    delimited(1, key) + b"\x12" for key in (b"namespace", b"pkg.torch.onnx.stack_trace")
)
_UNFINISHED_NUMBER = bytes(range(0x80, 0x100))


class Provenance(NamedTuple):
    """For each op its scope, its source line, and the FX node that it was made from."""

    scopes: list[ScopePath | None]
    sources: list[str]
    origins: list[str]


def of_ops(
    names: Sequence[str], operands: Ragged[str], results: Ragged[str], metadata: Ragged[bytes]
) -> Provenance:
    found = Provenance([None] * len(names), [""] * len(names), [""] * len(names))
    paths, origins = found.scopes, found.origins
    modules = cache(lambda stack: scopes.from_namespace(text(stack)))
    for at, entries in enumerate(metadata.rows() if metadata.items else ()):
        for entry in entries:
            if entry.startswith(_NAMESPACE):
                value = entry[len(_NAMESPACE) :].lstrip(_UNFINISHED_NUMBER)
                stack, _, fx_node = value[1:].rpartition(b"/")
                paths[at] = modules(stack)
                origins[at] = fx_node.partition(b": ")[0].decode(errors="backslashreplace")
            elif entry.startswith(_STACK_TRACE):
                found.sources[at] = _source_in(entry)
    if "_quant\n" in "\n".join([*names, ""]):
        _restore_quantized(found.scopes, names, operands)
    if None not in found.scopes:
        return found
    by_names = scopes.from_names(names)
    if None in by_names and "\n/" in "\n".join(["", *results.items]):
        by_names = scopes.from_names(map(_path_in, names, results.rows()))
    pairs = zip(found.scopes, by_names, strict=True)
    return found._replace(scopes=[by_name if own is None else own for own, by_name in pairs])


def _path_in(name: str, results: Sequence[str]) -> str:
    """Return an op's name, or that of its result, which an optimiser keeps when it fuses ops."""
    return results[0] if "/" not in name and results and results[0].startswith("/") else name


@lru_cache(maxsize=1024)
def _source_in(entry: bytes) -> str:
    return source_line(text(entry[len(_STACK_TRACE) :].lstrip(_UNFINISHED_NUMBER)[1:]))


def _restore_quantized(
    paths: list[ScopePath | None], names: Sequence[str], operands: Ragged[str]
) -> None:
    """Put each op whose scope the quantizer dropped into the module of its weight."""
    modules = scopes.of_quantized_weights(operands.items, filter(None, set(paths)))
    for at, (name, row) in enumerate(zip(names, operands.rows(), strict=True)):
        if paths[at] is None and "/" not in name:
            paths[at] = next((modules[it] for it in row if it in modules), None)
