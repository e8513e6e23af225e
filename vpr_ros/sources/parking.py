"""Save work while a robot's camera shows the same picture."""

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.images import thumbnail

SAME_PICTURE = 0.995  # correlation. Sensor noise leaves more, and a step or a passer-by less
SETTLING_KEYFRAMES = 3  # after a stop, in which blur and exposure may still get better
REFRESH_KEYFRAMES = 10  # one in so many is described anew all the same


class Parking:
    def __init__(self) -> None:
        self.held: tuple[Array, Array] | None = None  # an image, and its thumbnail
        self.same_keyframes = 0

    @property
    def is_parked(self) -> bool:
        return self.same_keyframes > SETTLING_KEYFRAMES

    def to_describe(self, image: Array, is_new: bool) -> Array:
        """For a keyframe: its `image`, or the last one again, whose answers the nodes still have.

        One that `is_new` is described whatever it shows.
        """
        picture = thumbnail(image)
        is_same = self.held and not is_new and np.dot(picture, self.held[1]) >= SAME_PICTURE
        self.same_keyframes = self.same_keyframes + 1 if is_same else 0
        if not (self.held and self.is_parked and self.same_keyframes % REFRESH_KEYFRAMES):
            self.held = image, picture
        return self.held[0]
