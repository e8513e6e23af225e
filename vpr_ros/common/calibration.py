"""A camera's intrinsics: from pixels to rays and back.

Rays and points are in optical axes: x right, y down and z ahead.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from vpr_ros.common.arrays import Array, unit
from vpr_ros.common.images import Size

# Rays further from the axis are not used. PnP works on the plane z = 1, where they run off.
MAX_ANGLE = math.radians(75)
ANGLE_STEPS = 150  # at which the lens model is tested, up to that angle
MAX_STRETCH = 0.01  # between the shapes of two images that show the same field of view
# OpenCV's default of five iterations leaves errors of pixels in the corners of a wide lens.
UNDISTORTION = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)
NO_MOTION = np.zeros(3)
IDENTITY = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Calibration:
    size: Size
    focal: tuple[float, float]  # pixels, along x and y
    centre: tuple[float, float]  # the principal point; the first pixel's middle is 0, 0
    distortion: tuple[float, ...] = ()  # in OpenCV's order
    fisheye: bool = False  # the equidistant model; else the radial and tangential one
    # The pose of the image's optical axes in the camera's frame, as x, y, z, qx, qy, qz, qw.
    # Rectification turns them, and the second camera of a stereo pair lies beside the frame.
    offset: tuple[float, ...] = IDENTITY

    @property
    def pixels_per_radian(self) -> float:
        """In the middle of the image."""
        return math.sqrt(self.focal[0] * self.focal[1])

    def has_shape_of(self, size: Size) -> bool:
        """Whether an image of that size can be a scaled copy of a calibrated one."""
        stretch = size[0] * self.size[1] / (size[1] * self.size[0])
        rounding = 1 / min(size)
        return abs(stretch - 1) <= MAX_STRETCH + rounding

    def resized(self, size: Size) -> Calibration:
        if size == self.size:
            return self
        scale = np.divide(size, self.size)
        fx, fy = (scale * self.focal).tolist()
        cx, cy = (scale * np.add(self.centre, 0.5) - 0.5).tolist()
        return replace(self, size=size, focal=(fx, fy), centre=(cx, cy))

    def rays(self, pixels: Array) -> Array:
        """From pixels (N, 2) to unit vectors (N, 3). See `sees` for which of them hold."""
        if not len(pixels):
            return np.zeros((0, 3))
        plane: Array = ((pixels - self.centre) / self.focal).reshape(-1, 1, 2)
        if self.fisheye:
            plane = cv2.fisheye.undistortPoints(plane, np.eye(3), np.array(self.distortion))
        elif any(self.distortion):
            lens = self._matrix, np.array(self.distortion)
            pixels = pixels.astype(float).reshape(-1, 1, 2)
            plane = cv2.undistortPointsIter(pixels, *lens, np.eye(3), np.eye(3), UNDISTORTION)
        return unit(np.column_stack([plane.reshape(-1, 2), np.ones(len(plane))]))

    def pixels(self, points: Array) -> Array:
        """From points (N, 3) that the camera `sees` to pixels (N, 2)."""
        if not (len(points) and (self.fisheye or any(self.distortion))):
            return np.asarray(points[:, :2] / points[:, 2:] * self.focal + self.centre)
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        lens = self._matrix, np.array(self.distortion)
        return project(points.reshape(-1, 1, 3), NO_MOTION, NO_MOTION, *lens)[0].reshape(-1, 2)

    def sees(self, points: Array) -> Array:
        """Which points (N, 3) lie in the cone in which the lens model holds."""
        return np.asarray(points[:, 2] > self._min_cosine * np.linalg.norm(points, axis=1))

    def contains(self, pixels: Array, margin: float = 0.0) -> Array:
        """Which pixels (N, 2) are at least `margin` inside the image."""
        last = np.subtract(self.size, 1)
        return np.asarray(((pixels >= margin) & (pixels <= last - margin)).all(axis=1))

    @cached_property
    def _matrix(self) -> Array:
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)

    @cached_property
    def _min_cosine(self) -> float:
        """Beyond the calibrated field, a distortion polynomial may fold back into the image."""
        angles = np.linspace(0, MAX_ANGLE, ANGLE_STEPS)
        rays = np.column_stack([np.sin(angles), np.zeros(ANGLE_STEPS), np.cos(angles)])
        (folds,) = np.nonzero(np.diff(self.pixels(rays)[:, 0]) <= 0)
        return math.cos(angles[folds[0]] if len(folds) else MAX_ANGLE)
