"""Spatial-Channel Embedding: equations 1 to 4 of Li et al."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vpr_ros.networks.layers import as_map, constant


class SpatialChannelEmbedding(nn.Module):
    def __init__(self, channels: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.grid = grid
        count = math.prod(grid)
        self.p = nn.Linear(channels, channels)
        self.gate = constant(nn.Linear(count, count), 1.0)  # W = 0 and b = 1, as in the paper
        self.q = constant(nn.Linear(channels, channels))
        self.spatial = constant(nn.Conv2d(channels, 1, 3, padding=1), 1.0)
        self.channel = constant(nn.Linear(channels, channels), 1.0)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(B, N, C) -> embedded tokens (B, N, C), and the spatial map G (B, N) that weighs them."""
        count = x.shape[1]
        z = F.gelu(self.p(x))  # (1)
        z1 = z * self.gate(z.transpose(1, 2)).transpose(1, 2)  # (2), (3)
        y = x + self.q(z1)  # (1)

        g = F.normalize(self.spatial(as_map(y, self.grid)).flatten(1).relu())  # spatial branch
        k = torch.einsum("bnc,bn->bc", y, g)  # (4)
        return y * self.channel(k)[:, None], g * math.sqrt(count)  # channel branch
