"""The layers of NCGM that prepare patches for matching: equations 6 and 7 of Li et al."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vpr_ros.networks.consensus import CHANNELS, GRID, PATCHES
from vpr_ros.networks.layers import as_map, as_tokens, residual_mlp

KERNELS = (3, 5, 7)


class MultiScaleAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.kernels = nn.ParameterList(torch.zeros(CHANNELS, 1, k, k) for k in KERNELS)

    def forward(self, x: Tensor) -> Tensor:  # (B, C, H, W)
        widest = max(KERNELS)  # three convolutions that are summed are one, with summed kernels
        kernel = torch.stack([F.pad(k, [(widest - k.shape[-1]) // 2] * 4) for k in self.kernels])
        context = F.conv2d(x, kernel.sum(0), padding=widest // 2, groups=CHANNELS)
        return x * 2 * context.sigmoid() + context


class MixingLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token_norm = nn.LayerNorm(CHANNELS)
        self.token_mlp = residual_mlp(PATCHES, 32)
        self.channel_norm = nn.LayerNorm(CHANNELS)
        self.channel_mlp = residual_mlp(CHANNELS, CHANNELS)

    def forward(self, x: Tensor) -> Tensor:  # (B, S, C)
        x = x * math.sqrt(CHANNELS)  # unit tokens, brought to the scale of LayerNorm's output
        u = x + self.token_mlp(self.token_norm(x).transpose(1, 2)).transpose(1, 2)  # (6)
        return u + self.channel_mlp(self.channel_norm(u))  # (7)


class PatchEncoder(nn.Module):
    def __init__(self, grid: tuple[int, int]) -> None:
        super().__init__()
        self.grid = grid
        self.positions = nn.Parameter(torch.zeros(math.prod(grid), CHANNELS))
        self.attention = MultiScaleAttention()
        self.mixing = MixingLayer()

    def forward(self, x: Tensor) -> Tensor:
        """The backbone's grid (B, N, C) -> unit features on the matching grid (B, PATCHES, C)."""
        patches = as_map(self.pooled(x + self.positions), GRID)
        return F.normalize(self.mixing(as_tokens(self.attention(patches))), dim=-1)

    def pooled(self, x: Tensor) -> Tensor:
        """(B, N, C) -> (B, PATCHES, C)"""
        if self.grid == GRID:
            return x
        return as_tokens(F.adaptive_avg_pool2d(as_map(x, self.grid), GRID))
