"""Files that people will try and opscope does not read: what each is, and the way out."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePath

_EXPORT = "save the graph with torch.export.save(torch.export.export(model, args), 'model.pt2')"
_LFS = "a git-lfs pointer, not the model itself; fetch it with: git lfs pull"
_WEB_PAGE = "a web page, not a model; download the raw file"
_PICKLE = f"a pickled checkpoint, which opscope never opens because that can run code; {_EXPORT}"
_TORCHSCRIPT = (
    "a TorchScript archive, which is pickled; if you trust it, print its graph with: "
    "python -c \"import torch; print(torch.jit.load('FILE').inlined_graph)\" > graph.txt"
)
_GGUF = (
    "a GGUF file, which holds weights but no graph; "
    "export the original model with: optimum-cli export onnx --model NAME out/"
)
_BYTECODE = (
    "MLIR bytecode; turn it into text with: stablehlo-opt --mlir-print-debuginfo FILE -o out.mlir "
    "(or your dialect's own opt tool; for a portable artifact, stablehlo-translate --deserialize)"
)
_COMPILED_CORE_ML = "a compiled Core ML model; open the .mlpackage or .mlmodel it was made from"
_FX_NODES = "the output of print(graph), which has no shapes; save module.print_readable() instead"
_FOLDER = "a folder; name a file inside it, or for a compiler's dumps use: opscope passes FOLDER"
_TVMSCRIPT = (
    "TVMScript, which opscope does not read; open the model that TVM imported, such as its ONNX"
)
_NCNN = (
    "an ncnn model, which opscope does not read; open the ONNX model that it was made from, "
    "or the .pnnx.onnx that pnnx wrote beside it"
)
_CAFFE = (
    "a Caffe model, which opscope does not read; convert it with: python -m caffe2onnx.convert "
    "--prototxt NET.prototxt --caffemodel NET.caffemodel --onnx out.onnx"
)
_DARKNET = (
    "a Darknet model, which opscope does not read; convert it with: darknet_onnx_export NET.cfg"
)
_MNN = "an MNN model, which opscope does not read; open the model that was given to MNNConvert"
_RKNN = "an RKNN model, compiled for Rockchip's NPUs; open the model that rknn-toolkit loaded"


def _weights_only(kind: str) -> str:
    return f"{kind}, which holds weights but no graph; {_EXPORT}"


_BY_MAGIC = {
    b"version https://git-lfs": _LFS,
    b"GGUF": _GGUF,
    b"graph():": _FX_NODES,
    b"ML\xefR": _BYTECODE,
    b"7767517": _NCNN,
    b"RKNN": _RKNN,
    b"\x93NUMPY": _weights_only("a NumPy array"),
}
_BY_LINE = {
    rb"@(I\.ir_module|R\.function|T\.prim_func|tvm\.script\.\w+)\b": _TVMSCRIPT,
    rb"layers?:? ?\{\s{1,80}(name|type|bottom|top):": _CAFFE,
    rb"\[(net|network)\]\s[^\[]{0,4000}?^(batch|subdivisions|width) ?=": _DARKNET,
}
_BY_ENDING = {".caffemodel": _CAFFE, ".mnn": _MNN, ".rknn": _RKNN, ".ncnn.bin": _NCNN}
"""These files start with nothing that tells them apart."""
_PICKLE_STARTS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))


def explain(name: str, head: bytes, members: list[str], sidecars: Mapping[str, str]) -> str | None:
    """Return what a file is and what to do instead, if it is known.

    `members` are the names inside a zip archive. `sidecars` explains more endings.
    """
    if known := _by_content(head, members) or _by_name(name, {**sidecars, **_BY_ENDING}):
        return known
    return _PICKLE if head.startswith(_PICKLE_STARTS) else None  # a name says whose pickle it is


def _by_content(head: bytes, members: list[str]) -> str | None:
    for magic, reason in _BY_MAGIC.items():
        if head.startswith(magic):
            return reason
    for line, reason in _BY_LINE.items():
        if re.search(b"(?m)^" + line, head):
            return reason
    if head[8:10] == b'{"' and head[5:8] == bytes(3):
        return _weights_only("a safetensors file")
    if head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return _WEB_PAGE
    inside = {PurePath(member).name for member in members}
    if "constants.pkl" in inside:
        return _TORCHSCRIPT
    if "data.pkl" in inside:
        return _PICKLE
    if inside and all(member.endswith(".npy") for member in inside):
        return _weights_only("a NumPy archive")
    return None


def explain_folder(path: Path) -> str:
    return _COMPILED_CORE_ML if path.suffix == ".mlmodelc" else _FOLDER


def _by_name(name: str, endings: Mapping[str, str]) -> str | None:
    return next((why for ending, why in endings.items() if name.lower().endswith(ending)), None)
