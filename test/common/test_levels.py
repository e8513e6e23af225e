"""16-bit images, scaled by their content."""

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.levels import to_8_bits


def test_a_thermal_band_gets_contrast_and_a_hot_thing_does_not_take_it(day_images):
    thermal = 29_000 + 3 * images.grey(day_images[0]).astype(np.uint16)
    plain = to_8_bits(thermal)
    thermal[:40, :40] = 40_000
    assert plain.std() > 25 and np.abs(to_8_bits(thermal) - plain.astype(int))[40:].mean() < 3


def test_a_scene_that_brightens_slowly_never_flickers(day_images):
    grey = images.resize(images.grey(day_images[0]), (160, 120))
    gains = np.geomspace(1, 255, 400)  # 1.4% a frame, through the range of every sensor
    means = np.array([to_8_bits((grey * gain).round().astype(np.uint16)).mean() for gain in gains])
    assert np.abs(np.diff(np.log(means))).max() < 0.03
