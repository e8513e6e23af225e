"""A Bayes filter over spot and speed, with one more state: off the map.

Only the likeliest spots are kept, so a step costs the same on a map of any size.
"""

from typing import NamedTuple

import numpy as np

from vpr_ros.arrays import Array
from vpr_ros.matching.route import Route
from vpr_ros.matching.tuning import Tuning

# In spots per frame, each twice: loosely, with slip and acceleration, and held steadily.
SPEEDS = np.tile(np.linspace(-3, 3, 13), 2)
STEADY = np.repeat([False, True], 13)
STEPS = np.arange(-4, 5)
BEAM = 96


class Belief(NamedTuple):
    spots: Array  # (B,) ascending
    mass: Array  # (B, SPEEDS)
    lost: float = 1.0
    anywhere: float = 0.0  # what each spot of the map has besides

    @staticmethod
    def unknown() -> "Belief":
        return Belief(np.zeros(0, int), np.zeros((0, len(SPEEDS))))

    def including(self, spots: Array) -> "Belief":
        """The same, with a row for each of `spots` too."""
        union = np.unique(np.concatenate([self.spots, spots]))
        mass = np.full((len(union), len(SPEEDS)), self.anywhere / len(SPEEDS))
        mass[union.searchsorted(self.spots)] += self.mass
        return Belief(union, mass, self.lost)

    def at_any_speed(self) -> "Belief":
        return self._replace(mass=0.5 * (self.mass + self.mass.mean(1, keepdims=True)))

    def updated(self, likelihood: Array) -> "Belief":
        """`likelihood` of the frame at each spot, over that off the map."""
        mass = self.mass * likelihood[:, None]
        total = mass.sum() + self.lost
        return Belief(self.spots, mass / total, self.lost / total)


class MotionModel:
    def __init__(self, route: Route, tuning: Tuning) -> None:
        self.route, self.tuning = route, tuning
        gap = np.abs(SPEEDS - SPEEDS[:, None])
        loose = _rows_to_one(((gap == 0) + tuning.accelerate * (gap == 0.5)) * ~STEADY)
        loose += tuning.lurch * ~STEADY / (~STEADY).sum()
        odds = np.where(STEADY, 1 / tuning.relax, tuning.settle)[:, None]
        self.change = _rows_to_one(loose + (gap == 0) * STEADY * odds)
        slip = np.where(STEADY, 0.1, tuning.slip)[:, None]
        self.steps = _rows_to_one(np.exp(-0.5 * ((STEPS - SPEEDS[:, None]) / slip) ** 2))

    def predict(self, belief: Belief, distance: float | None = None) -> Belief:
        """One frame later. `distance` is what the odometry says, in spots."""
        route, tuning, change = self.route, self.tuning, self.change
        if distance is not None:  # it may be wrong: wheels slip, and robots are carried
            misfit = (np.abs(SPEEDS) - distance) / (0.25 + 0.2 * distance)
            change = _rows_to_one((change + 0.003) * (np.exp(-0.5 * misfit**2) + 0.01))
        kept = np.argsort(belief.mass.sum(1))[-BEAM:]
        mass = belief.mass[kept] @ change * (1 - tuning.jump)
        targets = route.spot_at[route.line[belief.spots[kept], None] + STEPS]  # (B, STEPS)
        spots, rows = np.unique(targets.ravel(), return_inverse=True)
        cells = rows[:, None] * len(SPEEDS) + np.arange(len(SPEEDS))
        shares = mass[:, None] * self.steps.T  # (B, STEPS, SPEEDS)
        moved = np.bincount(cells.ravel(), shares.ravel()).reshape(-1, len(SPEEDS))[spots >= 0]
        astray = 1 - moved.sum()  # lost before, carried, or driven off the end of a recording
        anywhere = astray * tuning.rejoin / len(route)
        return Belief(spots[spots >= 0], moved, astray * (1 - tuning.rejoin), anywhere)


def _rows_to_one(matrix: Array) -> Array:
    return matrix / matrix.sum(1, keepdims=True)
