"""From a match to the robot's pose, between the mapped places, with its covariance."""

from typing import NamedTuple

import numpy as np

from vpr_ros.arrays import Array
from vpr_ros.geometry import Pose
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import Decision

# A match says nothing of how far beside the route the robot is, or how it is turned.
ASIDE = 0.5  # of the step between places
MIN_METRES, MIN_RADIANS = 0.05, np.radians(6)
LONE_METRES = 2.0  # for a place without neighbours


class Estimate(NamedTuple):
    frame_id: str
    pose: Pose
    covariance: Array  # (6, 6): x, y, z, and rotation about the same axes


def estimate(map: Map, decision: Decision) -> Estimate | None:
    """None unless the match is accepted and its place has a pose."""
    if not decision.accepted or (place := map.place(decision.place)).pose is None:
        return None
    route, here = map.route, Pose.of(place.pose)
    steps = {}
    for direction in (-1, 1):
        spot = route.spot_at[route.line[route.spot_of(decision.place)] + direction]
        if spot >= 0 and (neighbour := map.place(int(route.middle[spot])).pose):
            steps[direction] = here.offset(Pose.of(neighbour))
    towards = steps.get(1 if decision.offset > 0 else -1, np.zeros(6))
    known = np.array(list(steps.values()) or [np.eye(6)[0] * LONE_METRES / ASIDE])
    along = known.T @ known / len(known) * (decision.spread**2 + 1 / 12)
    metres, radians = ASIDE * np.linalg.norm(known.reshape(-1, 2, 3), axis=2).mean(0)
    aside = np.repeat([metres**2 + MIN_METRES**2, radians**2 + MIN_RADIANS**2], 3)
    pose = here.moved(towards * min(abs(decision.offset), 1))
    return Estimate(place.frame_id, pose, along + np.diag(aside))
