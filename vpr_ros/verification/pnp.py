"""A camera's pose from rays to known points, with its covariance. N is the number of points.

Errors are angles between rays, scaled to pixels, so they mean the same for any lens.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vpr_ros.common.arrays import Array, unit
from vpr_ros.common.geometry import Pose, cross

MIN_POINTS = 6  # three give a pose, and as many again test it
RANSAC_PIXELS, RANSAC_CONFIDENCE = 5.0, 0.99  # corners of the top level are 2.5 pixels apart
INLIER_PIXELS = 2.0  # for aligned patches
# The widths of Cauchy's loss, in pixels, for each linearisation. It starts wide, so that the pose
# does not settle on those points that the first pose happens to fit.
LOSS_WIDTHS = ((8.0, 4.0, 3.0, 2.0), (1.5, 1.0, 1.0, 1.0))
MIN_NOISE = 0.1  # pixels. The step of OpenCV's interpolation is a thirtieth of a pixel
# Errors of nearby points are not independent: a shutter rolls, and a lens model is never exact.
# So more points than this no longer average them out.
INDEPENDENT_POINTS = 30


class Correspondences(NamedTuple):
    points: Array  # (N, 3) in the world
    rays: Array  # (N, 3) unit vectors in the camera's optical axes


class Consensus(NamedTuple):
    pose: Pose
    errors: Array  # (N,) pixels

    @property
    def inliers(self) -> Array:
        return self.errors < RANSAC_PIXELS


class Refined(NamedTuple):
    pose: Pose
    covariance: Array  # (6, 6) of the offsets of `Pose.moved`
    inliers: Array  # (N,) bool
    noise: float  # their root mean square error along each axis, in pixels


def ransac(pairs: Correspondences, focal: float, iterations: int) -> Consensus | None:
    """P3P in OpenCV's USAC. `focal` is in pixels for each radian."""
    if len(pairs.points) < MIN_POINTS:
        return None
    params = cv2.UsacParams()
    params.threshold, params.confidence = RANSAC_PIXELS, RANSAC_CONFIDENCE
    params.maxIterations = iterations
    params.loMethod, params.final_polisher = cv2.LOCAL_OPTIM_NULL, cv2.NONE_POLISHER
    origin = pairs.points[0]  # USAC computes in float32, and a map's coordinates may be large
    points, pixels = pairs.points - origin, focal * pairs.rays[:, :2] / pairs.rays[:, 2:]
    matrix, no_distortion = np.diag([focal, focal, 1.0]), np.zeros(4)
    found, _, turn, shift, inliers = cv2.solvePnPRansac(
        points, pixels, matrix, no_distortion, params=params
    )
    if not found or inliers is None or len(inliers) < MIN_POINTS:
        return None
    kept = inliers.ravel().astype(int)
    turn, shift = cv2.solvePnPRefineLM(
        points[kept], pixels[kept], matrix, no_distortion, turn, shift
    )
    if not np.isfinite(np.append(turn, shift)).all():
        return None
    facing = Pose.of_turn(-turn.ravel())
    pose = Pose(origin - facing.apply(shift.ravel()), facing.wxyz)
    return Consensus(pose, pixel_errors(pose, pairs, focal))


def pixel_errors(pose: Pose, pairs: Correspondences, focal: float) -> Array:
    """(N,) between each ray and its point."""
    return np.asarray(
        focal * np.linalg.norm(unit(pose.to_local(pairs.points)) - pairs.rays, axis=1)
    )


def refine(start: Pose, pairs: Correspondences, depth_errors: Array, focal: float) -> Refined:
    """`depth_errors` (N, 3) is how far each point may be off, for one pixel of noise in the map."""
    axes = _error_axes(start, pairs, depth_errors, focal)
    pose, errors = start, _errors(start, pairs.points, axes)
    for widths in LOSS_WIDTHS:
        pose = pose.moved(_robust_step(_jacobian(pose, pairs.points, axes), errors, widths))
        errors = _errors(pose, pairs.points, axes)
    inliers = np.linalg.norm(errors, axis=1) < INLIER_PIXELS
    kept = Correspondences(pairs.points[inliers], pairs.rays[inliers])
    noise = max(float(np.sqrt(np.mean(errors[inliers] ** 2))) if inliers.any() else 0, MIN_NOISE)
    covariance = _covariance(pose, kept, axes[inliers], errors[inliers], noise)
    return Refined(pose, covariance, inliers, noise)


def _error_axes(pose: Pose, pairs: Correspondences, depth_errors: Array, focal: float) -> Array:
    """(N, 2, 3): two axes across each ray, which turn a direction into independent errors.

    An error of depth moves a point along the first, so that one is shortened.
    """
    distances = np.linalg.norm(pairs.points - pose.position, axis=1, keepdims=True)
    moves = depth_errors @ pose.matrix * (focal / distances)
    second = cross(pairs.rays, moves + np.array([1e-6, 0, 0]))  # any axis, if it does not move
    moved_pixels = np.linalg.norm(second, axis=1, keepdims=True)
    second /= moved_pixels
    first = cross(second, pairs.rays) / np.hypot(1, moved_pixels)
    return focal * np.stack([first, second], axis=1)


def _errors(pose: Pose, points: Array, axes: Array) -> Array:
    """(N, 2) pixels."""
    return np.asarray(np.einsum("nij,nj->ni", axes, unit(pose.to_local(points))))


def _robust_step(jacobian: Array, errors: Array, widths: Sequence[float]) -> Array:
    """Reweighted linear least squares. SciPy's non-linear solver takes four times as long here."""
    rows, step = jacobian.reshape(-1, 6), np.zeros(6)
    for width in widths:
        squared = np.square(errors + jacobian @ step).sum(axis=1)
        weighted = rows.T / (1 + squared.repeat(2) / width**2)
        step = np.linalg.lstsq(weighted @ rows, -weighted @ errors.ravel(), rcond=None)[0]
    return step


def _jacobian(pose: Pose, points: Array, axes: Array) -> Array:
    """(N, 2, 6): of the errors, by the camera's position and rotation."""
    towards = (points - pose.position)[:, None]
    axes = axes @ pose.matrix.T / np.linalg.norm(towards, axis=2, keepdims=True)
    return np.concatenate([-axes, cross(axes, towards)], axis=2)


def _covariance(
    pose: Pose, pairs: Correspondences, axes: Array, errors: Array, noise: float
) -> Array:
    if len(errors) < MIN_POINTS:
        return np.full((6, 6), np.inf)
    by_pose = _jacobian(pose, pairs.points, axes).reshape(-1, 6)
    variance = noise**2 * max(1, len(errors) / INDEPENDENT_POINTS)
    from_noise = variance * np.linalg.pinv(by_pose.T @ by_pose, rcond=1e-14, hermitian=True)

    # With a wrong focal length the points still fit well, from a wrong pose. So the step that the
    # pose would take if the focal length were free counts as an error too.
    by_focal = np.einsum("nij,nj->ni", axes[:, :, :2], pairs.rays[:, :2]).ravel()
    step = np.linalg.lstsq(np.column_stack([by_pose, by_focal]), -errors.ravel(), rcond=None)[0]
    return np.asarray(from_noise + np.outer(step[:6], step[:6]))
