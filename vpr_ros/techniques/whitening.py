"""Take from descriptors what all places of a map share, and damp what most of them do."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vpr_ros.common.arrays import Arrays
from vpr_ros.networks.codes import to_codes
from vpr_ros.techniques.base import as_arrays

SHRINKAGE = 4.0  # full whitening would make all places of a small map equidistant


class Whitening:
    def __init__(self, state: Arrays, device: torch.device) -> None:
        self.mean = torch.tensor(state["mean"], device=device)
        self.axes = None
        if "components" in state:
            directions = F.normalize(torch.tensor(state["components"], device=device).float())
            self.axes = directions * torch.tensor(state["damping"], device=device).sqrt()[:, None]

    @staticmethod
    def fit(vectors: Tensor, axes: int) -> Arrays:
        """From descriptors (N, D). With no `axes` it only centres."""
        vectors = F.normalize(vectors.float().cpu())
        mean = vectors.sum(0) / (len(vectors) + 1)  # so that a map of one place keeps something
        if not axes:
            return as_arrays({"mean": mean})
        centred = vectors - mean
        energy, mixes = torch.linalg.eigh(centred @ centred.T)
        gain = (1 + energy.clamp(min=0) / (SHRINKAGE * energy.mean() + 1e-12)).rsqrt()
        components, _ = to_codes(mixes[:, -axes:].T @ centred)
        return as_arrays({"mean": mean, "components": components, "damping": 1 - gain[-axes:]})

    def __call__(self, vector: Tensor) -> Tensor:
        centred = F.normalize(vector.to(self.mean.device), dim=0) - self.mean
        return centred if self.axes is None else centred - (self.axes @ centred) @ self.axes
