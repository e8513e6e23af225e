"""The stage that verifies candidates by geometry. It remembers the last frame, to save work."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, top, zscore
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.camera import Camera
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.parallel import single_threaded_blas
from vpr_ros.common.scores import Scores, usual
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import combine
from vpr_ros.matching.route import Route
from vpr_ros.verification import pose_solver
from vpr_ros.verification.landmarks import MapLandmarks
from vpr_ros.verification.lens_check import LensCheck
from vpr_ros.verification.pool import Query
from vpr_ros.verification.solution import Solution

# The shortlist starts with the best places, then has the best of some other parts of the route.
BEST_PLACES, OTHER_PARTS, SHORTLIST = 3, 3, 12
SAME_PART = 2  # waypoints
FOLLOWED_PLACES = 4  # of the shortlist, among which a followed pose finds its nearest place
MAX_FOLLOWED_STEP = 0.25  # of the distance to the scene. Optical flow loses longer steps
# Of the share of points that the last frame found. With less, the flow may have slipped along a
# repeated pattern.
KEPT_SHARE = 0.7
RECENT_FRAMES = 5  # for which the last pose tells on which of two twins the robot is
# After so many frames with no solution, as at night, only one frame in a period is searched
# thoroughly.
THOROUGH_FAILURES, THOROUGH_PERIOD = 3, 6

log = logging.getLogger(__name__)


class Sight(NamedTuple):
    """What the pose stages need of a frame."""

    camera: Camera = Camera()
    grey: Array | None = None  # at the size of stored images. None skips geometry


BLIND = Sight()


class Verified(NamedTuple):
    solutions: Sequence[Solution] = ()  # the best first
    camera: Camera = Camera()  # with what the map has filled in
    recent: Solution | None = None  # the last pose that was used, unless that is some frames ago


class Followed(NamedTuple):
    solution: Solution
    image: Array


class GeometryStage:
    def __init__(self, map: Map, route: Route) -> None:
        self.map, self.route = map, route
        self.landmarks = MapLandmarks(map.database, map.points)
        self.lens_checks: dict[Calibration, LensCheck] = defaultdict(LensCheck)
        self.warned: set[str] = set()
        self.reset()

    def reset(self) -> None:
        self.image: Array = np.zeros((0, 0), np.uint8)  # of the last frame
        self.followed: Followed | None = None  # that frame, if its pose is worth following
        self.last: Solution | None = None  # the last pose that was used, however old
        self.frames_since_last = 0
        self.failures = 0  # frames in a row with no solution

    def verify(self, sight: Sight, ranked: Array) -> Verified:
        """`ranked` are places, the most similar first."""
        followed, self.followed = self.followed, None
        self.frames_since_last += 1
        shortlist = self._shortlist(ranked)
        if sight.grey is None or not shortlist:
            return Verified()
        self.image = sight.grey
        (nearest,) = self.landmarks.of(shortlist[:1])
        camera = sight.camera.completed_by(self.map.likely_camera(nearest.camera))
        camera = camera.for_image(images.size(self.image))
        if not camera.calibration:
            self._warn("poses are coarse: the camera has no calibration for images of this shape")
            return Verified()
        query = Query(self.image, camera.calibration)
        with single_threaded_blas():
            solutions = self._check_lens(query, self._solve(query, shortlist, followed), shortlist)
        recent = self.last if self.frames_since_last <= RECENT_FRAMES else None
        return Verified(solutions, camera, recent)

    def use(self, solution: Solution) -> None:
        """The pipeline has taken this pose, so the next frame may follow it."""
        step = np.linalg.norm(solution.pose.position - self.last.pose.position) if self.last else 0
        is_near = step <= MAX_FOLLOWED_STEP * solution.depth
        self.followed = Followed(solution, self.image) if is_near else None
        self.last, self.frames_since_last = solution, 0

    def _solve(self, query: Query, shortlist: list[int], last: Followed | None) -> list[Solution]:
        if last:
            places = self.landmarks.of([last.solution.place.id, *shortlist[:FOLLOWED_PLACES]])
            found = pose_solver.follow(query, last.solution, last.image, places)
            if found and found.is_strong and found.share >= KEPT_SHARE * last.solution.share:
                return [found]
        thorough = self.failures < THOROUGH_FAILURES or not self.failures % THOROUGH_PERIOD
        attempts = pose_solver.THOROUGH if thorough else pose_solver.QUICK
        solutions = pose_solver.search(query, self.landmarks.of(shortlist), attempts)
        self.failures = 0 if solutions else self.failures + 1
        return solutions

    def _check_lens(
        self, query: Query, solutions: list[Solution], shortlist: list[int]
    ) -> list[Solution]:
        check = self.lens_checks[query.calibration]
        places = self.landmarks.of([*(each.place.id for each in solutions[:1]), *shortlist])
        solutions = check.checked(query, solutions, places)
        if check.is_refuted:
            self._warn(
                "poses are coarse: the images do not fit the camera's calibration, which is the "
                "map's unless you give one with --camera or CameraInfo"
            )
        return solutions

    def _warn(self, text: str) -> None:
        if text not in self.warned:
            self.warned.add(text)
            log.warning("warning: %s", text)

    def _shortlist(self, ranked: Array) -> list[int]:
        ranked = ranked[self.map.points.are_usable(ranked)]
        positions = self.route.position[self.route.waypoint_of(ranked)]
        chosen = list(range(min(BEST_PLACES, len(ranked))))
        is_elsewhere = (np.abs(positions[:, None] - positions[chosen]) > SAME_PART).all(axis=1)
        for _ in range(OTHER_PARTS):
            if is_elsewhere.any():
                chosen.append(int(is_elsewhere.argmax()))
                is_elsewhere &= np.abs(positions - positions[chosen[-1]]) > SAME_PART
        order = list(dict.fromkeys([*chosen, *range(min(SHORTLIST, len(ranked)))]))
        return [int(place) for place in ranked[order[:SHORTLIST]]]


def by_similarity(scores: Scores, candidates: Array, consensus: Consensus | None) -> Array:
    """The candidates by this frame alone, the most similar first. The track has no say in it."""
    z = [zscore(each[candidates], among=usual(each)) for each in scores.values()]
    evidence = np.mean(z, axis=0)
    if consensus is not None:
        evidence = combine(evidence, consensus.score)
    return candidates[top(evidence, len(candidates))]
