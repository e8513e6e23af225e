"""Localise each place on its neighbours' points, to learn how good the map's poses are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import View
from vpr_ros.common.geometry import deviations
from vpr_ros.maps.points import PoseCheck
from vpr_ros.verification.landmarks import Landmarks
from vpr_ros.verification.pose_solver import UPRIGHT, Query, search

# The images contradict a pose that is further off than all of these, in position or in rotation:
USUAL_TIMES = 6  # times the median of the map
SIGMAS = 4  # of the pose that they give
MIN_METRES, MIN_RADIANS = 0.1, np.radians(2)


class Disagreement(NamedTuple):
    """Both are metres and radians, or NaN if the neighbours' points do not place the image."""

    error: Array
    deviation: Array


def disagreement(view: View, neighbours: Sequence[Landmarks]) -> Disagreement:
    """If several poses verify, as beside a wrong neighbour, the nearest counts."""
    solutions = search(Query(view.image, view.calibration), neighbours, UPRIGHT)
    if not any(solution.is_strong for solution in solutions):
        return Disagreement(np.full(2, np.nan), np.full(2, np.nan))
    nearest = min(solutions, key=lambda solution: solution.pose.travel(view.pose))
    error = np.array(view.pose.separation(nearest.pose))
    return Disagreement(error, np.array(deviations(nearest.covariance)))


def judged(disagreements: Sequence[Disagreement], earlier: Array) -> list[PoseCheck]:
    """`earlier` (N, 2) are the errors of the places that the map had before."""
    errors = np.vstack([earlier, [each.error for each in disagreements]])
    errors = errors[np.isfinite(errors[:, 0])]
    usual = np.median(errors, axis=0) if len(errors) else np.zeros(2)
    least = np.maximum(USUAL_TIMES * usual, [MIN_METRES, MIN_RADIANS])
    checks = []
    for error, deviation in disagreements:
        is_contradicted = (error > np.maximum(least, SIGMAS * deviation)).any()
        checks.append(PoseCheck(error[0], error[1], bool(is_contradicted)))
    return checks
