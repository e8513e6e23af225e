"""Corners with RootSIFT descriptors, and matches between them.

SIFT's own detector takes most of its time for positions that are exact to a fraction of a pixel.
Here patch alignment provides those afterwards, so plain corners on a small pyramid will do.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, unit
from vpr_ros.verification import grid

CORNERS_BY_LEVEL = (400, 200, 100)
LEVEL_SHRINK = 1.6  # from each level of the pyramid to the next. Descriptors bridge half of that
SURPLUS = 3  # times as many are detected, so that there is a choice of where to keep them
MIN_SIDE = 32  # pixels of a level. In a smaller one, no descriptor fits
MIN_QUALITY = 0.002  # of the strongest corner's. It is low, as a window outshines a whole room
MIN_DISTANCE, BLOCK_SIZE = 6, 5  # pixels between corners, and of the window that finds them

# Descriptors are computed at half a level's size, where they cover 12 by 12 pixels.
DESCRIPTOR_SHRINK, KEYPOINT_SIZE, BLUR = 2, 2.0, 0.8
DIMENSIONS = 128

# Stored descriptors have two bits for each value: about the quartiles of RootSIFT's values.
CODE_EDGES = np.array([0.035, 0.075, 0.125])
CODE_VALUES = np.array([0.015, 0.055, 0.1, 0.16], np.float32)
CODE_SHIFTS = np.array([0, 2, 4, 6], np.uint8)
VALUES_OF_BYTE = CODE_VALUES[np.arange(256)[:, None] >> CODE_SHIFTS & 3]

MAX_DISTANCE_RATIO = 0.9  # Lowe's test. It is lenient, as geometry sorts the matches afterwards


class Keypoints(NamedTuple):
    pixels: Array  # (N, 2)
    descriptors: Array  # (N, 128) unit vectors

    def where(self, kept: Array) -> "Keypoints":
        return Keypoints(self.pixels[kept], self.descriptors[kept])


class Matches(NamedTuple):
    first: Array  # (M,) indices
    second: Array  # (M,)


class Corners:
    """Each level of the pyramid is searched and described when it is first asked for."""

    def __init__(self, grey: Array) -> None:
        self.size, self.pyramid = images.size(grey), [grey]
        while len(self.pyramid) < len(CORNERS_BY_LEVEL):
            self.pyramid.append(_shrunk(self.pyramid[-1], LEVEL_SHRINK))
        self.corners: dict[int, Array] = {}
        self.described: dict[tuple[int, float], Keypoints] = {}

    def describe(self, first_level: int = 0, roll: float = 0.0) -> Keypoints:
        """Descriptors are upright, or all turned by `roll` degrees. They tolerate about 20."""
        levels = range(first_level, len(self.pyramid))
        for level in levels:
            if (level, roll) not in self.described:
                self.described[level, roll] = self._describe(level, roll)
        pixels, descriptors = zip(*(self.described[level, roll] for level in levels), strict=True)
        return Keypoints(np.concatenate(pixels), np.concatenate(descriptors))

    def _describe(self, level: int, roll: float) -> Keypoints:
        image = self.pyramid[level]
        if level not in self.corners:
            self.corners[level] = _detect(image, CORNERS_BY_LEVEL[level])
        corners, size = self.corners[level], images.size(image)
        if not len(corners):
            return Keypoints(corners, np.zeros((0, DIMENSIONS), np.float32))
        small = _shrunk(image, DESCRIPTOR_SHRINK)
        in_small = _rescaled(corners, size, images.size(small)).tolist()
        keypoints = [cv2.KeyPoint(x, y, KEYPOINT_SIZE, roll % 360) for x, y in in_small]
        _, histograms = cv2.SIFT.create(nOctaveLayers=1, sigma=BLUR).compute(small, keypoints)
        return Keypoints(_rescaled(corners, size, self.size), unit(np.sqrt(histograms)))


def match(first: Array, second: Array, ratio: float = MAX_DISTANCE_RATIO) -> Matches:
    """Nearest neighbours with no close runner-up. Each of `second` keeps only its best."""
    if not (len(first) and len(second)):
        return Matches(np.zeros(0, int), np.zeros(0, int))
    similarity = first @ second.T
    rows, nearest = np.arange(len(first)), similarity.argmax(axis=1)
    best = similarity[rows, nearest]
    similarity[rows, nearest] = -1
    runner_up = similarity.max(axis=1)
    kept = rows[1 - best < ratio**2 * (1 - runner_up)]  # squared distances, halved
    best_first = kept[np.argsort(-best[kept], kind="stable")]
    second_indices, winners = np.unique(nearest[best_first], return_index=True)
    return Matches(best_first[winners], second_indices)


def pack(descriptors: Array) -> Array:
    """From (N, 128) to bytes (N, 32)."""
    codes = CODE_EDGES.searchsorted(descriptors).reshape(-1, DIMENSIONS // 4, 4)
    return np.asarray((codes << CODE_SHIFTS).sum(axis=2), np.uint8)


def unpack(codes: Array) -> Array:
    return unit(VALUES_OF_BYTE.take(codes, axis=0).reshape(-1, DIMENSIONS))


def _detect(grey: Array, count: int) -> Array:
    """(N, 2) pixels."""
    if min(grey.shape) < MIN_SIDE:
        return np.zeros((0, 2))
    found = cv2.goodFeaturesToTrack(
        grey, SURPLUS * count, MIN_QUALITY, MIN_DISTANCE, blockSize=BLOCK_SIZE
    )
    corners = np.zeros((0, 2)) if found is None else found.reshape(-1, 2)
    return corners[grid.spread(corners, images.size(grey), count)]


def _shrunk(grey: Array, factor: float) -> Array:
    """By at most two, where interpolation averages enough and is faster than area averaging."""
    width, height = images.size(grey)
    return cv2.resize(grey, (math.ceil(width / factor), math.ceil(height / factor)))


def _rescaled(pixels: Array, size: images.Size, new_size: images.Size) -> Array:
    """An image's edge, which stays in place, is half a pixel outside its first pixel's middle."""
    return np.asarray((pixels + 0.5) * np.divide(new_size, size) - 0.5)
