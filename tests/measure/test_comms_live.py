"""Ranks and DTensors, traced one after the other in PyTorch's fake process group."""

from contextlib import contextmanager

import pytest

import opscope


@contextmanager
def as_rank(torch, rank, count):
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=rank, world_size=count, store=FakeStore())
    try:
        yield torch.distributed
    finally:
        torch.distributed.destroy_process_group()


def traced(torch, rank, calls):
    with as_rank(torch, rank, 2) as dist:

        def step(x):
            for name in calls.split():
                getattr(dist, name)(x, *[1 - rank] * (name != "all_reduce"))
            return x + 1

        return opscope.load(step, args=torch.ones(4))


@pytest.mark.parametrize(
    ("first", "second", "hangs"),
    [
        ("send recv", "recv send", False),
        ("isend irecv", "isend irecv", False),
        ("isend recv", "isend recv", False),
        ("send recv", "send recv", True),
        ("recv send", "recv send", True),
        ("recv all_reduce", "all_reduce send", True),
    ],
)
def test_blocking_calls_that_wait_for_each_other(torch, first, second, hangs):
    found = opscope.comms([traced(torch, 0, first), traced(torch, 1, second)])
    assert (found.first_difference and found.first_difference.what) == (
        "they wait for each other" if hangs else None
    )


@pytest.mark.parametrize("rank", [0, 3])
def test_uneven_and_strided_shards_have_their_whole_shape_and_order(torch, rank):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import Shard, ones
    from torch.distributed.tensor.placement_types import _StridedShard

    with as_rank(torch, rank, 4):
        mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
        uneven = ones(7, 12, device_mesh=mesh, placements=[Shard(0), Shard(1)])
        strided = ones(8, device_mesh=mesh, placements=[_StridedShard(0, split_factor=2), Shard(0)])
        text = str(opscope.draw(lambda a, b: (-a, -b), args=(uneven, strided), trace="eager"))
    assert "7/dp × 12/tp" in text and "8/(tp·dp)" in text
    assert "8/dp" not in text and "6/dp" not in text
