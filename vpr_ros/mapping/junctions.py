"""Where the ends of recordings meet other waypoints: at junctions, and where a ring closes.

They share only a view or two, which is too few for a sequence. So keypoints must confirm them.
"""

from functools import lru_cache

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.masking import Mask, without
from vpr_ros.common.parallel import single_threaded_blas
from vpr_ros.mapping.revisits import are_far_apart
from vpr_ros.mapping.similarities import NEIGHBOURHOOD, Similarities
from vpr_ros.maps.database import Database
from vpr_ros.matching.route import NONE, Route
from vpr_ros.verification import two_view

MIN_JUNCTION_Z = 3.5
# A recording often begins where another ends. So between two ends, more than chance will do.
BEYOND_CHANCE = two_view.Overlap(inliers=18, cells=8)
CACHED_FEATURES = 8


def junctions_of(
    database: Database, mask: Mask | None, route: Route, similarities: Similarities
) -> Array:
    """(N, 2) waypoints at the same location, of which one is new."""

    @lru_cache(CACHED_FEATURES)
    def features(place: int) -> two_view.Features:
        return two_view.Features.of(images.grey(without(mask, database.pixels(place))))

    def is_confirmed(pair: tuple[int, int]) -> bool:
        first, second = route.middle_place[list(pair)].tolist()
        if are_far_apart(database.place(first), database.place(second), route.spacing):
            return False
        are_ends = all(_is_near_an_end(route, waypoint) for waypoint in pair)
        needed = BEYOND_CHANCE if are_ends else two_view.SAME_SCENE
        return two_view.overlap(features(first), features(second)).reaches(needed)

    with single_threaded_blas():
        confirmed = [pair for pair in _candidates(route, similarities) if is_confirmed(pair)]
    return np.array(confirmed, int).reshape(-1, 2)


def _is_near_an_end(route: Route, waypoint: int) -> bool:
    around = route.position[waypoint] + np.arange(-NEIGHBOURHOOD, NEIGHBOURHOOD + 1)
    return bool(NONE in route.waypoint_at[around])


def _candidates(route: Route, similarities: Similarities) -> list[tuple[int, int]]:
    """Each end of a stretch, with the waypoint elsewhere that is most like it."""
    is_end = route.leads_on != np.append(False, route.leads_on[:-1])
    start = len(route) - len(similarities.rivals)
    best: dict[int, tuple[float, int]] = {}
    for row, rank in np.argwhere(similarities.rival_z >= MIN_JUNCTION_Z).tolist():
        z, pair = similarities.rival_z[row, rank], (start + row, similarities.rivals[row, rank])
        for end, other in (pair, pair[::-1]):
            if is_end[end]:
                best[end] = max(best.get(end, (0, 0)), (z, other))
    return sorted({(min(end, other), max(end, other)) for end, (_, other) in best.items()})
