"""Write the small ExecuTorch programs that the tests read. It needs `pip install executorch`.

usage: python tools/make_executorch_samples.py
"""

from pathlib import Path
from typing import Any

import torch
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from torch import nn
from torch._higher_order_ops.map import map as torch_map
from torchao import quantization
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

FOLDER = Path(__file__).parents[1] / "tests/data/executorch"


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 3, padding=(1, 0)), nn.BatchNorm2d(4)
        self.depthwise, self.head = nn.Conv2d(4, 4, 3, padding=1, groups=4), nn.Linear(48, 5)

    def forward(self, x: Any) -> Any:
        x = nn.functional.max_pool2d(self.depthwise(self.norm(self.conv(x)).relu()), 2)
        return self.head(x.flatten(1).cumsum(1)).softmax(-1)


class Branches(nn.Module):
    def forward(self, x: Any, y: Any) -> Any:
        def inner(x: Any, y: Any) -> Any:
            return torch.cond(y.sum() > 1, torch.sin, torch.cos, (x @ y,))

        return torch.cond(x.sum() > 0, inner, lambda x, y: x - y, (x, y)).tanh()


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.zeros(2, 3))

    def forward(self, x: Any) -> Any:
        return self.total.add_(x).view(6).double() * 2


class Rows(nn.Module):
    def forward(self, x: Any) -> Any:
        return torch_map(lambda row: row.sin(), x)


class Halves(nn.Module):
    def forward(self, x: Any) -> Any:
        first, second = x.exp().view(x.shape[0] * 2, 4).split(2, 1)
        return torch.cat([second, first])


def quantized(module: nn.Module, example: Any) -> Any:
    settings = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(settings)
    observed = prepare_pt2e(torch.export.export(module, example).module(), quantizer)
    observed(*example)
    return convert_pt2e(observed)


def in_blocks(module: nn.Module) -> nn.Module:
    settings = quantization.Int8DynamicActivationIntxWeightConfig(
        weight_dtype=torch.int4, weight_granularity=quantization.PerGroup(32)
    )
    quantization.quantize_(module, settings)
    return module


def save(name: str, programs: Any, *, external: bool = False, **lowering: Any) -> str:
    """Write a program, and return its printed edge program."""
    edge = to_edge_transform_and_lower(programs, **lowering)
    printed = edge.exported_program().graph_module.print_readable(print_output=False)
    program = edge.to_executorch(ExecutorchBackendConfig(external_constants=external))
    (FOLDER / f"{name}.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(FOLDER))
    return "".join(line for line in printed.splitlines(True) if "# File:" not in line)


def main() -> None:
    torch.manual_seed(0)
    export, xnnpack = torch.export.export, [XnnpackPartitioner()]
    net, image, square = Net().eval(), (torch.randn(1, 3, 8, 8),), torch.ones(3, 3)
    (FOLDER / "portable.txt").write_text(save("portable", export(net, image)))
    (FOLDER / "xnnpack.txt").write_text(save("xnnpack", export(net, image), partitioner=xnnpack))
    save("quantized", export(quantized(net, image), image), partitioner=xnnpack)
    save("external", export(net, image), external=True)
    vulkan = [VulkanPartitioner({"force_fp16": True})]
    save("vulkan", export(net, image), partitioner=vulkan)
    save("blocks", export(in_blocks(nn.Linear(64, 4)), (torch.ones(2, 64),)), partitioner=xnnpack)
    last = image[0].to(memory_format=torch.channels_last)
    save("channels_last", export(nn.Conv2d(3, 4, 3), (last,)), partitioner=xnnpack)
    save("cond", export(Branches(), (square, square + 1)))
    save("map", export(Rows(), (square,)))
    rows = ({0: torch.export.Dim("rows", max=10)},)
    save("dynamic", export(Halves(), (torch.ones(3, 8),), dynamic_shapes=rows))
    methods = {"forward": export(Counter(), (torch.ones(2, 3),)), "other": export(net, image)}
    save("methods", methods, constant_methods={"get_length": 128})


if __name__ == "__main__":
    main()
