"""Search a large map with FAISS: an inverted file of reduced descriptors.

Each descriptor is reduced to the map's principal axes, and belongs to the cell with the nearest
centre. A query is compared only with the places in the cells that are nearest to it. The map stores
these as plain rows, so that adding or removing a place leaves all others as they are.
"""

import math
from collections.abc import Iterator

import numpy as np

from vpr_ros.common.arrays import Array, Arrays, evenly, gather, unit
from vpr_ros.networks.codes import dots, products, to_codes

AXES = 256
SAMPLE_BYTES = 2**25  # of the descriptors that the axes are fitted to
UNCLIPPED_SHARE = 0.9995  # of the components of reduced descriptors, which int8 must hold
TRAINING_PLACES_PER_CELL = 40  # the least that FAISS asks for
SEARCHED_PLACES = 2**18  # by one query. Among a million, half of this loses 0.015 of recall
BLOCK = 1024  # places that are reduced at a time, so that memory stays flat
ADDED_BLOCK = 2**16


def derive(stored: Arrays) -> Iterator[Arrays]:
    """Blocks to append to `stored`: the fit if it lacks one, and rows for the new places."""
    count, stored = len(stored["codes"]), dict(stored)
    if "axes" not in stored:
        yield (axes := _fit_axes(stored["codes"]))
        stored |= axes
    if "centres" not in stored:
        yield (cells := _fit_cells(stored))
        stored |= cells
    for start in range(len(stored.get("cell", ())), count, BLOCK):
        reduced = _as_codes(
            _along_axes(stored, np.arange(start, min(start + BLOCK, count))), stored
        )
        cell = products(reduced, stored["centres"]).argmax(axis=1)
        yield {"reduced": reduced, "cell": cell.astype(np.int32)}


def reduced_query(stored: Arrays, codes: Array) -> Array:
    return to_codes(dots(stored["axes"], codes) * stored["axes_scales"])[0]


class CellSearch:
    def __init__(self, stored: Arrays) -> None:
        import faiss  # a small map has no need of it

        cells, width = stored["centres"].shape
        self.centres = faiss.IndexFlatIP(width)
        self.centres.add(np.array(stored["centres"], np.float32))
        as_they_are = faiss.ScalarQuantizer.QT_8bit_direct_signed
        self.index = faiss.IndexIVFScalarQuantizer(
            self.centres, width, cells, as_they_are, faiss.METRIC_INNER_PRODUCT, False
        )
        self.index.is_trained = True
        self.count = 0  # of the places that were added, or left out as removed
        self.grow(stored)

    def grow(self, stored: Arrays) -> None:
        import faiss

        self.stored, count = stored, len(stored["cell"])
        for start in range(self.count, count, ADDED_BLOCK):
            places = np.arange(start, min(start + ADDED_BLOCK, count))
            places = places[stored["scales"][places] > 0]  # a removed place has only zeros
            vectors = gather(stored["reduced"], places).astype(np.float32)
            cells = np.array(stored["cell"][places], np.int64)
            pointers = [faiss.swig_ptr(np.asarray(each)) for each in (vectors, places, cells)]
            self.index.add_core(len(places), *pointers)
        self.count = count
        # Cells differ in size, so twice their usual number may be needed to reach the limit.
        self.index.nprobe = math.ceil(2 * self.index.nlist * SEARCHED_PLACES / count)
        self.index.max_codes = SEARCHED_PLACES

    def nearest(self, codes: Array, count: int) -> Array:
        """About the `count` best places for a descriptor."""
        query = reduced_query(self.stored, codes).astype(np.float32)
        (places,) = self.index.search(query[None], count)[1]
        return np.asarray(places[places >= 0])


def _fit_axes(codes: Array) -> Arrays:
    from sklearn.utils.extmath import randomized_svd

    count, width = codes.shape
    sample = gather(codes, evenly(count, max(SAMPLE_BYTES // width, AXES)))
    *_, axes = randomized_svd(
        unit(sample.astype(np.float32)), min(AXES, width), n_iter=2, random_state=0
    )
    return dict(zip(("axes", "axes_scales"), to_codes(np.ascontiguousarray(axes)), strict=True))


def _fit_cells(stored: Arrays) -> Arrays:
    import faiss

    count = len(stored["codes"])
    cells = math.isqrt(count)  # so finding the cells takes no longer than searching them
    places = evenly(count, TRAINING_PLACES_PER_CELL * cells)
    blocks = np.array_split(places, math.ceil(len(places) / BLOCK))
    sample = np.concatenate([_along_axes(stored, block) for block in blocks])
    # What all places share adds the same to each score, and would use up the range of int8.
    origin = sample.mean(axis=0)
    reach = max(np.quantile(np.abs(sample - origin), UNCLIPPED_SHARE), 1e-6)
    kmeans = faiss.Kmeans(sample.shape[1], cells, niter=10, spherical=True, seed=0)
    kmeans.train(unit(sample - origin))
    centres = np.rint(127 * np.asarray(kmeans.centroids)).astype(np.int8)
    return {"origin": origin, "gain": np.array([127 / reach], np.float32), "centres": centres}


def _along_axes(stored: Arrays, places: Array) -> Array:
    """Of their descriptors at unit length."""
    table = products(gather(stored["codes"], places), stored["axes"]).astype(np.float32)
    return np.asarray(table * stored["axes_scales"] * stored["scales"][places, None])


def _as_codes(along_axes: Array, stored: Arrays) -> Array:
    codes = np.rint((along_axes - stored["origin"]) * stored["gain"])
    return np.asarray(codes.clip(-127, 127), np.int8)
