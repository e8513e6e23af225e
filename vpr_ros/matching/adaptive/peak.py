"""Read the best waypoints, and the robot's motion near the best one, from a posterior."""

import math
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array, top
from vpr_ros.matching.adaptive.belief import SPEEDS, Belief
from vpr_ros.matching.adaptive.consensus_levels import HIGH_CONSENSUS
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS, TINY
from vpr_ros.matching.adaptive.sensor_model import Measurement, smoothed

PEAK_KERNEL = np.array([0.3, 0.7, 1.0, 0.7, 0.3])  # the best guess is the middle of a broad peak
# A neighbour of that middle wins if it has so many times its evidence, taken as at least MIN_Z.
NEIGHBOUR_RATIO, MIN_Z = 1.5, 3
TIE_BREAK = 1e-6  # lifts such a neighbour just above the middle
CENTROID_LEVEL = 0.4  # of the best evidence. What lies above it places the robot between waypoints


class RankedWaypoints(NamedTuple):
    waypoints: Array  # (K,) best first
    mass: Array  # (K,) the posterior around each


class LocalEstimate(NamedTuple):
    speed: float = 0.0  # waypoints per frame
    offset: float = 0.0  # from the best waypoint to the robot, in waypoints
    spread: float = 0.5  # the standard deviation of that


def rank(
    posterior: Belief, positions: Array, measurement: Measurement, count: int
) -> RankedWaypoints:
    """`positions` on the route's axis and `measurement` are (B,), for the posterior's waypoints."""
    mass = smoothed(positions, posterior.waypoint_mass(), PEAK_KERNEL)
    middle = int(mass.argmax())
    is_neighbour = np.abs(positions - positions[middle]) == 1
    clearer = np.flatnonzero(is_neighbour & _is_clearer(measurement, middle))
    mass[clearer] = mass[middle] * (1 + TIE_BREAK * measurement.evidence[clearer].clip(1))
    order = top(mass, count)
    return RankedWaypoints(posterior.waypoints[order], mass[order])


def local_estimate(posterior: Belief, steps: Array, evidence: Array) -> LocalEstimate:
    """`steps` (B,) lead from the best waypoint to each of the posterior's."""
    near = np.abs(steps) <= RIGHT_RADIUS
    mass, steps, evidence = posterior.mass[near] + TINY, steps[near], evidence[near]
    weights = (evidence - CENTROID_LEVEL * evidence.max()).clip(0)
    weights += 1e-9 * (steps == 0)  # with no evidence at all, the robot is at the waypoint
    offset = float(weights @ steps / weights.sum())
    variance = mass.sum(axis=1) @ (steps - offset) ** 2 / mass.sum()
    speed = float(mass.sum(axis=0) @ SPEEDS / mass.sum())
    return LocalEstimate(speed, offset, spread=math.sqrt(variance))


def _is_clearer(measurement: Measurement, row: int) -> Array:
    """(B,) whether the frame itself shows each waypoint far better than that in `row`."""
    evidence, consensus = measurement.evidence, measurement.consensus
    is_clearer = evidence > NEIGHBOUR_RATIO * max(evidence[row], MIN_Z)
    if consensus is not None:
        is_clearer |= consensus.score > max(NEIGHBOUR_RATIO * consensus.score[row], HIGH_CONSENSUS)
    return np.asarray(is_clearer)
