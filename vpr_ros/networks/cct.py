"""The Compact Convolutional Transformer `cct_14_7x2_384` (Hassani et al., 2021), headless."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vpr_ros.networks.attention import SelfAttention
from vpr_ros.networks.pixels import standardize

DEPTH, HEADS, HIDDEN = 14, 6, 1152


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.pre_norm = nn.LayerNorm(width)
        self.self_attn = SelfAttention(width, HEADS, bias=False)
        self.norm1 = nn.LayerNorm(width)
        self.linear1 = nn.Linear(width, HIDDEN)
        self.linear2 = nn.Linear(HIDDEN, width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm1(x + self.self_attn(self.pre_norm(x)))  # the stream itself is normalised
        return x + self.linear2(F.gelu(self.linear1(x)))


def _stage(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 7, stride=2, padding=3, bias=False)
    return nn.Sequential(convolution, nn.ReLU(), nn.MaxPool2d(3, stride=2, padding=1))


class Cct(nn.Module):
    def __init__(self, width: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.conv_layers = nn.Sequential(_stage(3, 64), _stage(64, width))
        self.positional_emb = nn.Parameter(torch.zeros(1, math.prod(grid), width))
        self.blocks = nn.Sequential(*(Block(width) for _ in range(DEPTH)))
        self.norm = nn.LayerNorm(width)

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, 384, 384) RGB from 0 to 1 -> (B, 576, width), each of unit length."""
        x = self.conv_layers(standardize(images)).flatten(2).transpose(1, 2)
        return F.normalize(self.norm(self.blocks(x + self.positional_emb)), dim=-1)

    def convert(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        """Drop the leading `tokenizer.` or `classifier.` from each name."""
        return {name.partition(".")[2]: value for name, value in published.items()}
