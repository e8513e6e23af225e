"""Which matches are loops. A false one would bend a SLAM's map, so the track alone is not enough.

Within one drive the light is the same, and keypoints can confirm what appearance proposes.
"""

from typing import NamedTuple

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, top
from vpr_ros.common.masking import without
from vpr_ros.common.parallel import single_threaded_blas
from vpr_ros.localizer.agreement import GEOMETRY_CONFIDENCE
from vpr_ros.localizer.localizer import Scored
from vpr_ros.localizer.match import Match
from vpr_ros.mapping.loops.memory import Memory, Picture
from vpr_ros.mapping.loops.route_growth import RouteGrowth
from vpr_ros.matching.adaptive.consensus_levels import HIGH_CONSENSUS
from vpr_ros.matching.adaptive.constants import SAFE_RADIUS
from vpr_ros.verification import two_view

TRUSTED_RUN = 3  # accepted matches, from which the track needs no keypoints
RIVAL_SHARE = 0.6  # of the best candidate's inliers. A place elsewhere with as many is its twin
SAME_SCENE_STEPS = 2 * SAFE_RADIUS  # along a road, nearer places share keypoints, and are no twins


class Confirmed(NamedTuple):
    row: int
    confidence: float


class Confirmation:
    def __init__(self, memory: Memory, growth: RouteGrowth) -> None:
        self.memory, self.growth = memory, growth
        self.run = 0  # of accepted matches, since the robot was last lost

    def judge(self, match: Match, scored: Scored, picture: Picture) -> Confirmed | None:
        if not match.tracking:
            self.run = 0
        if match.place < 0:
            return None
        is_accepted = match.accepted and not self.growth.is_trailing(match.place)
        self.run += is_accepted
        if is_accepted and self.run >= TRUSTED_RUN:
            return Confirmed(match.place, match.confidence)
        with single_threaded_blas():
            row = self._by_keypoints(match, scored, picture)
        if row is None:
            return None
        self.run = TRUSTED_RUN
        return Confirmed(row, max(match.confidence, GEOMETRY_CONFIDENCE))

    def _by_keypoints(self, match: Match, scored: Scored, picture: Picture) -> int | None:
        """The most similar candidate, if it shows the same scene and none elsewhere does."""
        rows = self._promising(match, scored)
        if not len(rows) or self.growth.is_trailing(rows[0]):
            return None
        features = self._features(picture.jpeg)

        def overlap(row: int) -> two_view.Overlap:
            return two_view.overlap(features, self._features(self.memory.image(int(row))))

        route = self.growth.route
        waypoints = route.waypoint_of(rows)
        rivals = rows[abs(route.steps_to(waypoints[0], waypoints)) > SAME_SCENE_STEPS]
        if not (best := overlap(rows[0])).reaches(two_view.SAME_SCENE):
            return None
        if len(rivals) and overlap(rivals[0]).inliers >= RIVAL_SHARE * best.inliers:
            return None
        return int(rows[0])

    def _promising(self, match: Match, scored: Scored) -> Array:
        """Rows that are worth the time that keypoints take, the most similar first."""
        if not scored.last_reranked:
            return np.array([match.place] * match.accepted)
        rows, consensus = scored.last_reranked
        order = top(consensus.score, len(rows))
        return np.asarray(rows[order[consensus.score[order] >= HIGH_CONSENSUS]])

    def _features(self, image: bytes) -> two_view.Features:
        return two_view.Features.of(images.grey(without(self.memory.mask, images.decode(image))))
