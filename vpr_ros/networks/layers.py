"""Small pieces that the paper's modules share."""

from typing import TypeVar

from torch import Tensor, nn

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)


def constant(layer: Layer, value: float = 0.0) -> Layer:
    """Make a layer put out `value` until it is trained."""
    nn.init.zeros_(layer.weight)
    assert layer.bias is not None
    nn.init.constant_(layer.bias, value)
    return layer


def residual_mlp(width: int, hidden: int) -> nn.Module:
    """Two layers with GELU between them, which put out zero until they are trained."""
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), constant(nn.Linear(hidden, width)))


def as_map(tokens: Tensor, grid: tuple[int, int]) -> Tensor:
    """(B, H * W, C) -> (B, C, H, W)"""
    return tokens.transpose(1, 2).unflatten(2, grid)


def as_tokens(features: Tensor) -> Tensor:
    """(B, C, H, W) -> (B, H * W, C)"""
    return features.flatten(2).transpose(1, 2)
