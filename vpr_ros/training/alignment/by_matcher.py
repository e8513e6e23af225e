"""Align a pass by localising it on the earlier ones, with the descriptors that the map has."""

from functools import partial

import numpy as np
from scipy.stats import siegelslopes

from vpr_ros.common.arrays import Array, robust_zscore
from vpr_ros.common.progress import progress
from vpr_ros.common.scores import Scores
from vpr_ros.localizer.localizer import Scored
from vpr_ros.localizer.pipeline import Pipeline
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.route import Route
from vpr_ros.networks.hardware import device_of
from vpr_ros.retrieval.indexes import stored_indexes
from vpr_ros.settings import Compute
from vpr_ros.sources.keyframes import Motion
from vpr_ros.verification.reranker import Reranker

WINDOW = 4  # waypoints on either side, over which the speed is taken to be constant
MIN_ON_LINE = 4  # accepted matches in that window that fit one speed
MAX_OFF_LINE = 1.0  # steps
MIN_POSED_PAIRS = 10
MIN_MEDIAN_Z = 1.5  # of pairs that show the same place, even across seasons. Chance gives 0


class MatcherAlignment:
    """The arguments `own` and `covered` are waypoints: of one pass, and of the earlier ones."""

    def __init__(self, map: Map, route: Route, compute: Compute) -> None:
        self.route = route
        self.indexes = stored_indexes(map, map.arrays, device_of(compute))
        self.local = map.arrays("sce")["local"]
        self.reranker = Reranker([self.local], compute)

    def align(self, own: Array, covered: Array) -> Array:
        """The position on the route's axis of each of `own`, or NaN."""
        earlier = self.route.part(covered)
        forwards, backwards = (self._localize(each, earlier) for each in (own, own[::-1]))
        # The matcher takes some frames to become sure, and each direction misses different ones.
        found = np.where(np.isfinite(forwards), forwards, backwards[::-1])
        return smoothed(found) if self.route.leads_on[own].any() else found

    def confirms(self, own: Array, found: Array, covered: Array) -> bool:
        """Whether `own` look like the waypoints at the positions `found`.

        Two pose files may both call their frame `map`, and yet have different origins.
        """
        is_found = np.isfinite(found)
        if is_found.sum() < MIN_POSED_PAIRS:
            return False
        positions, z = self.route.position[covered], []
        for waypoint, position in zip(own[is_found], found[is_found], strict=True):
            partner = np.abs(positions - position).argmin()
            scores = self._scores(self.route.middle_place[waypoint]).values()
            among_covered = (self.route.by_waypoint(each)[covered] for each in scores)
            z.append(max(robust_zscore(each)[partner] for each in among_covered))
        return bool(np.median(z) >= MIN_MEDIAN_Z)

    def _localize(self, waypoints: Array, earlier: Route) -> Array:
        pipeline = Pipeline(None, earlier, list(self.indexes), MatchSettings())
        found = np.full(len(waypoints), np.nan)
        for row, place in enumerate(progress(self.route.middle_place[waypoints], "aligning")):
            consensus = partial(self.reranker.score, np.array(self.local[place]))
            match = pipeline.locate_now(Scored(self._scores(place), consensus), Motion())
            if match.accepted:
                found[row] = self.route.position[self.route.waypoint_of(match.place)] + match.offset
        return found

    def _scores(self, place: int) -> Scores:
        indexes = self.indexes.items()
        return {name: index.scores(index.vector(place)) for name, index in indexes}


def smoothed(found: Array) -> Array:
    """Positions along a pass, from a robust line through the matches around each waypoint.

    That drops stray matches, and fills short gaps. Those are the hard frames, which teach most.
    """
    result = np.full(len(found), np.nan)
    (matched,) = np.nonzero(np.isfinite(found))
    for row in range(len(found)):
        near = matched[slice(*matched.searchsorted([row - WINDOW, row + WINDOW + 1]))]
        if len(near) < MIN_ON_LINE:
            continue
        speed, position = siegelslopes(found[near], near - row)
        on_line = near[np.abs(position + speed * (near - row) - found[near]) <= MAX_OFF_LINE]
        if len(on_line) >= MIN_ON_LINE and on_line[0] <= row <= on_line[-1]:
            result[row] = position
    return result
