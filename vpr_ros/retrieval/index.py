"""Descriptors as 8-bit codes, and the dense vector of scores that a query gets from them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vpr_ros.common.arrays import Array, Arrays, evenly, gather
from vpr_ros.networks.codes import to_codes
from vpr_ros.networks.hardware import products, resident

EXACT_PLACES = 2048  # larger maps are scanned through a sketch
SKETCH = 256  # dimensions
REFINED = 256  # places with the best sketch scores, which get exact ones
PROBES = 64  # places that set the scale of the sketch's scores
SKETCH_BLOCK, SAMPLE_BYTES = 1024, 2**25  # places at a time, and for the axes: memory stays flat


class Index(ABC):
    @abstractmethod
    def __init__(self, stored: Arrays, device: torch.device) -> None: ...

    @staticmethod
    @abstractmethod
    def encode(vector: Tensor) -> dict[str, Tensor]:
        """What to store of one place."""

    @staticmethod
    def derive(stored: Arrays) -> Iterator[dict[str, Tensor]]:
        """Blocks to append to further arrays, for the places that those lack."""
        yield from ()

    @abstractmethod
    def vector(self, place: int) -> Tensor:
        """A place's own descriptor, as a query."""

    @abstractmethod
    def scores(self, vector: Tensor) -> Tensor: ...


class Directions(NamedTuple):
    """Ready to be multiplied on a device."""

    codes: Tensor  # (N, D)
    scales: Tensor  # (N,) which bring the codes to unit length

    @staticmethod
    def on(device: torch.device, codes: Array, scales: Array) -> "Directions":
        moved = resident(torch.from_numpy(codes), device)
        return Directions(moved, torch.from_numpy(scales).to(device))

    def cosines(self, codes: Tensor, scale: Tensor) -> Tensor:
        """(N,), with one direction as `to_codes` gives it."""
        return products(self.codes, codes[None])[:, 0] * (self.scales * scale)


class CosineIndex(Index):
    def __init__(self, stored: Arrays, device: torch.device) -> None:
        self.stored, self.device = stored, device
        self.sketched = "sketch" in stored
        if self.sketched:
            self.axes = Directions.on(device, stored["axes"], stored["axes_scales"])
            self.sketch = Directions.on(device, stored["sketch"], stored["sketch_scales"])
            probes = evenly(len(stored["codes"]), PROBES)
            self.probes, self.probe_rows = torch.from_numpy(probes).to(device), self._rows(probes)

    @staticmethod
    def encode(vector: Tensor) -> dict[str, Tensor]:
        return dict(zip(("codes", "scales"), to_codes(vector), strict=True))

    @staticmethod
    def derive(stored: Arrays) -> Iterator[dict[str, Tensor]]:
        """The sketch: each descriptor along the principal axes of the map."""
        count, width = stored["codes"].shape
        if count <= EXACT_PLACES or width <= 2 * SKETCH:
            return
        if "axes" in stored:
            axes, scales = (torch.from_numpy(stored[name]) for name in ("axes", "axes_scales"))
        else:
            axes, scales = _principal_axes(stored["codes"])
            yield {"axes": axes, "axes_scales": scales}
        for start in range(len(stored.get("sketch", ())), count, SKETCH_BLOCK):
            rows = np.arange(start, min(start + SKETCH_BLOCK, count))
            block = torch.from_numpy(gather(stored["codes"], rows))
            codes, factors = to_codes(products(block, axes) * scales)
            yield {"sketch": codes, "sketch_scales": factors}

    def vector(self, place: int) -> Tensor:
        return torch.from_numpy(gather(self.stored["codes"], np.array([place]))[0]).float()

    def scores(self, vector: Tensor) -> Tensor:
        query = to_codes(vector.to(self.device))
        if not self.sketched:
            return self._all_rows.cosines(*query)
        scores = self.sketch.cosines(*to_codes(self.axes.cosines(*query)))
        best = np.argpartition(scores.cpu().numpy(), -REFINED)[-REFINED:]
        scores *= self.probe_rows.cosines(*query).std() / scores[self.probes].std().clamp(min=1e-6)
        scores[torch.from_numpy(best)] = self._rows(best).cosines(*query)
        return scores

    @cached_property
    def _all_rows(self) -> Directions:
        return Directions.on(self.device, self.stored["codes"], self.stored["scales"])

    def _rows(self, places: Array) -> Directions:
        codes, scales = gather(self.stored["codes"], places), self.stored["scales"][places]
        return Directions.on(self.device, codes, scales)


def _principal_axes(codes: Array) -> tuple[Tensor, Tensor]:
    """Of a sample of the descriptors (N, D): (SKETCH, D) as int8, and their scales."""
    count, width = codes.shape
    sample = torch.from_numpy(gather(codes, evenly(count, SAMPLE_BYTES // width)))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        axes, scales = to_codes(torch.svd_lowrank(F.normalize(sample.float()), SKETCH)[2].T)
    return axes.contiguous(), scales
