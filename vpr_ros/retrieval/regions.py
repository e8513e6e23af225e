"""Score descriptors that are sets of regions: each of the query's finds its best match."""

import torch
from torch import Tensor

from vpr_ros.common.arrays import Arrays
from vpr_ros.networks.hardware import products, resident
from vpr_ros.retrieval.index import Index


class RegionIndex(Index):
    """A descriptor is (regions, width), not negative, and negated where a region is left out."""

    def __init__(self, stored: Arrays, device: torch.device) -> None:
        self.codes = resident(torch.from_numpy(stored["codes"]), device)

    @staticmethod
    def encode(vector: Tensor) -> dict[str, Tensor]:
        return {"codes": (vector.abs() * 127).round().to(torch.int8)}

    def vector(self, place: int) -> Tensor:
        return self.codes[place].float() / 127

    def scores(self, vector: Tensor) -> Tensor:
        query = self.encode(vector[vector.sum(1) > 0])["codes"].to(self.codes.device)
        if not len(query):
            return torch.zeros(len(self.codes), device=query.device)
        totals, table = [], None
        for block in self.codes.split(64 if query.is_cuda else 1):
            table = products(block.flatten(0, 1), query, table)
            totals.append(table.view(*block.shape[:2], -1).amax(1).sum(1))
        return torch.cat(totals) / (127**2 * len(query))
