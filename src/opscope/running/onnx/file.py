"""An ONNX file that stays open, so that each weight is read only while it is needed."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from opscope.readers.common import protobuf
from opscope.readers.formats.onnx import ORT, PRINTED
from opscope.readers.formats.onnx.contents import is_external
from opscope.readers.formats.onnx.parse import parse
from opscope.readers.input.source import Source, opened
from opscope.running.tensors import Array
from opscope.support.errors import OpscopeError, one_line
from opscope.support.words import quoted

_RAW_DATA = 9


class OnnxFile:
    """A model whose `proto` holds, for each large tensor, only the place of its contents."""

    def __init__(self, source: Source) -> None:
        self.source = source
        if any(form.reader and form.reader.detect(source) for form in (PRINTED, ORT)):
            raise OpscopeError("only binary .onnx files are run; save the model with onnx.save")
        self.proto = parse(source)
        for tensor in tensors_in(self.proto):
            if is_external(tensor):
                self._check_location(tensor)

    def array(self, tensor: TensorProto) -> Array:
        """Return the contents of one of the model's tensors."""
        with self._explained(tensor):
            dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.data_type))
            with self._raw_data(tensor) as (file, length):
                if file and is_plain(dtype) and length == math.prod(tensor.dims) * dtype.itemsize:
                    array = np.empty(tuple(tensor.dims), dtype)
                    if file.readinto(array.reshape(-1).view(np.uint8)) < length:  # type: ignore[attr-defined]
                        raise EOFError("the file ends before it does")
                    return array
            return numpy_helper.to_array(self.whole(tensor))

    def whole(self, tensor: TensorProto) -> TensorProto:
        """Return one of the model's tensors with its contents inside it."""
        if tensor.data_location != TensorProto.EXTERNAL:
            return tensor
        with self._explained(tensor), self._raw_data(tensor) as (file, length):
            if file is None:  # the numbers are in a list
                span, stream = self._span(tensor), self.source.stream()
                stream.seek(span.start)
                return TensorProto.FromString(stream.read(len(span)))
            whole = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            whole.raw_data = file.read(length)
            return whole

    def fill(self, model: onnx.ModelProto) -> None:
        """Put the contents into each tensor of a model that was made of this one's parts."""
        for tensor in tensors_in(model):
            if tensor.data_location == TensorProto.EXTERNAL:
                tensor.CopyFrom(self.whole(tensor))

    @contextmanager
    def _raw_data(self, tensor: TensorProto) -> Iterator[tuple[BinaryIO | None, int]]:
        """Yield a file at the start of the tensor's bytes, and their number; or no file."""
        if is_external(tensor):
            where = {entry.key: entry.value for entry in tensor.external_data}
            with self.source.sidecar(where["location"]) as file:
                offset = int(where.get("offset", 0))
                left = file.seek(0, os.SEEK_END) - offset
                if (length := int(where.get("length", left))) > left:
                    raise EOFError(f"{quoted(where['location'])} ends before it does")
                file.seek(offset)
                yield file, length
        elif tensor.data_location == TensorProto.EXTERNAL:
            stream = self.source.stream()
            found = protobuf.seek_field(stream, self._span(tensor), _RAW_DATA)
            yield (None, 0) if found is None else (stream, found)
        else:
            yield None, 0

    def _span(self, tensor: TensorProto) -> range:
        if (span := protobuf.span(tensor.doc_string)) is None:
            raise ValueError("the file does not hold it")
        return span

    def _check_location(self, tensor: TensorProto) -> None:
        """Refuse data that is missing, or that a path or a link takes out of the model's folder."""
        locations = [entry.value for entry in tensor.external_data if entry.key == "location"]
        for location in map(protobuf.text, locations or [""]):
            try:
                with self.source.sidecar(location) as file:
                    real = Path(file.name).resolve()
            except OpscopeError as error:
                raise OpscopeError(f"the data of {quoted(tensor.name)}: {error}") from None
            # In a download cache, the model and its data are both links into one other folder.
            homes = self.source.folder.resolve(), Path(self.source.name).resolve().parent
            if not any(real.is_relative_to(home) for home in homes):
                raise OpscopeError(
                    f"the data of {quoted(tensor.name)}: {quoted(location)} is a link out of the "
                    "model's folder; copy it there"
                )

    @contextmanager
    def _explained(self, tensor: TensorProto) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, KeyError, EOFError, OSError, DecodeError) as error:
            raise OpscopeError(
                f"{self.source.name}: cannot read the data of {quoted(tensor.name)} "
                f"({one_line(error)}); export the model again"
            ) from None


@contextmanager
def open_onnx(given: str | os.PathLike[str] | bytes) -> Iterator[OnnxFile]:
    """Open a model, and check that all of its external data lies under its folder."""
    with ExitStack() as held:
        with ExitStack() as opening:  # only the errors in here get the file's name in front
            file = OnnxFile(opening.enter_context(opened(given)))
            held.callback(opening.pop_all().close)
        yield file


def is_plain(dtype: np.dtype[np.generic]) -> bool:
    """Return whether NumPy itself knows a dtype, as it does not know bfloat16 or int4."""
    return dtype.isbuiltin == 1


def graphs_in(nodes: Iterable[onnx.NodeProto]) -> list[onnx.GraphProto]:
    """Return the bodies of these ops, and all bodies inside those."""
    graphs: list[onnx.GraphProto] = []
    pending = list(nodes)
    while pending:
        for attribute in pending.pop().attribute:
            for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                graphs.append(graph)
                pending += graph.node
    return graphs


def tensors_in(model: onnx.ModelProto) -> Iterator[TensorProto]:
    """Yield every stored tensor that a run can read, in any graph, function or attribute."""
    defaults = [attribute for it in model.functions for attribute in it.attribute_proto]
    nodes = [*model.graph.node, *(node for it in model.functions for node in it.node)]
    nodes.append(onnx.NodeProto(attribute=[it for it in defaults if it.HasField("g")]))
    bodies = graphs_in(nodes)
    nodes += (node for graph in bodies for node in graph.node)
    sparse = [it for graph in (model.graph, *bodies) for it in graph.sparse_initializer]
    for graph in model.graph, *bodies:
        yield from graph.initializer
    for attribute in [*defaults, *(it for node in nodes for it in node.attribute)]:
        if attribute.HasField("t"):
            yield attribute.t
        yield from attribute.tensors
        if attribute.HasField("sparse_tensor"):
            sparse.append(attribute.sparse_tensor)
        sparse += attribute.sparse_tensors
    for it in sparse:
        yield from (it.values, it.indices)
