"""Traces steps under DDP, FSDP2 and tensor parallelism, as one of two gloo processes.

    python -m tests.readers.formats.torch.two_ranks RANK FOLDER

It writes what it found to FOLDER/RANK.json, for test_distributed.py.
"""

import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed._composable import replicate
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import opscope
from benchmarks import replay
from benchmarks.tracing import dependencies
from opscope.analysis.summary import summarize
from opscope.readers.formats.torch.eager import runs
from opscope.readers.formats.torch.eager.distributed import local

KINDS = ("ddp", "ddp views", "fsdp", "fsdp uneven", "tp", "tpbad")
_COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter")


class Block(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.norm = nn.LayerNorm(32)
        self.up, self.down = nn.Linear(32, inner, bias=False), nn.Linear(inner, 32, bias=False)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def build(kind, mesh):
    torch.manual_seed(0)
    net = nn.Sequential(*(Block(127 if "uneven" in kind else 128) for _ in range(2)))
    if kind.startswith("ddp"):
        return nn.parallel.DistributedDataParallel(net, gradient_as_bucket_view="views" in kind)
    if kind.startswith("fsdp"):
        for block in net[: 1 if "uneven" in kind else 2]:  # the root then has weights of its own
            fully_shard(block, mesh=mesh)
        return fully_shard(net, mesh=mesh)
    for index, block in enumerate(net):
        gathers = kind == "tpbad" and index == 1
        plan = {
            "up": ColwiseParallel(output_layouts=Replicate() if gathers else None),
            "down": RowwiseParallel(input_layouts=Replicate() if gathers else None),
        }
        parallelize_module(block, mesh, plan)
    return net


def collectives(model):
    """Return the kind, the group's size, and the bytes that go in and come out."""

    def size(ids):
        return sum(4 * model.values[id].type.size for id in ids)

    found = []
    for node in model.nodes.values():
        if (kind := model.traits_of(node).kind) in _COLLECTIVES:
            sent = [id for id, it in zip(node.operands, node.roles, strict=True) if "out" not in it]
            found.append([kind, len(dict(node.details)["ranks"]), size(sent), size(node.results)])
    return found


def whole_step(net, x, warm_ups):
    """Trace a step as a block, and return what holds of it."""
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, foreach=False)
    for _ in range(warm_ups):
        net(x).sum().backward()
        net.zero_grad()
    delivered = []
    with runs.of_block(delivered.append, replay.snapshot):
        loss = net(x).sum()
        loss.backward()
        optimizer.step()
    model, replayed = delivered[0].model, replay.replay(delivered[0]).by_name
    expected = {"loss": loss} | dict(net.named_parameters())
    return {
        "collectives": collectives(model),
        "inputs": [model.values[id].name for id in model.main.inputs],
        "parameters": [summarize(model)["parameters"], opscope.cost(model).parameters],
        "wrong": [name for name, it in expected.items() if not replayed[name].equal(local(it))],
    }


def one_call(net, x):
    """Trace a call with its backward pass, and return what holds of it."""
    run = runs.of_call(net, "net", ((x,), {}), backward=True, hook=replay.snapshot)
    replayed = replay.replay(run).by_name
    output = net(x)
    output.backward(torch.ones_like(output))
    expected = {"output": output} | {f"{name}.grad": it.grad for name, it in net.named_parameters()}
    forward = opscope.load(net, args=x)
    return {
        "wrong in a call": [n for n, it in expected.items() if not replayed[n].equal(local(it))],
        "needs": sorted(dependencies(forward)[0] - {"input", "inputs.0"}),
        "forward parameters": summarize(forward)["parameters"],
    }


def trained(net, x, *, looks):
    """Return the weights after three steps, with or without traces and failures between them."""
    optimizer = torch.optim.Adam(net.parameters(), lr=0.1, foreach=False)

    def step(x):
        optimizer.zero_grad()
        net(x).pow(2).sum().backward()
        optimizer.step()

    for round in range(3):
        if round == 2:
            with torch.no_grad():
                net(x)  # leaves FSDP's root gathered
        for program, options in ((net, {}), (net, {"backward": True}), (step, {})) * looks:
            opscope.load(program, args=2 * x, **options)
        try:
            looks and opscope.load(net, args=x[..., 1:])
        except opscope.OpscopeError as error:
            assert "does not run" in str(error)
        step(x)
    return [local(it) for it in net.parameters()]


def oddities(mesh, x):
    """Return what holds of the cases that need more than a plain trace."""
    static = nn.parallel.DistributedDataParallel(nn.Linear(32, 32), static_graph=True)
    try:
        refusal = str(opscope.load(static, args=x, backward=True))
    except opscope.OpscopeError as error:
        refusal = str(error)
    replicated, sharded = replicate(nn.Linear(32, 32)), build("fsdp", mesh)
    opscope.load(replicated, args=x)
    replicated(x).sum().backward()

    def scattering(x):
        dist.reduce_scatter_tensor(part := torch.empty(2, 16, 32), x)
        return part.cos()

    return {
        "static graph": refusal,
        "fresh shards": opscope.diff(sharded, sharded, args=x).verdict,
        "scattering": [node.op for node in opscope.load(scattering, args=x).nodes.values()],
    }


def stage(rank):
    """Trace one stage of a pipeline, which passes two microbatches on and their gradients back."""
    layer, passed = nn.Linear(32, 32), torch.ones(4, 32)
    with opscope.trace() as traced, torch.no_grad():
        for is_sending in [rank == 0] * 2 + [rank == 1] * 2:
            dist.send(layer(passed), 1 - rank) if is_sending else dist.recv(passed, 1 - rank)
    return traced


def main(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=rank)
    mesh, found = init_device_mesh("cpu", (2,)), {}
    for kind in KINDS:
        torch.manual_seed(1 if "tp" in kind else rank)
        x = torch.randn(4, 16, 32)
        plain, looked = (trained(build(kind, mesh), x, looks=looks) for looks in (False, True))
        net = build(kind, mesh)
        found[kind] = {
            "names": sorted(name for name, _ in net.named_parameters()),
            "count": sum(it.numel() for it in net.parameters()),
            "unharmed": all(map(torch.equal, plain, looked)),
            "first": whole_step(build(kind, mesh), x, warm_ups=0),
            "warm": whole_step(build(kind, mesh), x, warm_ups=2),
            **one_call(net, x),
        }
        saved = Path(folder, f"{kind}_rank{rank}.json")
        opscope.draw(build(kind, mesh), saved, args=x, backward=True)
    opscope.draw(stage(rank), Path(folder, f"pipeline_rank{rank}.json"))
    found["oddities"] = oddities(mesh, x)
    Path(folder, f"{rank}.json").write_text(json.dumps(found))
    dist.barrier()
    os._exit(0)  # gloo's threads abort the process if they free a tensor while Python shuts down


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
