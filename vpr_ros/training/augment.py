"""Other days for one picture: night, weather, and a robot that passes a little to the side."""

import cv2
import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array


def another_view(image: Array, rng: np.random.Generator) -> Array:
    """A step aside shears the picture about the horizon, and a turn shifts it. There is hardly any
    zoom, because scale is what tells a place from the next."""
    height, width = image.shape[:2]
    shear, turn, tilt, zoom = rng.uniform(-1, 1, 4) * (0.5, 0.2, 0.1, 0.05)
    linear, centre = np.array([[1, shear], [0, 1]]) * (1 + zoom), np.array([width, height]) / 2
    shift = centre - linear @ centre + (turn * width, tilt * height)
    warp = np.column_stack([linear, shift])
    return cv2.warpAffine(image, warp, (width, height), borderMode=cv2.BORDER_REFLECT)


def another_day(image: Array, rng: np.random.Generator) -> Array:
    light: Array = image.astype(np.float32) / 255
    light = (_night if rng.random() < 0.6 else _weather)(light, rng)
    light = light * rng.uniform(0.8, 1.2, 3).astype(np.float32)  # white balance
    if rng.random() < 0.4:
        light = np.repeat(images.grey(light)[..., None], 3, axis=2)
    light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.1, 1.2))
    light = light + rng.uniform(0, 0.03) * rng.standard_normal((*light.shape[:2], 1), np.float32)
    return (255 * light.clip(0, 1)).astype(np.uint8)


def _night(light: Array, rng: np.random.Generator) -> Array:
    """The sky goes dark, lamps light some parts and glare, and the camera turns its gain up."""
    height, width = light.shape[:2]
    bright = ((light.max(2, keepdims=True) - rng.uniform(0.7, 0.95)) * 10).clip(0, 1)
    above = np.linspace(1.5, -0.5, height, dtype=np.float32).clip(0, 1)[:, None, None]
    light = (light * (1 - 0.95 * bright * above)) ** rng.uniform(1, 2)
    light *= np.exp(rng.uniform(0.3, 1.2) * _clouds(light, rng, 5))
    light *= rng.uniform(0.15, 0.5) / (light.mean() + 1e-3)
    lamps = np.zeros_like(light)
    for _ in range(rng.integers(8)):
        centre = int(rng.integers(width)), int(rng.integers(height * 2 // 3 + 1))
        cv2.circle(lamps, centre, int(rng.integers(1, 6)), (1.5, 2, 2), -1)
    return (light + cv2.GaussianBlur(lamps, (0, 0), 2.5)) ** rng.uniform(0.5, 1)


def _weather(light: Array, rng: np.random.Generator) -> Array:
    """Sun and shade, then snow on the ground, then fog."""
    light = light ** rng.uniform(0.6, 1.6) * np.exp(0.3 * np.tanh(3 * _clouds(light, rng, 8)))
    if rng.random() < 0.3:
        below = np.linspace(-1, 1.5, len(light), dtype=np.float32)[:, None, None]
        light += (0.9 - light) * 0.8 * (below + _clouds(light, rng, 12)).clip(0, 1)
    return light + (0.8 - light) * rng.uniform(0, 0.5)


def _clouds(like: Array, rng: np.random.Generator, cells: int) -> Array:
    noise = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(noise, like.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]
