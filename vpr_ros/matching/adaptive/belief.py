"""The state of the Bayes filter: waypoint and speed, or off the map."""

from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array

# The speed states, in waypoints per frame. Each speed occurs twice: varying, and held steadily.
MAX_SPEED, SPEED_STEP = 3.0, 0.5
DISTINCT_SPEEDS = np.arange(-MAX_SPEED, MAX_SPEED + SPEED_STEP, SPEED_STEP)
SPEEDS = np.tile(DISTINCT_SPEEDS, 2)
STEADY = np.repeat([False, True], len(DISTINCT_SPEEDS))
MAX_STEP = 4  # waypoints in one frame: the highest speed, and noise

DOUBT = 0.005  # of being elsewhere, and of being off the map, once geometry has placed the robot


class Belief(NamedTuple):
    """Only B likely waypoints have a row, so a step costs the same on a map of any size."""

    waypoints: Array  # (B,) ascending
    mass: Array  # (B, len(SPEEDS)) probabilities
    off_map: float = 1.0  # the probability of being on no waypoint
    uniform: float = 0.0  # a probability that each waypoint of the map has besides its row

    @staticmethod
    def unknown() -> "Belief":
        return Belief(np.zeros(0, int), np.zeros((0, len(SPEEDS))))

    @staticmethod
    def at(waypoint: int, waypoints: int) -> "Belief":
        """Nearly sure of one among so many waypoints, and of no speed."""
        mass = np.full((1, len(SPEEDS)), (1 - 2 * DOUBT) / len(SPEEDS))
        return Belief(np.array([waypoint]), mass, off_map=DOUBT, uniform=DOUBT / waypoints)

    def waypoint_mass(self) -> Array:
        """(B,) whatever the speed."""
        return self.mass.sum(axis=1)

    def including(self, waypoints: Array) -> "Belief":
        """The same belief with a row for each of `waypoints` too, and `uniform` in the rows."""
        union = np.unique(np.concatenate([self.waypoints, waypoints]))
        mass = np.full((len(union), len(SPEEDS)), self.uniform / len(SPEEDS))
        mass[union.searchsorted(self.waypoints)] += self.mass
        return Belief(union, mass, self.off_map)

    def with_uncertain_speed(self) -> "Belief":
        """Half of each waypoint's mass is spread evenly over the speeds."""
        even = self.mass.mean(axis=1, keepdims=True)
        return self._replace(mass=0.5 * (self.mass + even))

    def updated(self, likelihood_ratio: Array) -> "Belief":
        """Bayes' rule. The ratio (B,) is the frame's likelihood there over that off the map."""
        mass = self.mass * likelihood_ratio[:, None]
        total = mass.sum() + self.off_map
        return Belief(self.waypoints, mass / total, self.off_map / total)
