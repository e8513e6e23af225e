"""Notice a picture that stays the same while the odometry goes on."""

import numpy as np

from vpr_ros.common.scores import Scores, sample_of

# Of a score vector, over its spread. Sensor noise, or a clock in the picture, changes it less.
MAX_CHANGE = 0.15
# A map of one place has no spread, and clusters that are fitted on one picture give a noisy score.
# So there the technique with the best score counts. A clock changes that by up to 0.01.
MAX_CHANGE_OF_ONE = 0.02
# The travel after which a view must have changed: in metres, and in steps between the map's places.
MIN_METRES, MIN_STEPS = 1.0, 1.5


class FrozenPicture:
    """A stalled driver may send its last image for ever. Wheels that spin look the same."""

    def __init__(self, spacing: float) -> None:
        """`spacing` is the usual metres between the map's waypoints, or NaN."""
        self.max_travel = float(np.fmax(MIN_METRES, MIN_STEPS * spacing))
        self.reset()

    def reset(self) -> None:
        self.first: Scores = {}  # the scores of the first frame that showed the current picture
        self.travel = 0.0  # since then

    def is_frozen(self, scores: Scores, travel: float | None) -> bool:
        if travel is None:
            self.reset()
            return False
        if _is_same_picture(scores, self.first):
            self.travel += travel
        else:
            self.first, self.travel = scores, 0.0
        return self.travel > self.max_travel


def _is_same_picture(scores: Scores, first: Scores) -> bool:
    """Not by correlation, which is near one for any two pictures on a map of a few places."""
    shared = [name for name in scores if name in first]
    if not shared:
        return False
    places = sample_of(len(first[shared[0]]))
    now, before = (np.array([each[name][places] for name in shared]) for each in (scores, first))
    changes = np.linalg.norm(now - before, axis=1)
    if len(places) == 1:
        return bool(changes[before.argmax()] <= MAX_CHANGE_OF_ONE)
    spreads = np.linalg.norm(before - before.mean(axis=1, keepdims=True), axis=1)
    return bool((changes <= MAX_CHANGE * spreads).all())
