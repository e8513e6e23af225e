"""GPS fixes, and the metres east and north that they become."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import Pose

ENU = "gps_enu"  # the frame of poses from fixes: x east, y north and z up, from a map's origin
USUAL_SIGMA = 5.0  # metres, of a receiver that does not state its error
HEIGHT_FACTOR = 2  # a receiver's error in altitude, over that along the ground

# A course is taken between two fixes that are so many sigmas apart, or else as far as there are.
COURSE_SIGMAS, MIN_COURSE_METRES = 2.0, 0.5
MAX_COURSE_REACH = 25  # fixes, before and after


class Fix(NamedTuple):
    latitude: float  # degrees, on WGS 84
    longitude: float
    altitude: float = math.nan  # metres, if known
    sigma: float = USUAL_SIGMA  # metres, both east and north
    orientation: Sequence[float] | None = None  # qx, qy, qz, qw in ENU, if the source has one

    def variances(self) -> Array:
        """East, north and up."""
        return np.square(self.sigma * np.array([1.0, 1.0, HEIGHT_FACTOR]))

    def is_void(self) -> bool:
        """Receivers without a fix often say zero for both."""
        return not (self.latitude or self.longitude)

    def is_on_earth(self) -> bool:
        return abs(self.latitude) <= 90 and abs(self.longitude) <= 180


class Projection:
    """Azimuthal equidistant. Within 100 km of its origin, lengths are true to 0.005%."""

    def __init__(self, origin: Fix) -> None:
        from pyproj import Proj  # most maps have no fixes, and it is slow to import

        self.origin = origin
        self.proj = Proj(proj="aeqd", lat_0=origin.latitude, lon_0=origin.longitude, ellps="WGS84")

    def position(self, fix: Fix) -> Array:
        """An altitude that is not known is that of the origin."""
        east, north = self.proj(fix.longitude, fix.latitude)
        return np.array([east, north, np.nan_to_num(fix.altitude - self.origin.altitude)])

    def fix(self, position: Array) -> Fix:
        longitude, latitude = self.proj(position[0], position[1], inverse=True)
        return Fix(latitude, longitude, self.origin.altitude + float(position[2]))

    def poses(self, fixes: Sequence[Fix]) -> list[Pose]:
        """Of one drive. Where a fix has no orientation, the robot faces along its course."""
        positions = np.array([self.position(fix) for fix in fixes])
        return [
            Pose.of([*positions[index], *fix.orientation])
            if fix.orientation
            else Pose.of_angles(positions[index], 0, 0, yaw=_course(positions, index, fix))
            for index, fix in enumerate(fixes)
        ]


def _course(positions: Array, index: int, fix: Fix) -> float:
    """The yaw of the direction of travel."""
    reach = np.arange(1, MAX_COURSE_REACH + 1)
    after, before = (index + reach).clip(max=len(positions) - 1), (index - reach).clip(0)
    east, north, _ = (positions[after] - positions[before]).T
    lengths = np.hypot(east, north)
    is_enough = lengths >= max(COURSE_SIGMAS * fix.sigma, MIN_COURSE_METRES)
    chosen = is_enough.argmax() if is_enough.any() else lengths.argmax()
    return math.atan2(north[chosen], east[chosen])
