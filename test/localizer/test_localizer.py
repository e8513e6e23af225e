"""What callers of the library pass."""

import numpy as np
import pytest

from vpr_ros.common import images
from vpr_ros.common.errors import VprError
from vpr_ros.localizer import Localizer
from vpr_ros.maps.map import Map


def test_a_grey_image_is_placed(light_map, day_images):
    assert Localizer(Map(light_map)).localize(images.grey(day_images[7])).place == 7


@pytest.mark.parametrize("image", [None, np.zeros((8, 8, 3)), np.zeros((0, 8, 3), np.uint8)])
def test_what_is_no_image_is_refused(light_map, image):
    with pytest.raises(VprError, match="the image is"):
        Localizer(Map(light_map)).localize(image)
