"""From 16-bit or floating-point pixels to 8 bits, by the image's content.

A sensor may fill only the low 10, 12 or 14 bits, and a thermal one only a narrow band of them. The
scale changes smoothly with the content, so it does not flicker, and needs no memory of past frames.
"""

import math

import numpy as np

from vpr_ros.common.arrays import Array

SAMPLED_SIDE = 200  # most pixels along each axis that are looked at
BULK = (0.1, 0.9)  # the quantiles between which most pixels lie. A small hot thing is outside
BRIGHTEST = 0.999  # the quantile above which pixels may be clipped
MARGIN = 0.75  # of the bulk's width, that is kept on either side of it
# Of the bulk's top: a narrow band loses the offset below it, and a wide one keeps its black.
NARROW_BAND, WIDE_BAND = 0.1, 0.25
LEVELS = 256
MAX_OVEREXPOSURE = 2  # of floats whose white is 1
# An image that reaches this share of a sensor's range is well exposed, and keeps that range.
WELL_EXPOSED = 0.6
SENSOR_STEP = 4  # from the range of one sensor to that of the next: two bits


def to_8_bits(pixels: Array) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind == "f":
        pixels = _as_16_bits(pixels)
    stride = 1 + max(pixels.shape) // SAMPLED_SIDE
    low, high, brightest = np.quantile(pixels[::stride, ::stride], [*BULK, BRIGHTEST])
    margin = MARGIN * (high - low)
    narrowness = np.interp((high - low) / max(high, 1), [NARROW_BAND, WIDE_BAND], [1, 0])
    black = narrowness * max(low - margin, 0)
    width = _range_for(min(brightest, high + margin) - black)
    scaled = (pixels.astype(np.float32) - np.float32(black)) * np.float32(LEVELS / width)
    return scaled.clip(0, LEVELS - 1).astype(np.uint8)


def _as_16_bits(floats: Array) -> Array:
    """Programs save floats from 0 to 1, from 0 to 255, or as measured. NaN is black."""
    finite = np.nan_to_num(floats.astype(np.float32), posinf=0, neginf=0)
    darkest, brightest = np.quantile(finite, [1 - BRIGHTEST, BRIGHTEST])
    white = 1.0
    if brightest > MAX_OVEREXPOSURE:  # the range of the smallest sensor that reaches it
        white = LEVELS * SENSOR_STEP ** max(math.ceil(math.log(brightest / LEVELS, SENSOR_STEP)), 0)
    return np.asarray((finite - min(darkest, 0)) * np.float32((LEVELS**2 - 1) / white))


def _range_for(used: float) -> float:
    """A sensor's whole range if `used` is well exposed in it, and else between two such ranges."""
    if used <= LEVELS:
        return LEVELS
    smaller = LEVELS * SENSOR_STEP ** math.floor(math.log(used / LEVELS, SENSOR_STEP))
    larger = SENSOR_STEP * smaller
    return float(np.interp(used, [smaller, WELL_EXPOSED * larger], [smaller, larger]))
