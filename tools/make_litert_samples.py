"""usage: python -m tools.make_litert_samples tests/data/litert

Writes a small model as ONNX and as TFLite. It needs litert-torch and onnx.
"""

import sys
from pathlib import Path

import litert_torch
import torch

from tools.litert_net import Net

if __name__ == "__main__":
    torch.manual_seed(0)
    folder, net = Path(sys.argv[1]), Net().eval()
    image, *more = args = torch.randn(1, 3, 8, 6), torch.randn(8), torch.randn(8)
    names = {"input_names": ["image", "gain", "shift"], "output_names": ["sum", "tanh", "gate"]}
    torch.onnx.export(net, args, folder / "net.onnx", dynamo=False, **names)
    last = litert_torch.to_channel_last_io(net, args=[0]).eval()
    converted = litert_torch.convert(last, (image.permute(0, 2, 3, 1).contiguous(), *more))
    converted.export(str(folder / "net.tflite"))
