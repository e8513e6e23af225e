"""Whether two images show the same scene, by keypoints alone. It needs no calibration."""

from typing import NamedTuple

import cv2
import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.images import Size
from vpr_ros.verification import grid, keypoints

DISTANCE_RATIO = 0.8  # Lowe's test is strict here, as an epipolar line lets much through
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

    def reaches(self, other: "Overlap") -> bool:
        return self.inliers >= other.inliers and self.cells >= other.cells


# Corridors that look alike have up to 40 inliers, and consecutive places about 70.
SAME_SCENE = Overlap(inliers=55, cells=18)


def overlap(first: Features, second: Features) -> Overlap:
    matches = keypoints.match(
        first.keypoints.descriptors, second.keypoints.descriptors, DISTANCE_RATIO
    )
    if len(matches.first) < MIN_MATCHES:
        return Overlap()
    ours, theirs = first.keypoints.pixels[matches.first], second.keypoints.pixels[matches.second]
    matrix, fits = cv2.findFundamentalMat(
        ours, theirs, cv2.FM_RANSAC, EPIPOLAR_PIXELS, CONFIDENCE, ITERATIONS
    )
    if matrix is None:
        return Overlap()
    kept = fits.ravel() > 0
    cells = (grid.cells(ours[kept], first.size), grid.cells(theirs[kept], second.size))
    return Overlap(int(kept.sum()), min(len(np.unique(each)) for each in cells))
