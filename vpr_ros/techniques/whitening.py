"""Take from descriptors what all places of a map share, and damp what most of them do."""

import numpy as np

from vpr_ros.common.arrays import Array, Arrays, unit
from vpr_ros.networks.codes import to_codes

SHRINKAGE = 4.0  # full whitening would make all places of a small map equidistant


class Whitening:
    def __init__(self, state: Arrays) -> None:
        self.mean = np.array(state["mean"])
        self.axes = None
        if "components" in state:
            directions = unit(np.array(state["components"], np.float32))
            self.axes = directions * np.sqrt(np.array(state["damping"]))[:, None]

    @staticmethod
    def fit(vectors: Array, axes: int) -> Arrays:
        """From descriptors (N, D). With no `axes` it only centres."""
        vectors = unit(vectors.astype(np.float32))
        mean = vectors.sum(0) / (len(vectors) + 1)  # so that a map of one place keeps something
        if not axes:
            return {"mean": mean}
        centred = vectors - mean
        energy, mixes = np.linalg.eigh(centred @ centred.T)
        gain = (1 + energy.clip(min=0) / (SHRINKAGE * energy.mean() + 1e-12)) ** -0.5
        components, _ = to_codes(mixes[:, -axes:].T @ centred)
        return {"mean": mean, "components": components, "damping": 1 - gain[-axes:]}

    def __call__(self, vector: Array) -> Array:
        centred: Array = unit(vector) - self.mean
        if self.axes is None:
            return centred
        # Unlike `@`, this does not wake BLAS's threads, which spin for long afterwards.
        shares = np.einsum("ad,d->a", self.axes, centred)
        return np.asarray(centred - np.einsum("a,ad->d", shares, self.axes))
