"""The second stage: NCGM weighs candidates by their local features."""

import numpy as np

from vpr_ros.common.arrays import Array, gather_parts
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.errors import VprError
from vpr_ros.networks import consensus
from vpr_ros.networks.hardware import device_of
from vpr_ros.settings import MAX_CANDIDATES, Compute


class Reranker:
    def __init__(self, parts: list[Array], compute: Compute) -> None:
        """`parts` are the local features of consecutive places. They stay on disk."""
        self.parts = parts
        self.device, self.threads = device_of(compute), compute.thread_count
        self.last: tuple[object, Array] | None = None  # a question, and its answer

    def score(self, query: Array, places: Array) -> Consensus:
        """A parked robot asks the same again, and gets the last answer."""
        asked, last = (query.tobytes(), places.tolist()), self.last
        if last is None or last[0] != asked:
            self.last = last = asked, consensus.scores(self._correspond(query, places))
        return Consensus(*last[1].copy())

    def correspondences(self, query: Array, place: int) -> Array:
        """Rows of x, y in the query, x, y in the place, all from 0 to 1, and strength."""
        matches = self._correspond(query, np.array([place]))
        strength = consensus.strength(matches)[0]
        (patches,) = np.nonzero(strength > 0.05)
        partners = matches.partner[0][patches]
        return np.column_stack([_centres(patches), _centres(partners), strength[patches]])

    def _correspond(self, query: Array, places: Array) -> consensus.Correspondences:
        if not 0 < len(places) <= MAX_CANDIDATES:
            raise VprError(f"{len(places)} candidates; there must be 1 to {MAX_CANDIDATES}")
        count, size = sum(map(len, self.parts)), self.parts[0][0].size
        if len(outside := places[(places < 0) | (places >= count)]):
            raise VprError(f"candidate {outside[0]} is not among the map's {count} places")
        if query.size != size:
            raise VprError(f"{query.size} local feature values; expected {size}")
        candidates = gather_parts(self.parts, places)
        query = query.reshape(candidates.shape[1:])
        return consensus.correspond(query, candidates, self.device, self.threads)


def _centres(patches: Array) -> Array:
    row, column = np.divmod(patches, consensus.COLUMNS)
    return np.column_stack([(column + 0.5) / consensus.COLUMNS, (row + 0.5) / consensus.ROWS])
