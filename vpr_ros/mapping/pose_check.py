"""Localise each place on its neighbours' points, to learn how good the map's poses are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import View
from vpr_ros.common.geometry import deviations
from vpr_ros.maps.points import PoseCheck
from vpr_ros.verification.landmarks import Landmarks
from vpr_ros.verification.pool import Query
from vpr_ros.verification.pose_solver import UPRIGHT, search

# The images contradict a pose that is further off than all of these, in position or in rotation:
USUAL_TIMES = 6  # times the median of the map
SIGMAS = 4  # of the pose that they give
MIN_METRES, MIN_RADIANS = 0.1, np.radians(2)
SHORT_SHARE = 0.5  # of the stretch on the other side of a break


class Disagreement(NamedTuple):
    """Both are metres and radians, or NaN if the neighbours' points do not place the image."""

    error: Array
    deviation: Array

    def exceeds(self, limits: Array) -> bool:
        return bool((self.error > np.maximum(limits, SIGMAS * self.deviation)).any())

    def as_check(self, contradicted: bool) -> PoseCheck:
        return PoseCheck(self.error[0], self.error[1], contradicted)


def disagreement(view: View, neighbours: Sequence[Landmarks]) -> Disagreement:
    """If several poses verify, as beside a wrong neighbour, the nearest counts."""
    solutions = search(Query(view.image, view.calibration), neighbours, UPRIGHT)
    if not any(solution.is_strong for solution in solutions):
        return Disagreement(np.full(2, np.nan), np.full(2, np.nan))
    verified = (solution for solution in solutions if solution.is_verified)
    nearest = min(verified, key=lambda solution: solution.pose.travel(view.pose))
    error = np.array(view.pose.separation(nearest.pose))
    return Disagreement(error, np.array(deviations(nearest.covariance)))


def limits(disagreements: Sequence[Disagreement], earlier: Array) -> Array:
    """Metres and radians. `earlier` (N, 2) are the errors of the places that the map had before."""
    errors = np.vstack([earlier, [each.error for each in disagreements]])
    errors = errors[np.isfinite(errors[:, 0])]
    usual = np.median(errors, axis=0) if len(errors) else np.zeros(2)
    return np.asarray(np.maximum(USUAL_TIMES * usual, [MIN_METRES, MIN_RADIANS]))


def blamed_for_breaks(links: Sequence[Disagreement], limits: Array) -> dict[int, Disagreement]:
    """Wrong poses in a row vouch for each other, and show only at the ends of their stretch.

    `links` say how each place of a row disagrees with the one before it. Returns the indices of
    those at fault: a stretch that is much shorter than the next, or else the two at the break.
    """
    breaks = [index for index, link in enumerate(links) if index and link.exceeds(limits)]
    ends = [0, *breaks, len(links)]
    blamed: dict[int, Disagreement] = {}
    for start, index, stop in zip(ends, ends[1:], ends[2:], strict=False):
        shorter, longer = sorted([range(start, index), range(index, stop)], key=len)
        at_fault = shorter if len(shorter) <= SHORT_SHARE * len(longer) else [index - 1, index]
        blamed |= dict.fromkeys(at_fault, links[index])
    return blamed
