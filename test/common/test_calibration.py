"""Lens models against their formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vpr_ros.common.arrays import unit
from vpr_ros.common.calibration import Calibration

LENSES = {
    "pinhole": ((), False),
    "plumb_bob": ((-0.28, 0.07, 2e-4, -1e-3, 0.0), False),
    "rational": ((0.5, -0.1, 1e-3, 2e-3, 0.01, 0.8, -0.05, 0.02), False),
    "equidistant": ((-0.01, 0.04, -0.04, 0.007), True),
}


def lens(name):
    return Calibration((752, 480), (458.0, 455.0), (367.0, 248.0), *LENSES[name])


def plain_pixel(calibration, point):
    x, y = point[:2] / point[2]
    r = np.hypot(x, y)
    if calibration.fisheye:
        angle = np.arctan(r)
        bent = angle * (1 + np.dot(calibration.distortion, angle ** np.array([2, 4, 6, 8])))
        distorted = np.array([x, y]) * bent / r
    else:
        k1, k2, p1, p2, k3, k4, k5, k6 = (*calibration.distortion, *[0] * 8)[:8]
        radial = np.polyval([k3, k2, k1, 1], r**2) / np.polyval([k6, k5, k4, 1], r**2)
        distorted = radial * np.array([x, y]) + [
            2 * p1 * x * y + p2 * (r**2 + 2 * x**2),
            p1 * (r**2 + 2 * y**2) + 2 * p2 * x * y,
        ]
    return distorted * calibration.focal + calibration.centre


@given(st.sampled_from(list(LENSES)), st.integers(0, 1000))
def test_pixels_follow_the_model_and_rays_lead_back(name, seed):
    calibration, rng = lens(name), np.random.default_rng(seed)
    points = rng.uniform([-0.9, -0.6, 1], [0.9, 0.6, 2], (20, 3))
    pixels = calibration.pixels(points)
    assert pixels == pytest.approx(np.array([plain_pixel(calibration, p) for p in points]))
    assert calibration.rays(pixels) == pytest.approx(unit(points), abs=1e-5)


def test_a_resized_image_has_the_same_rays_through_its_corners():
    full = lens("plumb_bob")
    corners = np.array([[0, 0], [1, 0], [1, 1]])
    rays = [each.rays(corners * each.size - 0.5) for each in (full, full.resized((188, 120)))]
    assert rays[0] == pytest.approx(rays[1], abs=1e-5)


def test_a_point_that_the_polynomial_folds_into_the_image_is_not_seen():
    calibration = Calibration((640, 480), (400.0, 400.0), (320.0, 240.0), (-0.3, 0, 0, 0))
    points = np.array([[0.5, 0, 1], [1.7, 0, 1], [0, 0, -1]])
    assert calibration.contains(calibration.pixels(points)).all()
    assert list(calibration.sees(points)) == [True, False, False]
