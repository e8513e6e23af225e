"""Descriptors as 8-bit codes, and the scores that a query gets from them."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial

import numpy as np

from vpr_ros.common.arrays import Array, Arrays, gather, top, zscore
from vpr_ros.common.scores import SHORTLISTED, SMALL_MAP, PlaceScores, Shortlist, sample_of
from vpr_ros.networks.codes import dots, to_codes
from vpr_ros.networks.hardware import CPU
from vpr_ros.retrieval import cells

REFINED = 256  # places that the search of a large map finds, and that get exact scores
REMEMBERED_READS = 6  # of rows. So those of the sample, which each frame asks for, stay in memory


class Index(ABC):
    def __init__(self, stored: Arrays, device: str = CPU) -> None:
        self.stored, self.device = stored, device

    @staticmethod
    @abstractmethod
    def encode(vector: Array) -> Arrays:
        """What to store of one place."""

    @staticmethod
    def derive(stored: Arrays) -> Iterator[Arrays]:
        """Blocks to append to further arrays, for the places that those lack."""
        yield from ()

    def grow(self, stored: Arrays) -> None:
        """Go over to the same arrays with more rows. This is for an index on the CPU."""
        self.stored = stored

    @abstractmethod
    def vector(self, place: int) -> Array:
        """A place's own descriptor, as a query."""

    @abstractmethod
    def scores(self, vector: Array) -> PlaceScores: ...


class CosineIndex(Index):
    """It stays on the CPU, where a query reads only some megabytes of a map of any size."""

    def __init__(self, stored: Arrays, device: str = CPU) -> None:
        super().__init__(stored, device)
        self.rows = _reader(stored["codes"])
        self.loading = threading.Lock()  # so that several threads do not each build the search

    @staticmethod
    def encode(vector: Array) -> Arrays:
        return dict(zip(("codes", "scales"), to_codes(vector), strict=True))

    @staticmethod
    def derive(stored: Arrays) -> Iterator[Arrays]:
        if len(stored["codes"]) > SMALL_MAP:
            yield from cells.derive(stored)

    def vector(self, place: int) -> Array:
        return gather(self.stored["codes"], np.array([place]))[0].astype(np.float32)

    def scores(self, vector: Array) -> PlaceScores:
        codes, scale = to_codes(vector)
        if len(self.stored["codes"]) <= SMALL_MAP:
            return np.asarray(dots(self.stored["codes"], codes) * (self.stored["scales"] * scale))
        with self.loading:
            search = self._search
        found = search.nearest(codes, REFINED)
        best = found[top(self._cosines(codes, scale, found), SHORTLISTED)]
        return self.shortlist(vector, best)

    def shortlist(self, vector: Array, best: Array) -> Shortlist:
        """From a search that has found the `best` places."""
        query = to_codes(vector)
        exactly, roughly = partial(self._cosines, *query), partial(self._estimate, *query, best)
        return Shortlist(len(self.stored["codes"]), best, exactly, roughly)

    def grow(self, stored: Arrays) -> None:
        super().grow(stored)
        self.rows = _reader(stored["codes"])
        if "_search" in vars(self):
            self._search.grow(stored)

    @cached_property
    def _search(self) -> cells.CellSearch:
        return cells.CellSearch(self._with_cells)

    @cached_property
    def _with_cells(self) -> Arrays:
        """A map of format 1 lacks them, until it is extended or updated."""
        blocks = list(cells.derive(self.stored))
        keys = {key for block in blocks for key in block}
        derived = {key: np.concatenate([b[key] for b in blocks if key in b]) for key in keys}
        return self.stored | derived

    def _cosines(self, codes: Array, scale: Array, places: Array) -> Array:
        rows, scales = self.rows(tuple(places.tolist())), self.stored["scales"][places]
        return np.asarray(dots(rows, codes) * (scales * scale))

    def _estimate(self, codes: Array, scale: Array, best: Array) -> Array:
        """From the reduced descriptors, at the scale of the exact scores."""
        stored, sample = self._with_cells, sample_of(len(self.stored["codes"]))
        rough = dots(stored["reduced"], cells.reduced_query(stored, codes))
        exact = self._cosines(codes, scale, sample)
        estimates = exact.mean() + exact.std() * zscore(rough, among=rough[sample])
        ceiling = self._cosines(codes, scale, best).min(initial=1)  # the others did not reach it
        return np.asarray(estimates.clip(max=ceiling), np.float32)


def _reader(codes: Array) -> Callable[[tuple[int, ...]], Array]:
    return lru_cache(REMEMBERED_READS)(lambda places: gather(codes, np.array(places, int)))
