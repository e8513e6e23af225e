"""Notice a picture that stays the same while the odometry goes on."""

import numpy as np

from vpr_ros.common.arrays import Array, Arrays

# Of a score vector, over its spread. Sensor noise, or a clock in the picture, changes it less.
MAX_CHANGE = 0.15
# The travel after which a view must have changed: in metres, and in steps between the map's places.
MIN_METRES, MIN_STEPS = 1.0, 1.5


class FrozenPicture:
    """A stalled driver may send its last image for ever. Wheels that spin look the same."""

    def __init__(self, spacing: float) -> None:
        """`spacing` is the usual metres between the map's waypoints, or NaN."""
        self.max_travel = float(np.fmax(MIN_METRES, MIN_STEPS * spacing))
        self.reset()

    def reset(self) -> None:
        self.first: Arrays = {}  # the scores of the first frame that showed the current picture
        self.travel = 0.0  # since then

    def is_frozen(self, scores: Arrays, travel: float | None) -> bool:
        if travel is None:
            self.reset()
            return False
        shared = scores.keys() & self.first.keys()
        if shared and all(_is_same(scores[name], self.first[name]) for name in shared):
            self.travel += travel
        else:
            self.first, self.travel = scores, 0.0
        return self.travel > self.max_travel


def _is_same(scores: Array, first: Array) -> bool:
    """Not by correlation, which is near one for any two pictures on a map of a few places."""
    return bool(np.linalg.norm(scores - first) <= MAX_CHANGE * np.linalg.norm(first - first.mean()))
