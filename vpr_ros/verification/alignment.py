"""Find the points of one view in another, to a fraction of a pixel, near where its pose puts them.

Each point's patch is warped to how the other camera would see it. All patches are stacked into one
tall image, so that one call of OpenCV's Lucas-Kanade tracker aligns them.
"""

from typing import NamedTuple

import cv2
import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import View

PATCH, WINDOW = 20, 11  # pixels along the side of a patch, and of its part that is compared
MAX_SHIFT = (PATCH - WINDOW) / 2
MARGIN = 6  # pixels from the image's edge, so that the window lies inside
MIN_AREA_RATIO, MAX_AREA_RATIO = 0.15, 6.0  # beyond these, the two patches differ in their detail

# Patches are brought to one brightness and contrast, as the exposure may differ.
MEAN, CONTRAST = 128, 40  # grey levels
NOISE = 1.0  # grey levels. It keeps a flat patch flat
MAX_DIFFERENCE = 12  # the mean, in grey levels, between two aligned windows of the same point
# The mean squared gradient in the weakest direction, over 1024. A patch with less is an edge, and
# fits anywhere along it.
MIN_CORNERNESS = 0.015
ITERATIONS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)

MIDDLE = (PATCH - 1) / 2
_ROWS, _COLUMNS = np.indices((PATCH, PATCH)).reshape(2, -1) - MIDDLE
GRID = np.array([_COLUMNS, _ROWS, np.ones(PATCH**2)], np.float32)  # (3, PATCH²) x, y and 1
STEPS = np.array([[0, 0], [1, 0], [0, 1]])  # to a pixel itself, and to its neighbours


class Patches(NamedTuple):
    """Small parts of the scene, each taken to face the camera that saw it."""

    image: Array
    pixels: Array  # (N, 2)
    points: Array  # (N, 3, 3) in the world: for each of STEPS, a point

    @staticmethod
    def of(view: View, pixels: Array, distances: Array) -> "Patches":
        rays = view.calibration.rays((pixels[:, None] + STEPS).reshape(-1, 2))
        points = view.pose.apply(rays * distances.repeat(len(STEPS))[:, None])
        return Patches(view.image, pixels, points.reshape(-1, len(STEPS), 3))


class Aligned(NamedTuple):
    indices: Array  # (M,) of the patches that were found
    pixels: Array  # (M, 2) where
    sought: int  # how many should have been in the image


def align(patches: Patches, target: View, stride: int = 1) -> Aligned:
    """A `stride` above one samples every so many pixels: it reaches further, and is less exact."""
    indices, predicted, warps = _predict(patches, target)
    if not len(indices):
        return Aligned(indices, predicted, 0)
    warped = _stack(patches.image, patches.pixels[indices], stride * np.linalg.inv(warps))
    seen = _stack(target.image, predicted, np.broadcast_to(stride * np.eye(2), warps.shape))

    middles = np.full((len(indices), 2), MIDDLE, np.float32)
    middles[:, 1] += PATCH * np.arange(len(indices))
    moved, converged, difference = cv2.calcOpticalFlowPyrLK(
        warped,
        seen,
        middles,
        middles.copy(),
        None,
        None,
        (WINDOW, WINDOW),
        0,
        ITERATIONS,
        minEigThreshold=MIN_CORNERNESS,
    )
    shifts = moved - middles
    found = (converged.ravel() > 0) & (difference.ravel() < MAX_DIFFERENCE)
    found &= np.abs(shifts).max(axis=1) < MAX_SHIFT
    return Aligned(indices[found], (predicted + stride * shifts)[found], sought=len(indices))


def _predict(patches: Patches, target: View) -> tuple[Array, Array, Array]:
    """The patches (M,) in `target`, their pixels (M, 2), and their affine warps (M, 2, 2)."""
    points = target.pose.to_local(patches.points)
    (indices,) = np.nonzero(target.calibration.sees(points[:, 0]))
    pixels = target.calibration.pixels(points[indices].reshape(-1, 3)).reshape(-1, len(STEPS), 2)
    middles = pixels[:, 0]
    warps = (pixels[:, 1:] - middles[:, None]).transpose(0, 2, 1)
    area_ratio = np.linalg.det(warps)
    kept = (area_ratio > MIN_AREA_RATIO) & (area_ratio < MAX_AREA_RATIO)
    kept &= target.calibration.contains(middles, MARGIN)
    return indices[kept], middles[kept], warps[kept]


def _stack(image: Array, middles: Array, warps: Array) -> Array:
    """The patches around `middles`, one below the other: (M * PATCH, PATCH)."""
    affine = np.dstack([warps, middles]).astype(np.float32)
    x, y = affine[:, 0] @ GRID, affine[:, 1] @ GRID
    samples = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    patches = samples.astype(np.float32)
    patches -= patches.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.einsum("ij,ij->i", patches, patches) / PATCH**2)
    patches *= (CONTRAST / (deviation + NOISE))[:, None]
    patches += MEAN
    return patches.clip(0, 255, out=patches).astype(np.uint8).reshape(-1, PATCH)
