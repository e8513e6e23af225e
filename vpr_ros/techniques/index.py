"""Descriptors as 8-bit codes, and the dense vector of scores that a query gets from them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vpr_ros.arrays import Arrays, evenly, gather
from vpr_ros.networks.hardware import products

EXACT_PLACES = 2048  # larger maps are scanned through a sketch
SKETCH = 256  # dimensions
REFINED = 256  # places with the best sketch scores, which get exact ones
PROBES = 64  # places that set the scale of the sketch's scores


class Index(ABC):
    @abstractmethod
    def __init__(self, stored: Arrays, device: torch.device) -> None: ...

    @staticmethod
    @abstractmethod
    def encode(vector: Tensor) -> dict[str, Tensor]:
        """What to store of one place."""

    @staticmethod
    def derive(stored: Arrays) -> Iterator[dict[str, Tensor]]:
        """Blocks of further arrays to store, once all places are."""
        yield from ()

    @abstractmethod
    def vector(self, place: int) -> Tensor:
        """A place's own descriptor, as a query."""

    @abstractmethod
    def scores(self, vector: Tensor) -> Tensor: ...


def to_codes(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Directions (..., D) as int8, and the factors that bring those to unit length."""
    peak = vectors.abs().amax(-1, keepdim=True).clamp(min=1e-12)
    codes = (vectors * (127 / peak)).round()
    return codes.to(torch.int8), 1 / codes.norm(dim=-1).clamp(min=1)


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
        sample = torch.from_numpy(gather(stored["codes"], evenly(count, 2**25 // width)))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            axes, scales = to_codes(torch.svd_lowrank(F.normalize(sample.float()), SKETCH)[2].T)
        yield {"axes": (axes := axes.contiguous()), "axes_scales": scales}
        for rows in np.array_split(np.arange(count), count // 1024):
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
