"""Vectors of locally aggregated descriptors, and the vocabulary that they need."""

import torch
from torch import Tensor
from torch.nn import functional as F

MAX_POINTS = 50_000


def vlad(x: Tensor, assignment: Tensor, centres: Tensor, floor: float = 1e-12) -> Tensor:
    """Sum the residuals of `x` (B, N, D) by `assignment` (B, N, K) -> (B, K * D), unit length.

    Each cluster is normalised on its own, unless its residual is shorter than `floor`.
    """
    residuals = assignment.transpose(1, 2) @ x - assignment.sum(1)[..., None] * centres
    return F.normalize(F.normalize(residuals, dim=2, eps=floor).flatten(1))


def closeness(x: Tensor, centres: Tensor) -> Tensor:
    """Minus half the squared distance to each centre, up to a constant per point."""
    return F.linear(x, centres, -0.5 * centres.square().sum(1))


def subsample(points: Tensor, seed: int = 0) -> Tensor:
    """A seeded random choice of rows, as many as a fit needs."""
    order = torch.randperm(len(points), generator=torch.Generator().manual_seed(seed))
    return points[order[:MAX_POINTS]].float()


def kmeans(points: Tensor, count: int, rounds: int = 15) -> Tensor:
    """Lloyd's algorithm on shuffled points. An empty cluster keeps its centre."""
    centres = points[torch.arange(count) % len(points)]
    for _ in range(rounds):
        nearest = closeness(points, centres).argmax(1)
        members = nearest.bincount(minlength=count)[:, None]
        sums = torch.zeros_like(centres).index_add_(0, nearest, points)
        centres = torch.where(members > 0, sums / members, centres)
    return centres
