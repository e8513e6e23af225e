"""Directions as 8-bit codes."""

import torch
from torch import Tensor


def to_codes(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Directions (..., D) as int8, and the factors that bring those to unit length."""
    peak = vectors.abs().amax(-1, keepdim=True).clamp(min=1e-12)
    codes = (vectors * (127 / peak)).round()
    return codes.to(torch.int8), 1 / codes.norm(dim=-1).clamp(min=1)
