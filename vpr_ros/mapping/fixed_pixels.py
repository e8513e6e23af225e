"""Learn from a map's images which pixels never change.

A plain floor changes little too. What marks a part of the robot is that its edges stay in place.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from vpr_ros.common import images, masking
from vpr_ros.common.arrays import Array, evenly

LOOKED_AT, SAMPLES = 120, 40  # places; and of those, the most that are compared
MAX_CORRELATION = 0.995  # with the sample before. More is a robot that stands
MIN_SAMPLES = 12  # among fewer, the scene itself may hardly have changed

# A pixel's change is given as a share of that of a lively pixel: one at this quantile.
LIVELY_QUANTILE = 0.8
MIN_LIVELY_CHANGE = 0.1  # of the mean brightness. With less, the robot has not gone anywhere
CONSTANT, CALM = 0.05, 0.25  # as a black rim; as a body, whose light changes
CHANGE_QUANTILE = 0.75  # of a pixel's deviations from its median

DETAIL_BLUR = 2.0  # pixels. Detail is what this blur takes away
DETAIL_NOISE = 0.01  # of the mean brightness
FIXED_DETAIL = 2.0  # times its own deviation, from which a pixel's median detail is a fixed edge
MIN_EDGE_SHARE = 0.05  # of a calm region, that are fixed edges if it is a part of the robot

MIN_SHARE, MAX_SHARE = 0.03, 0.7  # of all pixels. Less does no harm, and more leaves too little


def learn_mask(places: Sequence[int], load: Callable[[int], Array]) -> Array | None:
    """(H, W) bool, or None if there is nothing to leave out. `load` gives a place's image."""
    samples = _samples(places, load)
    if len(samples) < MIN_SAMPLES:
        return None
    # The robot's body gets brighter and darker with the scene.
    stack = np.array(samples, np.float32)
    stack /= stack.mean(axis=(1, 2), keepdims=True) + 1
    change = _quantile(np.abs(stack - _quantile(stack, 0.5)), CHANGE_QUANTILE)
    lively = np.quantile(change, LIVELY_QUANTILE)
    if lively < MIN_LIVELY_CHANGE:
        return None
    edges = _fixed_edges(stack)
    masked = edges | (change < CONSTANT * lively) | _with_edges(change < CALM * lively, edges)
    return masked if MIN_SHARE < masked.mean() < MAX_SHARE else None


def _samples(places: Sequence[int], load: Callable[[int], Array]) -> list[Array]:
    """Grey images of one size, each unlike the one before."""
    samples: list[Array] = []
    last = None
    for index in evenly(len(places), LOOKED_AT):
        image = images.fit_within(load(places[index]), masking.SIDE)
        picture = images.thumbnail(image)
        if last is None or picture @ last < MAX_CORRELATION:
            size = images.size(samples[0] if samples else image)
            samples.append(images.resize(images.grey(image), size))
            last = picture
    return [samples[index] for index in evenly(len(samples), SAMPLES)]


def _fixed_edges(stack: Array) -> Array:
    detail = stack - np.array([cv2.GaussianBlur(image, (0, 0), DETAIL_BLUR) for image in stack])
    usual = _quantile(detail, 0.5)
    deviation = _quantile(np.abs(detail - usual), 0.5) + DETAIL_NOISE
    return np.asarray(np.abs(usual) > FIXED_DETAIL * deviation)


def _with_edges(calm: Array, edges: Array) -> Array:
    """Those connected regions of `calm` that have fixed edges."""
    labels: Array = cv2.connectedComponents(calm.astype(np.uint8), connectivity=4)[1]
    shares = np.bincount(labels.ravel(), edges.ravel()) / np.bincount(labels.ravel()).clip(1)
    return np.asarray(calm & (shares > MIN_EDGE_SHARE)[labels])


def _quantile(stack: Array, quantile: float) -> Array:
    """Along the first axis. For a few dozen images, sorting is faster than `np.quantile`."""
    return np.sort(stack, axis=0)[round(quantile * (len(stack) - 1))]
