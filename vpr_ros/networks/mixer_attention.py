"""The Mixer-Attention Layer: equation 5 of Li et al."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vpr_ros.networks.layers import constant, residual_mlp
from vpr_ros.networks.vlad import closeness, vlad

SHARPNESS = 120.0  # of the assignment to clusters: nearly hard, until training softens it
EMPTY = 0.5  # a cluster with a shorter residual holds no whole token, and is not scaled up


class MixerAttention(nn.Module):
    def __init__(self, channels: int, clusters: int) -> None:
        super().__init__()
        self.mixer = residual_mlp(channels, channels)
        self.attention = constant(nn.Linear(channels, 1), math.log(math.e - 1))  # softplus gives 1
        self.sharpness = nn.Buffer(torch.tensor(SHARPNESS))
        self.centres = nn.Parameter(torch.zeros(clusters, channels))

    def forward(self, x: Tensor) -> Tensor:
        """Two fully connected layers and a GELU on each token of (B, N, C)."""
        return F.normalize(x + self.mixer(x), dim=-1)

    def aggregate(self, x: Tensor, spatial: Tensor) -> Tensor:
        """Tokens (B, N, C) with weights (B, N) -> one unit vector (B, K * C)."""
        w = (
            F.softplus(self.attention(x)) * spatial[..., None]
        )  # a linear layer is a 1x1 convolution
        a = (self.sharpness * closeness(x, self.centres)).softmax(-1)
        return vlad(x, w * a, self.centres, EMPTY)  # (5)
