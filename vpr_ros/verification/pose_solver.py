"""The pose of a camera from its image and the points of some candidate places.

A first pose comes from matched descriptors, or from the last frame's points. Then the patches of
the nearest places are aligned under that pose, which both verifies and refines it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import View
from vpr_ros.common.geometry import Pose
from vpr_ros.verification import grid, pnp
from vpr_ros.verification.alignment import MAX_SHIFT, align
from vpr_ros.verification.keypoints import Corners, Keypoints
from vpr_ros.verification.landmarks import Landmarks
from vpr_ros.verification.pool import Query, pooled_matches
from vpr_ros.verification.solution import Solution

POOLED_ITERATIONS = 500  # of RANSAC. They find a pose that a fifth of the matches support
FEW_ITERATIONS = 100  # enough for a pose that two fifths support
MIN_MATCHES = 10  # keypoints that agree on a first pose. Chance reaches 6 to 9

MAX_RIVALS = 2
RIVAL_KEYPOINTS, RIVAL_ITERATIONS = 40, 200  # of those that fit the best pose, and of RANSAC
RIVAL_SHARE, MIN_RIVAL_MATCHES = 0.4, 8  # of those keypoints fit a rival too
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


class Found(NamedTuple):
    solution: Solution
    keypoints: Keypoints  # of the query, whose matches gave the first pose


def search(
    query: Query, places: Sequence[Landmarks], attempts: Sequence[Attempt] = THOROUGH
) -> list[Solution]:
    """The best pose that verifies, then its rivals. `places` come with the likeliest first."""
    if not places:
        return []
    corners, best = Corners(query.image), None
    for attempt in attempts:
        described = corners.describe(attempt.first_level, attempt.roll)
        found = _solve(query, described, places[: attempt.places], attempt.matches)
        if found and (not best or found.solution.strength > best.solution.strength):
            best = found
        if best and best.solution.is_strong and best.solution.share >= attempt.share:
            break
    return [best.solution, *_rivals(query, best, places)] if best else []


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


def _solve(
    query: Query, described: Keypoints, places: Sequence[Landmarks], matches: int
) -> Found | None:
    pool = pooled_matches(query, described, places)
    first = pnp.ransac(pool.pairs, query.calibration.pixels_per_radian, POOLED_ITERATIONS)
    if not first:
        return None
    inliers = pool.where(first.inliers)
    chosen = np.unique(inliers.keypoint)
    if len(chosen) < matches or not (solution := _verify(query, first.pose, inliers.supporters())):
        return None
    return Found(solution, described.where(chosen))


def _rivals(query: Query, found: Found, places: Sequence[Landmarks]) -> list[Solution]:
    """Other poses that the same keypoints fit. Those are the good ones, so RANSAC does not miss."""
    focal, size = query.calibration.pixels_per_radian, query.calibration.size
    chosen = grid.spread(found.keypoints.pixels, size, RIVAL_KEYPOINTS)
    pool = pooled_matches(query, found.keypoints.where(chosen), places)
    needed = max(RIVAL_SHARE * len(chosen), MIN_RIVAL_MATCHES)
    pose, rivals = found.solution.pose, []
    for _ in range(MAX_RIVALS):
        pool = pool.where(pnp.pixel_errors(pose, pool.pairs, focal) > EXPLAINED_PIXELS)
        if not (rival := pnp.ransac(pool.pairs, focal, RIVAL_ITERATIONS)):
            break
        inliers, pose = pool.where(rival.inliers), rival.pose
        if len(np.unique(inliers.keypoint)) < needed:
            break
        supporters = inliers.supporters()
        unverified = Solution.unverified(
            supporters[0].place, pose, inliers.pairs, query.calibration
        )
        rivals.append(_verify(query, pose, supporters) or unverified)
    return rivals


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
