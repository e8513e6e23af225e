"""Score N waypoints against their map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array, robust_zscore
from vpr_ros.common.parallel import ordered_map
from vpr_ros.common.progress import progress
from vpr_ros.common.scores import usual, worth_scoring
from vpr_ros.matching.route import MAX_REVISITS, NONE, Route
from vpr_ros.retrieval.index import Index
from vpr_ros.settings import cores

NEIGHBOURHOOD = 5  # waypoints along the route, within which a similar view is no revisit
SLOPE_Z = 2.0  # nor is it beyond that, until the z-scores have once dropped below this
SLOPE_REACH = 64  # waypoints either way, which a large map scores besides those that look best


class Similarities(NamedTuple):
    """Z-scores among the waypoints."""

    own: Array  # (N,) against itself
    following: Array  # (N,) against the next waypoint
    rivals: Array  # (N, MAX_REVISITS) the best waypoints beyond its neighbourhood, or NONE
    rival_z: Array  # (N, MAX_REVISITS)

    @staticmethod
    def empty() -> "Similarities":
        z, rival_z = np.zeros(0, np.float32), np.zeros((0, MAX_REVISITS))
        return Similarities(z, z, rival_z.astype(int), rival_z)


def compare(indexes: Sequence[Index], route: Route, waypoints: Array) -> Similarities:
    """`route` leads on wherever the robot drove on."""
    if not len(waypoints):
        return Similarities.empty()
    stretch = np.cumsum(np.append(0, ~route.leads_on[:-1]))

    def row_of(waypoint: int) -> tuple[float, float, Array, Array]:
        place, following = route.middle_place[waypoint], (waypoint + 1) % len(route)
        scores = [route.by_waypoint(index.scores(index.vector(place))) for index in indexes]
        beside = np.arange(waypoint - SLOPE_REACH, waypoint + SLOPE_REACH + 1) % len(route)
        scored = worth_scoring(scores, beside)
        z = np.mean([robust_zscore(each[scored], among=usual(each)) for each in scores], axis=0)
        own, next_row = scored.searchsorted([waypoint, following])
        return z[own], z[next_row], *_rivals(scored, z, stretch[scored], int(own))

    rows = ordered_map(row_of, waypoints.tolist(), cores())
    columns = zip(*progress(rows, "surveying", len(waypoints), unit="place"), strict=True)
    return Similarities(*map(np.array, columns))


def _rivals(waypoints: Array, z: Array, stretch: Array, own: int) -> tuple[Array, Array]:
    """The best `waypoints` beyond the neighbourhood of the row `own`, and their z-scores."""
    rivals, rival_z = np.full(MAX_REVISITS, NONE), np.zeros(MAX_REVISITS)
    z, peak = z.copy(), own
    z[_slope(waypoints, z, stretch, own)] = 0
    for rank in range(MAX_REVISITS):
        is_near = np.abs(waypoints - waypoints[peak]) <= NEIGHBOURHOOD
        z[is_near & (stretch == stretch[peak])] = 0
        peak = int(z.argmax())
        if z[peak] <= 0:
            break
        rivals[rank], rival_z[rank] = waypoints[peak], z[peak]
    return rivals, rival_z


def _slope(waypoints: Array, z: Array, stretch: Array, peak: int) -> slice:
    """The rows around `peak` that score well without a break, as down a long corridor."""
    is_past_a_gap = waypoints - waypoints[peak] != np.arange(len(z)) - peak
    is_break = (z < SLOPE_Z) | (stretch != stretch[peak]) | is_past_a_gap
    (breaks,) = np.nonzero(np.r_[True, is_break, True])
    after = int(breaks.searchsorted(peak + 1, "right"))
    return slice(breaks[after - 1], breaks[after] - 1)
