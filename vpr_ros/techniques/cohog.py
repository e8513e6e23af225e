"""CoHOG (Zaffar et al., 2020): each informative region of the query finds its best match."""

import cv2
import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, unit
from vpr_ros.settings import Settings
from vpr_ros.techniques.base import Description, Technique

SIDE, CELL, BINS = 512, 16, 8
CELLS = SIDE // CELL
REGIONS, WIDTH = (CELLS - 1) ** 2, 4 * BINS
MIN_ENTROPY = 0.4 * 8  # bits
RADIUS = 5


def regions(grey: Array) -> Array:
    """(REGIONS, WIDTH): the histograms of each 2x2 cells, of unit length."""
    intensity = np.sqrt(grey.astype(np.float32) / max(grey.max(), 1))
    dx, dy = (cv2.Sobel(intensity, -1, x, 1 - x, ksize=5) for x in (1, 0))
    magnitude = np.abs(dx + dy).ravel()
    angle = cv2.phase(dx, dy, angleInDegrees=True).ravel() * (BINS / 360)
    lower = angle.astype(np.int32)
    upper_share = magnitude * (angle - lower)
    cell = np.add.outer(np.arange(SIDE) // CELL * CELLS, np.arange(SIDE) // CELL).ravel()
    slot, size = cell * BINS + lower % BINS, CELLS**2 * BINS
    own, above = (np.bincount(slot, w, size) for w in (magnitude - upper_share, upper_share))
    shape = (CELLS, CELLS, BINS)
    return unit(_two_by_two(own.reshape(shape) + np.roll(above.reshape(shape), 1, axis=2)))


def informative(grey: Array) -> Array:
    """(REGIONS,): whether the local entropy of each region is high enough."""
    small = cv2.resize(grey, (100, 100)).astype(np.int32)
    y, x = np.ogrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]
    disk = x**2 + y**2 <= RADIUS**2
    padded = np.pad(small, RADIUS, constant_values=256)  # a level of its own, left out below
    levels = np.lib.stride_tricks.sliding_window_view(padded, disk.shape)[:, :, disk]
    levels = np.sort(levels.reshape(small.size, -1))
    # The k-th pixel of a level adds k log k - (k - 1) log (k - 1) to the sum of n log n.
    order = np.arange(levels.shape[1])
    run_start = np.maximum.accumulate(order * (np.diff(levels, prepend=-1) != 0), axis=1)
    counts = np.arange(levels.shape[1] + 1)
    steps, inside = np.diff(counts * np.log2(counts.clip(1))), levels < 256
    total = inside.sum(1)
    entropy = np.log2(total) - (steps[order - run_start] * inside).sum(1) / total
    full = cv2.resize(entropy.reshape(small.shape).astype(np.float32), (SIDE, SIDE))
    cells = cv2.resize(full, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    return _two_by_two(cells[..., None]).mean(1) >= MIN_ENTROPY


def _two_by_two(cells: Array) -> Array:
    corners = [cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]]
    return np.concatenate(corners, axis=2).reshape(REGIONS, -1)


class Cohog(Technique[Settings]):
    is_baseline = True
    similarity = "regions"
    samples = 0
    size = (SIDE, SIDE)

    def extract(self, image: Array) -> Array:
        grey = cv2.resize(images.grey(image), self.size)
        return regions(grey) * np.where(informative(grey), 1, -1)[:, None]

    def describe(self, features: Array) -> Description:
        return Description(features)
