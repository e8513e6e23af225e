"""Whether a query's calibration fits its images.

With a wrong focal length, a part of the points still fits well, from a pose that is far off. But
more of the matches then fit another focal length.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vpr_ros.common.arrays import unit
from vpr_ros.verification import pnp
from vpr_ros.verification.keypoints import Corners
from vpr_ros.verification.landmarks import Landmarks
from vpr_ros.verification.pool import Query, pooled_matches
from vpr_ros.verification.pose_solver import POOLED_ITERATIONS
from vpr_ros.verification.solution import Solution

OTHER_FOCALS = (0.6, 0.75, 0.87, 1.15, 1.33, 1.67)  # times the calibrated one
PLACES = 4  # whose matches are tested
CLOSE_PIXELS = 4.0  # a match counts fully at no error, and not at all from here on

# A solution with this much `support` fits all over the image, which it does not with a focal length
# that is 10% off.
PROVING_SUPPORT = 20
# Else each frame adds its `focal_lead` to a balance, less what chance gives a wrong lens.
CHANCE_LEAD = 0.03
TRUSTED, REFUTED, MIN_BALANCE = 0.7, -0.3, -1.5

# Until the calibration is trusted, a pose has these deviations too.
DOUBT_SHARE_OF_DEPTH, DOUBT_RADIANS = 0.15, math.radians(4)


class LensCheck:
    """For one calibration. Once that is trusted, it costs nothing more."""

    def __init__(self) -> None:
        self.balance = 0.0

    @property
    def is_refuted(self) -> bool:
        return self.balance <= REFUTED

    def checked(
        self, query: Query, solutions: list[Solution], places: Sequence[Landmarks]
    ) -> list[Solution]:
        """As they are, or less certain, or none of them. `places` are those that they rest on."""
        if not solutions or self.balance >= TRUSTED:
            return solutions
        if solutions[0].support >= PROVING_SUPPORT:
            self.balance = TRUSTED
        else:
            self.balance = max(self.balance + focal_lead(query, places) - CHANCE_LEAD, MIN_BALANCE)
        if self.balance >= TRUSTED:
            return solutions
        return [] if self.is_refuted else [_doubted(solution) for solution in solutions]


def _doubted(solution: Solution) -> Solution:
    deviations = np.repeat([DOUBT_SHARE_OF_DEPTH * solution.depth, DOUBT_RADIANS], 3)
    return replace(solution, doubt=np.diag(deviations**2 / 3))


def focal_lead(query: Query, places: Sequence[Landmarks]) -> float:
    """The logarithm of how well the matches fit, over their best fit to another focal length."""
    pairs = pooled_matches(query, Corners(query.image).describe(), places[:PLACES]).pairs
    focal = query.calibration.pixels_per_radian

    def fit(factor: float) -> float:
        rays = unit(pairs.rays * [1, 1, factor])
        found = pnp.ransac(pairs._replace(rays=rays), factor * focal, POOLED_ITERATIONS)
        return 1 + (np.maximum(1 - (found.errors / CLOSE_PIXELS) ** 2, 0).sum() if found else 0)

    return math.log(fit(1.0) / max(map(fit, OTHER_FOCALS)))
