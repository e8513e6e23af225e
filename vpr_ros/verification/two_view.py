"""Whether two images show the same scene, by keypoints alone. It needs no calibration."""

from typing import NamedTuple

import cv2
import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.images import Size
from vpr_ros.verification import grid, keypoints

EPIPOLAR_PIXELS = 2.0
CONFIDENCE, ITERATIONS = 0.99, 300  # of RANSAC. They find a geometry that half of the matches fit
MIN_MATCHES = 15  # any seven fit a fundamental matrix


class Features(NamedTuple):
    keypoints: keypoints.Keypoints
    size: Size

    @staticmethod
    def of(grey: Array) -> "Features":
        corners = keypoints.Corners(grey)
        return Features(corners.describe(), corners.size)


class Overlap(NamedTuple):
    inliers: int = 0  # matches that fit one epipolar geometry
    cells: int = 0  # of the grid, that have some of them in both images


def overlap(first: Features, second: Features) -> Overlap:
    matches = keypoints.match(first.keypoints.descriptors, second.keypoints.descriptors)
    if len(matches.first) < MIN_MATCHES:
        return Overlap()
    ours, theirs = first.keypoints.pixels[matches.first], second.keypoints.pixels[matches.second]
    matrix, fits = cv2.findFundamentalMat(
        ours, theirs, cv2.USAC_DEFAULT, EPIPOLAR_PIXELS, CONFIDENCE, ITERATIONS
    )
    if matrix is None:
        return Overlap()
    kept = fits.ravel() > 0
    cells = (grid.cells(ours[kept], first.size), grid.cells(theirs[kept], second.size))
    return Overlap(int(kept.sum()), min(len(np.unique(each)) for each in cells))
