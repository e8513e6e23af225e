"""How many waypoints the robot has passed, going by its odometry."""

import math

from vpr_ros.matching.adaptive.belief import MAX_STEP

FORGETTING = 0.97  # of the totals, for each frame
MIN_WAYPOINTS = 5.0  # of tracked driving, before a learned scale is believed
MAP_WAYPOINTS = 10.0  # of tracked driving, that the spacing of the map's poses counts as


class OdometryScale:
    """Starts from the map's `spacing` in metres unless that is NaN, and learns while tracking."""

    def __init__(self, spacing: float) -> None:
        is_known = math.isfinite(spacing) and spacing > 0
        self.total_waypoints = MAP_WAYPOINTS if is_known else 0.0
        self.total_metres = MAP_WAYPOINTS * spacing if is_known else 0.0
        self.metres: float | None = None  # of the current step; None without odometry
        self.position: float | None = None  # on the route's axis, where that step began

    def add(self, metres: float | None) -> None:
        self.metres = None if metres is None else (self.metres or 0) + metres

    def waypoints(self) -> float | None:
        """The length of the current step, if it is known."""
        if not self.metres:  # None, or standing still, which needs no scale
            return self.metres
        if self.total_waypoints < MIN_WAYPOINTS or not self.total_metres:
            return None
        return self.metres * self.total_waypoints / self.total_metres

    def end_step(self, position: float | None) -> None:
        """`position` is the robot's on the route's axis, if that is known."""
        if self.metres and position is not None and self.position is not None:
            passed = abs(position - self.position)
            if passed <= MAX_STEP:  # a jump says nothing of the scale
                self.total_waypoints = FORGETTING * self.total_waypoints + passed
                self.total_metres = FORGETTING * self.total_metres + self.metres
        self.metres, self.position = None, position
