"""Descriptors as 8-bit codes, and the dense vector of scores that a query gets from them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vpr_ros.common.arrays import Array, Arrays, evenly, gather
from vpr_ros.networks.codes import to_codes
from vpr_ros.networks.hardware import products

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


def cosines(codes: Tensor, scales: Tensor, query: tuple[Tensor, Tensor]) -> Tensor:
    return products(codes, query[0][None])[:, 0] * (scales * query[1])


class CosineIndex(Index):
    def __init__(self, stored: Arrays, device: torch.device) -> None:
        self.stored, self.device = stored, device
        self.scales = torch.from_numpy(stored["scales"]).to(device)
        self.sketched = "sketch" in stored and device.type == "cpu"
        self.codes = torch.from_numpy(stored["codes"]).to(device)
        if self.sketched:
            self.axes, self.sketch = (
                (torch.from_numpy(stored[name]), torch.from_numpy(stored[f"{name}_scales"]))
                for name in ("axes", "sketch")
            )
            self.probes = torch.from_numpy(evenly(len(self.codes), PROBES))
            self.probe_rows = self._rows(self.probes)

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
        return self._rows(torch.tensor([place]))[0][0].float()

    def scores(self, vector: Tensor) -> Tensor:
        query = to_codes(vector.to(self.device))
        if not self.sketched:
            return cosines(self.codes, self.scales, query)
        scores = cosines(*self.sketch, to_codes(cosines(*self.axes, query)))
        best = torch.from_numpy(np.argpartition(scores.numpy(), -REFINED)[-REFINED:])
        scores *= cosines(*self.probe_rows, query).std() / scores[self.probes].std().clamp(min=1e-6)
        scores[best] = cosines(*self._rows(best), query)
        return scores

    def _rows(self, places: Tensor) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(gather(self.stored["codes"], places.numpy())), self.scales[places]


def _principal_axes(codes: Array) -> tuple[Tensor, Tensor]:
    """Of a sample of the descriptors (N, D): (SKETCH, D) as int8, and their scales."""
    count, width = codes.shape
    sample = torch.from_numpy(gather(codes, evenly(count, SAMPLE_BYTES // width)))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        axes, scales = to_codes(torch.svd_lowrank(F.normalize(sample.float()), SKETCH)[2].T)
    return axes.contiguous(), scales
