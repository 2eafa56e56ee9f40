import numpy as np
import onnx
import pytest

import opscope
from opscope import OpscopeError
from opscope.running.inputs.feeds import feeds_for
from opscope.running.tensors import TensorFile
from tests.helpers.support import need

MODEL = opscope.load(
    onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 18]>
    g (int64[batch, seq] ids, int64[batch, seq] attention_mask, float[batch, "seq + 1"] x)
        => (float[?] y, float[?, ?] z) <float[5] table = {1, 2, 3, 4, 5}, int64[1] flat = {-1}> {
        row = Reshape(ids, flat)
        y = Gather(table, row)
        z = Log(x)
    }""")
)


def test_random_inputs_are_valid_and_seeded():
    feeds = feeds_for(MODEL, dims={"seq": 200})
    ids, mask, x = feeds.arrays.values()
    assert set(ids.flat) == {0, 1, 2, 3, 4}
    assert mask.tolist() == [[1] * 150 + [0] * 50]
    assert (x.shape, x.dtype, x.min() > 0) == ((1, 201), np.float32, True)
    assert feeds.origin == "seeded random inputs (batch=1, seq=200)"
    assert np.array_equal(x, feeds_for(MODEL, dims={"seq": 200}).arrays["x"])


def test_given_inputs_set_the_sizes_of_the_rest(tmp_path):
    np.savez(tmp_path / "in.npz", ids=np.ones((3, 4), np.int32))
    feeds = feeds_for(MODEL, tmp_path / "in.npz")
    assert (feeds.arrays["ids"].dtype, feeds.arrays["x"].shape) == (np.int64, (3, 5))
    assert "in.npz and seeded random values for 'attention_mask', 'x'" in feeds.origin


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"idz": np.ones((1, 2))}, "'idz' is no input of the model; it takes 'ids'"),
        ({"ids": np.ones(2, int)}, "'ids' is int64 2, but the model takes int64 batch×seq"),
        ({"ids": np.full((1, 2), 0.5)}, "'ids' is float64 1×2"),
        ({"ids": np.array([[{}]])}, "cannot read 'ids' .*allow_pickle"),
        ({}, "there is no tensor"),
    ],
)
def test_bad_inputs_are_named(tmp_path, tensors, message):
    np.savez(tmp_path / "in.npz", **tensors)
    with pytest.raises(OpscopeError, match=rf"in\.npz: {message}"):
        feeds_for(MODEL, tmp_path / "in.npz")


def test_an_unknown_size_is_refused():
    with pytest.raises(OpscopeError, match="no size is named 'length'"):
        feeds_for(MODEL, dims={"length": 3})


def test_safetensors_read_as_their_library_wrote_them_and_damage_is_named(tmp_path):
    tensors = {"a": np.arange(6, dtype=np.float16).reshape(2, 3), "b": np.array([True])}
    content, path = need("safetensors.numpy").save(tensors), tmp_path / "t.safetensors"
    path.write_bytes(content)
    assert all(np.array_equal(TensorFile(path)[name], it) for name, it in tensors.items())
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(OpscopeError, match=r"t\.safetensors: "):
            dict(TensorFile(path))
