"""The pose of the robot's base with its covariance: from geometry, or else coarse."""

import logging
from functools import cache
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import Camera
from vpr_ros.common.geometry import Pose, cross
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import Decision
from vpr_ros.matching.route import NONE, Route
from vpr_ros.verification.solution import Solution

# Appearance says nothing of how far beside the route the camera is, or how it is turned. These
# are standard deviations along each axis, of cameras that were still recognised.
ASIDE_METRES, ASIDE_RADIANS = 0.7, np.radians(15)
ASIDE_STEPS = 0.5  # and so many steps between places, as places lie further apart in wider scenes
LONE_METRES = 2.0  # for a place without neighbours
ROUNDING_VARIANCE = 1 / 12  # of a position that is rounded to whole steps
BACKWARDS, FORWARDS = -1, 1

# The map's own error comes from the checks of the places that were recorded around a place.
CHECKS_REACH = 10
# A query is further from the map's views than they are from each other, and its error is larger.
MAP_ERROR_FACTOR = 2
UNCHECKED_ERROR = (0.05, np.radians(1))  # metres and radians, as of a laser localiser


class Estimate(NamedTuple):
    frame_id: str
    pose: Pose  # of the robot's base
    covariance: Array  # (6, 6): x, y, z in metres, and rotation about the same axes in radians


def metric_estimate(map: Map, solutions: list[Solution], camera: Camera) -> Estimate:
    """From the first of `solutions`. The others are the same location, by other places' points."""
    best = solutions[0]
    errors = map.points.errors_around(best.place.id, CHECKS_REACH)
    error = np.sqrt(np.mean(errors**2, axis=0)) if len(errors) else np.array(UNCHECKED_ERROR)
    covariance = best.covariance + _isotropic(*(MAP_ERROR_FACTOR * error / np.sqrt(3)))
    for other in solutions[1:]:
        offset = best.pose.offset(other.pose)
        covariance += np.outer(offset, offset)
    return of_base(best.place.frame_id, best.pose, covariance, camera)


def coarse_estimate(
    map: Map, route: Route, decision: Decision, camera: Camera, first: Camera | None = None
) -> Estimate | None:
    """Between the mapped places. None if the decision's place has no pose.

    `first` is the robot's first camera, if `camera` is another.
    """
    place = map.place(decision.place)
    if place.pose is None:
        return None
    here = Pose.of(place.pose)
    steps = _steps_to_neighbours(map, route, decision.place, here)
    towards = steps.get(FORWARDS if decision.offset > 0 else BACKWARDS, np.zeros(6))
    pose = here.moved(towards * min(abs(decision.offset), 1))

    lone_step = np.array([LONE_METRES / ASIDE_STEPS, 0, 0, 0, 0, 0])
    covariance = _coarse_covariance(np.array([*steps.values()] or [lone_step]), decision.spread)
    if (check := map.points.check(place.id)).contradicted:
        covariance += _isotropic(check.metres, check.radians)

    # A map that knows nothing of its camera was made with the robot's first one.
    mapped = map.database.camera(place.camera)
    if not (mapped.mounting or mapped.calibration):
        if not first:
            if camera.in_base.matrix[0, 2] < 0:
                _warn_of_rear_camera()
            return Estimate(place.frame_id, pose, covariance)
        mapped = first
    camera = camera.completed_by(map.likely_camera(mapped))
    return of_base(place.frame_id, pose @ mapped.in_base, covariance, camera)


def of_base(frame_id: str, optical: Pose, covariance: Array, camera: Camera) -> Estimate:
    """From the pose of the camera's optical axes. An error of its rotation moves the base too."""
    base = optical @ camera.in_base.inverse()
    jacobian = np.eye(6)
    jacobian[:3, 3:] = cross(np.eye(3), base.position - optical.position).T
    return Estimate(frame_id, base, jacobian @ covariance @ jacobian.T)


def _steps_to_neighbours(map: Map, route: Route, place: int, here: Pose) -> dict[int, Array]:
    """For each direction in which a waypoint with a pose follows: the offset (6,) to it."""
    position, steps = route.position[route.waypoint_of(place)], {}
    for direction in (BACKWARDS, FORWARDS):
        waypoint = route.waypoint_at[position + direction]
        neighbour = None if waypoint == NONE else map.place(int(route.middle_place[waypoint]))
        if neighbour and neighbour.pose and not map.points.check(neighbour.id).contradicted:
            steps[direction] = here.offset(Pose.of(neighbour.pose))
    return steps


def _coarse_covariance(steps: Array, spread: float) -> Array:
    """`steps` (N, 6) lead to the neighbours. `spread` is the uncertainty along them, in steps."""
    along = steps.T @ steps / len(steps) * (spread**2 + ROUNDING_VARIANCE)
    step_metres = np.linalg.norm(steps[:, :3], axis=1).mean()
    metres = np.hypot(ASIDE_METRES, ASIDE_STEPS * step_metres)
    return np.asarray(along + _isotropic(metres, ASIDE_RADIANS))


def _isotropic(metres: float, radians: float) -> Array:
    """From the standard deviations along each axis."""
    return np.diag(np.repeat([metres**2, radians**2], 3))


@cache  # so it is said once
def _warn_of_rear_camera() -> None:
    logging.getLogger(__name__).warning(
        "warning: the camera looks backwards, and the map is taken to have been made with it; "
        "if not, give the map its own mounting with `vpr map calibrate --mounting`"
    )
