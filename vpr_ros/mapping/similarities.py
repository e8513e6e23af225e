"""Score each new waypoint against its map. N is the number of new ones, which come last."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array, robust_zscore
from vpr_ros.common.progress import progress
from vpr_ros.matching.route import MAX_REVISITS, NONE
from vpr_ros.retrieval.index import Index

NEIGHBOURHOOD = 5  # waypoints along the route, within which a similar view is no revisit
SLOPE_Z = 2.0  # nor is it beyond that, until the z-scores have once dropped below this


class Similarities(NamedTuple):
    """Z-scores among the waypoints."""

    own: Array  # (N,) against itself
    following: Array  # (N,) against the next waypoint
    rivals: Array  # (N, MAX_REVISITS) the best waypoints beyond its neighbourhood, or NONE
    rival_z: Array  # (N, MAX_REVISITS)


def compare(
    indexes: Sequence[Index], middle_place: Array, driven: Array, start: int
) -> Similarities:
    """`middle_place` and `driven` are of all waypoints. The new ones begin at `start`."""
    total, count = len(middle_place), len(middle_place) - start
    stretch = np.cumsum(np.append(0, ~driven[:-1]))
    own, following = np.zeros(count), np.zeros(count)
    rivals, rival_z = np.full((count, MAX_REVISITS), NONE), np.zeros((count, MAX_REVISITS))
    for row in progress(range(count), "surveying", unit="place"):
        waypoint = start + row
        scores = [index.scores(index.vector(middle_place[waypoint])) for index in indexes]
        z = np.mean([robust_zscore(s.cpu().numpy()[middle_place]) for s in scores], axis=0)
        own[row], following[row] = z[waypoint], z[(waypoint + 1) % total]
        z[_slope(z, waypoint, stretch)] = 0
        peak = waypoint
        for rank in range(MAX_REVISITS):
            around = slice(max(peak - NEIGHBOURHOOD, 0), peak + NEIGHBOURHOOD + 1)
            z[around][stretch[around] == stretch[peak]] = 0
            peak = int(z.argmax())
            if z[peak] <= 0:
                break
            rivals[row, rank], rival_z[row, rank] = peak, z[peak]
    return Similarities(own, following, rivals, rival_z)


def _slope(z: Array, peak: int, stretch: Array) -> slice:
    """The waypoints around `peak` that score well without a break, as down a long corridor."""
    (breaks,) = np.nonzero(np.r_[True, (z < SLOPE_Z) | (stretch != stretch[peak]), True])
    after = int(breaks.searchsorted(peak + 1, "right"))
    return slice(breaks[after - 1], breaks[after] - 1)
