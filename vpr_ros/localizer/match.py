"""What the pipeline makes of one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.gps import Fix
from vpr_ros.localizer.positioning import Estimate
from vpr_ros.matching.base import Decision


@dataclass(frozen=True)
class Match(Decision):
    techniques: Sequence[str] = ()  # those whose scores arrived in time
    reranked: bool = False
    camera: int = 0  # which of the robot's cameras sees `place`
    estimate: Estimate | None = None  # pose and covariance; only if accepted, on a map with poses
    inliers: Array = field(default_factory=lambda: np.zeros((0, 3)))  # the points that it rests on
    fix: Fix | None = None  # only if accepted, at a place that has one

    @property
    def metric(self) -> bool:
        """Whether `estimate` is from geometry. If not, it is coarse."""
        return bool(len(self.inliers))
