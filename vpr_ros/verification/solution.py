"""A camera pose from geometry, and how much the image supports it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.geometry import Pose, deviations
from vpr_ros.maps.database import Place
from vpr_ros.verification import grid
from vpr_ros.verification.pnp import Correspondences, Refined

# A verified pose may refine a match that the track has accepted. A strong one needs no track.
# The share and the cells keep a small poster or a box, which can be moved, from placing it.
VERIFIED_INLIERS, VERIFIED_SHARE, VERIFIED_CELLS = 40, 0.1, 6
STRONG_INLIERS, STRONG_SHARE, STRONG_CELLS = 70, 0.2, 9
# Of the distance to the scene. A less certain position comes from points that lie close together,
# which also fit from a mirrored direction.
MAX_DEVIATION_SHARE = 0.02

# A rolling shutter bends the whole image, and most of that passes for a turn of the camera. What
# is left shows as noise. This is the turn about each axis, for a noise variance of one pixel.
BIAS_PIXELS = 6.0

# Two poses are the same location within this share of the distance to the scene, and this angle.
SAME_SHARE_OF_DEPTH, SAME_RADIANS = 0.3, np.radians(20)


@dataclass(frozen=True)
class Solution:
    place: Place  # the nearest of those that support it. The pose is in its frame
    fit: Refined
    points: Array  # (N, 3) the inliers
    pixels: Array  # (N, 2) where the image has them
    sought: int  # points that should be in the image
    calibration: Calibration
    doubt: Array | float = 0.0  # a covariance, for a calibration that has not proved itself yet

    @staticmethod
    def unverified(
        place: Place, pose: Pose, pairs: Correspondences, calibration: Calibration
    ) -> "Solution":
        """From matched descriptors alone. It cannot be used, but it can make another doubtful."""
        count, pixels = len(pairs.points), calibration.pixels(pairs.rays)
        fit = Refined(pose, np.full((6, 6), np.inf), np.ones(count, bool), noise=np.inf)
        return Solution(place, fit, pairs.points, pixels, count, calibration)

    @property
    def pose(self) -> Pose:
        """Of the optical axes."""
        return self.fit.pose

    @cached_property
    def covariance(self) -> Array:
        """(6, 6) from this image alone, as if the map were exact.

        Patches are sought only near where a pose puts them, so those that are found flatter it.
        The more are missing, the less the fit's own covariance is to be believed.
        """
        bias = BIAS_PIXELS * self.fit.noise**2 / self.calibration.pixels_per_radian
        turn = np.diag([0, 0, 0, 1, 1, 1]) * bias**2
        return np.asarray(self.fit.covariance / self.share**2 + turn + self.doubt)

    @cached_property
    def cells(self) -> int:
        """How many of the grid's cells have inliers."""
        return len(np.unique(grid.cells(self.pixels, self.calibration.size)))

    @property
    def share(self) -> float:
        return len(self.points) / self.sought

    @cached_property
    def depth(self) -> float:
        """The median distance to the inliers."""
        return float(np.median(np.linalg.norm(self.points - self.pose.position, axis=1)))

    @property
    def is_verified(self) -> bool:
        enough = max(VERIFIED_INLIERS, VERIFIED_SHARE * self.sought)
        if len(self.points) < enough or self.cells < VERIFIED_CELLS:
            return False
        metres, _ = deviations(self.fit.covariance)
        return metres <= MAX_DEVIATION_SHARE * self.depth

    @property
    def is_strong(self) -> bool:
        enough = max(STRONG_INLIERS, STRONG_SHARE * self.sought)
        return len(self.points) >= enough and self.cells >= STRONG_CELLS and self.is_verified

    @property
    def support(self) -> float:
        """About how many cells the pose explains in full."""
        return self.share * self.cells

    @property
    def strength(self) -> tuple[bool, float]:
        """To sort by."""
        return self.is_strong, self.support

    def is_same_location(self, other: "Solution") -> bool:
        metres, radians = self.pose.separation(other.pose)
        is_near = metres <= SAME_SHARE_OF_DEPTH * self.depth and radians <= SAME_RADIANS
        return bool(is_near) and self.place.shares_frame_with(other.place)
