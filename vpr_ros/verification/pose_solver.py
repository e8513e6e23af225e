"""The pose of a camera from its image and the points of some candidate places.

A first pose comes from matched descriptors, or from the last frame's points. Then the patches of
the nearest places are aligned under that pose, which both verifies and refines it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.camera import View
from vpr_ros.common.geometry import Pose
from vpr_ros.verification import grid, keypoints, pnp
from vpr_ros.verification.alignment import MAX_SHIFT, align
from vpr_ros.verification.keypoints import Corners, Keypoints
from vpr_ros.verification.landmarks import Landmarks
from vpr_ros.verification.solution import Solution

POOLED_ITERATIONS = 500  # of RANSAC. They find a pose that a fifth of the matches support
FEW_ITERATIONS = 100  # enough for a pose that two fifths support
MIN_MATCHES = 10  # keypoints that agree on a first pose. Chance reaches 6 to 9
MIN_PLACE_MATCHES = 3  # of those, for a place to take part in the alignment

# Another pose is tried if some place has this share of the matches that the best place has.
RIVAL_SHARE = 0.5
EXPLAINED_PIXELS = 4 * pnp.RANSAC_PIXELS  # a match that misses a pose by less is for no other

MAX_ALIGNED_PLACES = 3
ENOUGH_PATCHES = 120  # beyond these, another place costs time and adds no accuracy
# With a smaller share of the patches found, they are sought again further out: if the first pose
# has hardly changed, and if it has.
STAYED_SHARE, MOVED_SHARE = 0.45, 0.7
WIDE_STRIDE = 2

FOLLOWED_POINTS = 60
FLOW_WINDOW, FLOW_LEVELS = (15, 15), 3  # at half size, this reaches about 100 pixels
FLOW_ITERATIONS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.1)


class Attempt(NamedTuple):
    places: int  # how many of the candidates
    first_level: int = 0  # of the pyramid. The first level takes more time than all others
    roll: float = 0.0  # degrees
    matches: int = MIN_MATCHES  # that a first pose needs
    share: float = 0.0  # of the patches, below which even a strong pose does not end the search


# The cheapest attempt gives up early, as a better first pose is only a few milliseconds away.
QUICK = (Attempt(6, first_level=1, matches=20, share=0.35),)
UPRIGHT = (*QUICK, Attempt(6))
THOROUGH = (*UPRIGHT, Attempt(12), Attempt(12, roll=35), Attempt(12, roll=-35))


class Query(NamedTuple):
    image: Array  # 8-bit grey
    calibration: Calibration


class Pool(NamedTuple):
    """The matches of a query's keypoints with several places."""

    pairs: pnp.Correspondences
    keypoint: Array  # (M,) of the query
    owner: Array  # (M,) an index into `places`
    places: list[Landmarks]

    def where(self, kept: Array) -> "Pool":
        pairs = pnp.Correspondences(self.pairs.points[kept], self.pairs.rays[kept])
        return Pool(pairs, self.keypoint[kept], self.owner[kept], self.places)

    def counts(self) -> Array:
        """Of matches, for each of `places`."""
        return np.bincount(self.owner, minlength=len(self.places))


def search(
    query: Query, places: Sequence[Landmarks], attempts: Sequence[Attempt] = THOROUGH
) -> list[Solution]:
    """Each pose that verifies, the best first. `places` come in the order in which to try them."""
    if not places:
        return []
    corners, best = Corners(query.image), list[Solution]()
    for attempt in attempts:
        described = corners.describe(attempt.first_level, attempt.roll)
        found = _solve(query, _pool(query, described, places[: attempt.places]), attempt.matches)
        if found and (not best or found[0].strength > best[0].strength):
            best = found
        if best and best[0].is_strong and best[0].share >= attempt.share:
            break
    return best


def follow(
    query: Query, last: Solution, last_image: Array, places: Sequence[Landmarks]
) -> Solution | None:
    """Follow the last frame's points by optical flow, which needs no keypoints."""
    if last_image.shape != query.image.shape:
        return None
    chosen = grid.spread(last.pixels, last.calibration.size, FOLLOWED_POINTS)
    start = (last.pixels[chosen] / 2).astype(np.float32)
    before, after = cv2.pyrDown(last_image), cv2.pyrDown(query.image)
    end, converged, _ = cv2.calcOpticalFlowPyrLK(
        before, after, start, start.copy(), None, None, FLOW_WINDOW, FLOW_LEVELS, FLOW_ITERATIONS
    )
    rays = query.calibration.rays(2 * end)
    kept = (converged.ravel() > 0) & query.calibration.sees(rays)
    pairs = pnp.Correspondences(last.points[chosen[kept]], rays[kept])
    first = pnp.ransac(pairs, query.calibration.pixels_per_radian, FEW_ITERATIONS)
    if not first or first.inliers.sum() < MIN_MATCHES:
        return None
    same_frame = [place for place in places if place.place.shares_frame_with(last.place)]
    return _verify(query, first.pose, same_frame)


