"""The filter's prediction: how waypoint and speed change from one frame to the next."""

from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.matching.adaptive.belief import MAX_STEP, SPEED_STEP, SPEEDS, STEADY, Belief
from vpr_ros.matching.route import NONE, Route

# Probabilities, for each frame.
KIDNAP = 0.03  # the robot leaves the route, or is carried
REJOIN = 0.4  # a robot that was off the map is on it again
# Odds against keeping a varying speed, for each frame.
ACCELERATE = 0.05  # to the next speed, either way
ANY_SPEED = 0.04  # to any speed at all
SETTLE = 0.1  # to holding this speed steadily
UNSETTLE = 0.02  # and from steady to varying again
# The standard deviation of a step around the speed, in waypoints.
VARYING_NOISE, STEADY_NOISE = 0.45, 0.1

# The odometry's standard deviation, in waypoints: a part that is fixed, and one per waypoint.
ODOMETRY_NOISE, ODOMETRY_DRIFT = 0.25, 0.2
ODOMETRY_OUTLIER = 0.01  # the likelihood of any speed, since wheels slip and robots are carried
SUDDEN_CHANGE = 0.003  # lets the odometry force a change of speed that is otherwise unlikely

BRANCH_ODDS = 0.5  # of taking a branch that the robot passes, against staying on the recording

STEPS = np.arange(-MAX_STEP, MAX_STEP + 1)
BEAM_WIDTH = 96  # waypoints that are carried to the next frame


class Paths(NamedTuple):
    """N ways in which the robot can move in one frame."""

    row: Array  # (N,) of the waypoint that it starts from
    step: Array  # (N,) an index into STEPS
    end: Array  # (N,) the waypoint that it reaches
    share: Array  # (N,) among the paths with that start and step


class MotionModel:
    def __init__(self, route: Route) -> None:
        self.route = route
        self.speed_transition = _speed_transition()  # (from speed, to speed)
        noise = np.where(STEADY, STEADY_NOISE, VARYING_NOISE)[:, None]
        self.step_given_speed = _normalized(_bell((STEPS - SPEEDS[:, None]) / noise))

    def predict(self, belief: Belief, odometry: float | None = None) -> Belief:
        """The belief one frame later. `odometry` is the distance driven, in waypoints."""
        route = self.route
        kept = np.argsort(belief.waypoint_mass())[-BEAM_WIDTH:]
        mass = belief.mass[kept] @ self._transition_given(odometry) * (1 - KIDNAP)  # (B, speeds)

        paths = self._paths(belief.waypoints[kept])
        shares = mass[paths.row] * self.step_given_speed.T[paths.step]  # (N, speeds)
        waypoints, moved = _sum_by_waypoint(paths.end, shares * paths.share[:, None])

        # The rest was off the map before, was carried away, or drove off the end of a recording.
        unexplained = 1 - moved.sum()
        uniform = unexplained * REJOIN / len(route)
        return Belief(waypoints, moved, off_map=unexplained * (1 - REJOIN), uniform=uniform)

    def _paths(self, starts: Array) -> Paths:
        """For each of STEPS: along the axis, and by each branch that the robot passes."""
        route, branches = self.route, self.route.branches(starts, MAX_STEP)
        # The axis itself is like a branch that is taken at once.
        rows = np.append(np.arange(len(starts)), branches.row)
        leaves_at = np.append(np.zeros(len(starts), int), branches.steps)[:, None]
        entries = np.append(route.position[starts], branches.entry)[:, None]
        odds = np.append(np.ones(len(starts)), np.full(len(branches.row), BRANCH_ODDS))

        beyond = STEPS - leaves_at
        ends = route.waypoint_at[entries + beyond]
        way, step = np.nonzero((beyond * leaves_at >= 0) & (ends != NONE))
        move = rows[way] * len(STEPS) + step
        share = odds[way] / np.bincount(move, odds[way])[move]
        return Paths(rows[way], step, ends[way, step], share)

    def _transition_given(self, odometry: float | None) -> Array:
        if odometry is None:
            return self.speed_transition
        deviation = ODOMETRY_NOISE + ODOMETRY_DRIFT * odometry
        likelihood = _bell((np.abs(SPEEDS) - odometry) / deviation) + ODOMETRY_OUTLIER
        return _normalized((self.speed_transition + SUDDEN_CHANGE) * likelihood)


def _speed_transition() -> Array:
    difference = np.abs(SPEEDS - SPEEDS[:, None])
    same, adjacent, varying = difference == 0, difference == SPEED_STEP, ~STEADY
    to_varying = _normalized((same + ACCELERATE * adjacent) * varying)
    to_varying += ANY_SPEED * varying / varying.sum()
    odds_of_steady = np.where(STEADY, 1 / UNSETTLE, SETTLE)[:, None]
    return _normalized(to_varying + same * STEADY * odds_of_steady)


def _sum_by_waypoint(targets: Array, shares: Array) -> tuple[Array, Array]:
    """The distinct `targets` (N,), and for each its sum of `shares` (N, speeds)."""
    waypoints, rows = np.unique(targets, return_inverse=True)
    cells = rows[:, None] * len(SPEEDS) + np.arange(len(SPEEDS))
    return waypoints, np.bincount(cells.ravel(), shares.ravel()).reshape(-1, len(SPEEDS))


def _bell(standard_deviations: Array) -> Array:
    return np.asarray(np.exp(-0.5 * standard_deviations**2))


def _normalized(matrix: Array) -> Array:
    """Each row sums to one."""
    return matrix / matrix.sum(axis=1, keepdims=True)
