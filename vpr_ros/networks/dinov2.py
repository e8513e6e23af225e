"""DINOv2 (Oquab et al., 2023) for one input size, from the weights that `transformers` reads."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vpr_ros.networks.attention import SelfAttention
from vpr_ros.networks.pixels import standardize

PATCH = 14
HEAD_WIDTH = 64


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.attention = SelfAttention(width, width // HEAD_WIDTH)
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))
        return x + self.fc2(F.gelu(self.fc1(self.norm2(x))))


class Dinov2(nn.Module):
    def __init__(self, width: int, grid: tuple[int, int], taps: tuple[int, ...]) -> None:
        super().__init__()
        self.grid, self.taps = grid, taps
        self.patches = nn.Conv2d(3, width, PATCH, PATCH)
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(torch.zeros(1, math.prod(grid), width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(max(taps)))
        self.norm = nn.LayerNorm(width, eps=1e-6)

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) RGB from 0 to 1 -> (B, patches, taps * width), each tap of unit length."""
        x = self.patches(standardize(images)).flatten(2).transpose(1, 2) + self.positions
        x = torch.cat([self.class_token.expand(x.shape[0], -1, -1), x], dim=1)
        taps = []
        for depth, block in enumerate(self.blocks, start=1):
            x = block(x)
            if depth in self.taps:
                taps.append(F.normalize(self.norm(x[:, 1:]), dim=-1))
        return torch.cat(taps, dim=-1)

    def convert(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        """Rename the tensors, fit the positions to our grid, and fold each layer scale in."""
        positions = published["embeddings.position_embeddings"]
        side = math.isqrt(positions.shape[1])
        square = positions[:, 1:].transpose(1, 2).unflatten(2, (side, side))
        ours = {
            "class_token": published["embeddings.cls_token"] + positions[:, :1],
            "positions": F.interpolate(square, self.grid, mode="bicubic")
            .flatten(2)
            .transpose(1, 2),
        }
        for kind in ("weight", "bias"):
            ours[f"patches.{kind}"] = published[f"embeddings.patch_embeddings.projection.{kind}"]
            ours[f"norm.{kind}"] = published[f"layernorm.{kind}"]
            for index in range(len(self.blocks)):
                block = _convert_block(published, f"encoder.layer.{index}", kind)
                ours |= {f"blocks.{index}.{name}.{kind}": value for name, value in block.items()}
        return ours


def _convert_block(published: dict[str, Tensor], layer: str, kind: str) -> dict[str, Tensor]:
    def get(name: str) -> Tensor:
        return published[f"{layer}.{name}.{kind}"]

    def scaled(name: str, scale: str) -> Tensor:
        return torch.einsum("o...,o->o...", get(name), published[f"{layer}.{scale}.lambda1"])

    qkv = [get(f"attention.attention.{part}") for part in ("query", "key", "value")]
    return {
        "norm1": get("norm1"),
        "attention.qkv": torch.cat(qkv),
        "attention.proj": scaled("attention.output.dense", "layer_scale1"),
        "norm2": get("norm2"),
        "fc1": get("mlp.fc1"),
        "fc2": scaled("mlp.fc2", "layer_scale2"),
    }
