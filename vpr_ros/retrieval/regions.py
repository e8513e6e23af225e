"""Score descriptors that are sets of regions: each of the query's finds its best match."""

import numpy as np

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.networks.codes import products
from vpr_ros.networks.hardware import CPU
from vpr_ros.retrieval.index import Index


class RegionIndex(Index):
    """A descriptor is (regions, width), not negative, and negated where a region is left out."""

    def __init__(self, stored: Arrays, device: str = CPU) -> None:
        super().__init__(stored, device)
        self.on_gpu = None
        if device != CPU:
            from vpr_ros.networks.cuda import BestRegions, OnDevice

            self.on_gpu = OnDevice(BestRegions(stored["codes"]), device)

    @staticmethod
    def encode(vector: Array) -> Arrays:
        return {"codes": np.rint(np.abs(vector) * 127).astype(np.int8)}

    def vector(self, place: int) -> Array:
        return np.array(self.stored["codes"][place], np.float32) / 127

    def scores(self, vector: Array) -> Array:
        query, codes = self.encode(vector[vector.sum(1) > 0])["codes"], self.stored["codes"]
        if not len(query):
            return np.zeros(len(codes), np.float32)
        totals = self.on_gpu(query)[0] if self.on_gpu else best_regions(query, codes)
        return np.asarray(totals / (127**2 * len(query)), np.float32)


def best_regions(query: Array, codes: Array) -> Array:
    """For each place, the sum over the query's regions of the highest dot product."""
    return np.array([products(place, query).max(axis=0).sum() for place in np.asarray(codes)])
