"""From a decision to the robot's pose, between the mapped places, with its covariance."""

from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import Pose
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import Decision
from vpr_ros.matching.route import NONE, Route

# A match says nothing of how far beside the route the robot is, or how it is turned.
ASIDE = 0.5  # the standard deviation of that, in steps between places
MIN_METRES, MIN_RADIANS = 0.05, np.radians(6)  # however close the places are
LONE_METRES = 2.0  # for a place without neighbours
ROUNDING_VARIANCE = 1 / 12  # of a position that is rounded to whole steps
BACKWARDS, FORWARDS = -1, 1


class Estimate(NamedTuple):
    frame_id: str
    pose: Pose  # of the robot's base
    covariance: Array  # (6, 6): x, y, z in metres, and rotation about the same axes in radians


def estimate(map: Map, route: Route, decision: Decision) -> Estimate | None:
    """None if the decision's place has no pose."""
    place = map.place(decision.place)
    if place.pose is None:
        return None
    here = Pose.of(place.pose)
    steps = _steps_to_neighbours(map, route, decision.place, here)
    towards = steps.get(FORWARDS if decision.offset > 0 else BACKWARDS, np.zeros(6))
    pose = here.moved(towards * min(abs(decision.offset), 1))

    lone_step = np.array([LONE_METRES / ASIDE, 0, 0, 0, 0, 0])
    covariance = _covariance(np.array([*steps.values()] or [lone_step]), decision.spread)
    return Estimate(place.frame_id, pose, covariance)


def _steps_to_neighbours(map: Map, route: Route, place: int, here: Pose) -> dict[int, Array]:
    """For each direction in which a waypoint with a pose follows: the offset (6,) to it."""
    position, steps = route.position[route.waypoint_of(place)], {}
    for direction in (BACKWARDS, FORWARDS):
        waypoint = route.waypoint_at[position + direction]
        neighbour = None if waypoint == NONE else map.place(int(route.middle_place[waypoint])).pose
        if neighbour:
            steps[direction] = here.offset(Pose.of(neighbour))
    return steps


def _covariance(steps: Array, spread: float) -> Array:
    """`steps` (N, 6) lead to the neighbours. `spread` is the uncertainty along them, in steps."""
    along = steps.T @ steps / len(steps) * (spread**2 + ROUNDING_VARIANCE)
    metres = ASIDE * np.linalg.norm(steps[:, :3], axis=1).mean()
    radians = ASIDE * np.linalg.norm(steps[:, 3:], axis=1).mean()
    aside = np.repeat([metres**2 + MIN_METRES**2, radians**2 + MIN_RADIANS**2], 3)
    return np.asarray(along + np.diag(aside))
