"""Leaving the bulk out of a protobuf as it is read."""

import io

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from opscope.readers.common.protobuf import SMALL
from opscope.readers.formats.onnx.parse import parse
from opscope.readers.input.source import Source

LENGTHS = 0, SMALL, SMALL + 1, (1 << 14) - 1, 1 << 14, 1 << 17


@pytest.mark.parametrize("size", LENGTHS)
@pytest.mark.parametrize("text", LENGTHS)
def test_an_op_keeps_its_long_text_and_loses_only_a_large_tensor(text, size):
    tensor = numpy_helper.from_array(np.ones(size, np.uint8))
    nodes = [helper.make_node("Constant", [], [name], value=tensor) for name in "ab"]
    for node in nodes:
        node.metadata_props.add(key="trace", value="x" * text)
        node.doc_string = "y" * text
    content = helper.make_model(helper.make_graph(nodes, "g", [], [])).SerializeToString()
    read = parse(Source("m", io.BytesIO(content))).graph.node
    assert len(read) == len(nodes)
    for node, whole in zip(read, nodes, strict=True):
        assert (node.doc_string, node.metadata_props) == (whole.doc_string, whole.metadata_props)
        stored = node.attribute[0].t
        assert (stored.data_location == onnx.TensorProto.EXTERNAL) == (size > SMALL)
        assert stored.raw_data == (b"" if size > SMALL else tensor.raw_data)
