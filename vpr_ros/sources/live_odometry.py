"""The odometry of a running robot, at the stamp of an image."""

import math

from vpr_ros.common.geometry import Pose
from vpr_ros.sources.messages import Message, is_pose, pose_values, stamp_of
from vpr_ros.sources.trajectory import MAX_GAP, Trajectory
from vpr_ros.sources.transforms import HISTORY

LIFE = 1.0  # seconds without a message, after which the robot has no odometry


class LiveOdometry:
    """Stamps are the messages' own, in nanoseconds. `now` is the monotonic clock, in seconds."""

    def __init__(self) -> None:
        self.history = Trajectory(keep=HISTORY)
        self.values: list[float] = []
        self.stamp, self.received = 0, -math.inf

    def add(self, message: Message, now: float) -> None:
        self.stamp, self.received = stamp_of(message), now
        values = pose_values(message)
        self.values = values if is_pose(values) else []
        if self.values and self.stamp:  # a stamp of zero was never set
            self.history.add(self.stamp, values)

    def forget(self) -> None:
        self.history.samples.clear()

    @property
    def latest(self) -> Pose | None:
        return Pose.of(self.values) if self.values else None

    def at(self, stamp: int, now: float) -> Pose | None:
        """Interpolated; the latest pose if the camera is ahead, or has a clock of its own."""
        if now - self.received >= LIFE or not self.values:
            return None
        return self.history.at(stamp, overhang=0) or self.latest

    def is_coming(self, stamp: int, now: float) -> bool:
        """Whether one of the next messages should pass `stamp`."""
        return now - self.received < LIFE and 0 < stamp - self.stamp <= MAX_GAP

    def has_arrived(self, stamp: int, since: float) -> bool:
        """Whether the latest message has exactly this stamp, and came after the time `since`."""
        return self.stamp == stamp and self.received > since
