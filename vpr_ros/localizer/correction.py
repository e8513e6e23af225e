"""The transform from the map's frame to the odometry's, for a robot with no other localiser."""

import math

from vpr_ros.common.geometry import Pose, deviations
from vpr_ros.localizer.positioning import Estimate

# Wheel odometry drifts by about this much, in metres and in radians, for each metre of travel.
DRIFT_METRES, DRIFT_RADIANS = 0.05, math.radians(1)
SIGMAS = 3  # beyond which a pose contradicts the odometry, as after the robot was carried
# A pose that is up to so many times less certain is taken too, or one lucky frame would stay.
COMPARABLE = 2


class Correction:
    """It follows the latest pose, unless the last one plus the odometry since is clearly better.

    So a coarse pose does not make the robot jump just after a metric one. The errors of successive
    poses are much alike, so a filter that averaged them would be too sure.
    """

    def __init__(self) -> None:
        self.frame_id = ""
        self.odom_in_map: Pose | None = None
        self.odometry = Pose.planar(0, 0, 0)  # at the last update
        self.metres = self.radians = math.inf  # the deviations of the base's pose then

    def update(self, estimate: Estimate, odometry: Pose) -> None:
        """`odometry` is the base in the odometry's frame, when the image was taken."""
        metres, radians = deviations(estimate.covariance)
        travel, self.odometry = self.odometry.travel(odometry), odometry
        self.metres += DRIFT_METRES * travel
        self.radians += DRIFT_RADIANS * travel
        if self.odom_in_map and estimate.frame_id == self.frame_id:
            apart, turned = estimate.pose.separation(self.odom_in_map @ odometry)
            is_near = apart <= SIGMAS * (metres + self.metres)
            is_aligned = turned <= SIGMAS * (radians + self.radians)
            if is_near and is_aligned and metres > COMPARABLE * self.metres:
                return
        self.frame_id, self.odom_in_map = estimate.frame_id, estimate.pose @ odometry.inverse()
        self.metres, self.radians = metres, radians
