"""The shape of a map, as far as matching needs it.

A spot is a place, or the run of places that were recorded while standing still. Spots lie on a
line, with a gap that no robot can drive across wherever one does not lead to the next.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vpr_ros.arrays import Array

TWINS = 3
GAP = 8


@dataclass(frozen=True)
class Route:
    first: Array  # (S + 1,) the first place of each spot, then the number of places
    joined: Array  # (S,) whether a spot leads to the next
    strength: Array  # (S,) how much it resembles the next: 1 as usual, 0 not at all
    twins: Array  # (S, TWINS) other visits to the same spot, or -1
    spacing: Array  # (1,) the usual metres between spots, or NaN

    @staticmethod
    def straight(places: int) -> "Route":
        joined = np.arange(places) < places - 1
        twins = np.full((places, TWINS), -1, np.int32)
        return Route(np.arange(places + 1), joined, joined * 1.0, twins, np.array([np.nan]))

    def __len__(self) -> int:
        return len(self.joined)

    @property
    def places(self) -> int:
        return int(self.first[-1])

    @cached_property
    def ordered(self) -> bool:
        return bool(self.joined.any())

    @cached_property
    def middle(self) -> Array:
        """The place that stands for each spot."""
        return np.asarray((self.first[:-1] + self.first[1:] - 1) // 2)

    @cached_property
    def line(self) -> Array:
        """Where each spot lies."""
        return np.asarray(
            GAP + np.concatenate([[0], np.cumsum(np.where(self.joined, 1, GAP))[:-1]])
        )

    @cached_property
    def spot_at(self) -> Array:
        """The inverse of `line`, with -1 in the gaps."""
        spots = np.full(self.line[-1] + GAP + 1, -1)
        spots[self.line] = np.arange(len(self))
        return spots

    def spot_of(self, places: Array | int) -> Array:
        return np.asarray(self.first.searchsorted(places, "right") - 1)

    def by_spot(self, scores: Array) -> Array:
        return scores if len(scores) == len(self) else scores.take(self.middle)