def _pool(query: Query, described: Keypoints, places: Sequence[Landmarks]) -> Pool:
    rays = query.calibration.rays(described.pixels)
    matches = [keypoints.match(place.descriptors, described.descriptors) for place in places]
    points = [place.points[found.first] for place, found in zip(places, matches, strict=True)]
    keypoint = np.concatenate([found.second for found in matches])
    owner = np.repeat(np.arange(len(places)), [len(found.first) for found in matches])
    pairs = pnp.Correspondences(np.concatenate(points), rays[keypoint])
    return Pool(pairs, keypoint, owner, list(places)).where(query.calibration.sees(pairs.rays))


def _solve(query: Query, pool: Pool, matches: int) -> list[Solution]:
    found = (_verify(query, pose, places) for pose, places in _first_poses(query, pool, matches))
    return sorted(filter(None, found), key=lambda solution: solution.strength, reverse=True)


def _first_poses(query: Query, pool: Pool, matches: int) -> Iterator[tuple[Pose, list[Landmarks]]]:
    """The pose that most matches support, then its rivals. Each has its supporting places."""
    focal = query.calibration.pixels_per_radian
    best = pnp.ransac(pool.pairs, focal, POOLED_ITERATIONS)
    if not best:
        return
    inliers = pool.where(best.inliers)
    if len(np.unique(inliers.keypoint)) < matches:
        return
    counts = inliers.counts()
    leader = pool.places[counts.argmax()].place
    supporters = [pool.places[index] for index in np.flatnonzero(counts >= MIN_PLACE_MATCHES)]
    yield best.pose, [place for place in supporters if place.place.shares_frame_with(leader)]

    unexplained = pool.where(best.errors > EXPLAINED_PIXELS)
    needed = max(RIVAL_SHARE * counts.max(), MIN_MATCHES)
    for index in np.flatnonzero(unexplained.counts() >= needed):
        own = unexplained.where(unexplained.owner == index)
        rival = pnp.ransac(own.pairs, focal, FEW_ITERATIONS)
        if rival and rival.inliers.sum() >= needed:
            yield rival.pose, [pool.places[index]]


def _verify(query: Query, pose: Pose, places: Sequence[Landmarks]) -> Solution | None:
    by_overlap = sorted(places, key=lambda place: -place.overlap(pose, query.calibration))
    best = by_overlap[:MAX_ALIGNED_PLACES]
    solution = _aligned(query, pose, best)
    if solution and not _has_settled(query, pose, solution):
        solution = _aligned(query, solution.pose, best, WIDE_STRIDE)
        solution = solution and _aligned(query, solution.pose, best)
    if not (solution and solution.is_verified):
        return None
    nearest = min(places, key=lambda place: place.stored.pose.travel(solution.pose))
    return replace(solution, place=nearest.place)


def _has_settled(query: Query, start: Pose, solution: Solution) -> bool:
    """If the pose has changed much, or many patches are missing, they may be out of reach."""
    _, radians = start.separation(solution.pose)
    has_stayed = radians * query.calibration.pixels_per_radian < MAX_SHIFT
    return solution.is_strong and solution.share >= (STAYED_SHARE if has_stayed else MOVED_SHARE)


def _aligned(
    query: Query, pose: Pose, places: Sequence[Landmarks], stride: int = 1
) -> Solution | None:
    """Refine `pose` on the patches of the first of `places`, and of more if those are few."""
    view = View(query.image, query.calibration, pose)
    points, depth_errors, found_at, sought = [], [], [], 0
    for place in places:
        aligned = align(place.patches, view, stride)
        points.append(place.points[aligned.indices])
        depth_errors.append(place.depth_errors[aligned.indices])
        found_at.append(aligned.pixels)
        sought += aligned.sought
        if sum(map(len, points)) >= ENOUGH_PATCHES:
            break
    if sum(map(len, points)) < pnp.MIN_POINTS:
        return None
    pixels = np.concatenate(found_at)
    pairs = pnp.Correspondences(np.concatenate(points), query.calibration.rays(pixels))
    focal = query.calibration.pixels_per_radian
    fit = pnp.refine(pose, pairs, np.concatenate(depth_errors), focal)
    found = pairs.points[fit.inliers], pixels[fit.inliers]
    return Solution(places[0].place, fit, *found, sought, query.calibration)
