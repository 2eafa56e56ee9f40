"""The model of the samples for LiteRT."""

import torch


class Net(torch.nn.Module):
    """Its like inputs and outputs can only be told apart by their order."""

    def __init__(self) -> None:
        super().__init__()
        self.conv, self.norm = torch.nn.Conv2d(3, 8, 3, padding=1), torch.nn.LayerNorm(8)
        self.q, self.k, self.out = (torch.nn.Linear(8, 8) for _ in range(3))

    def forward(self, image, gain, shift):
        maps = torch.nn.functional.max_pool2d(self.conv(image).relu(), 2)
        tokens = self.norm(maps.flatten(2).transpose(1, 2)) * gain + shift
        scores = (self.q(tokens) @ self.k(tokens).transpose(1, 2)).softmax(-1)
        mixed = torch.nn.functional.gelu(self.out(scores @ tokens))
        return mixed + tokens, mixed.tanh(), tokens.sigmoid()
