"""Which frames of a stream are worth working on, and how the robot moved between them."""

import math
from dataclasses import dataclass

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.common.images import is_blank, thumbnail
from vpr_ros.sources.options import Gate, Spacing

MAX_DISORDER = SECOND // 10  # the stamps of a camera may jitter by a frame or two


class KeyframeRule:
    """With a `Spacing`, poses decide wherever there are some. With a `Gate`, any reason will do:
    a robot that is carried has odometry that says nothing."""

    def __init__(self, settings: Spacing) -> None:
        self.settings = settings
        self.last: tuple[Array, int, Pose | None] | None = None

    @property
    def heartbeat(self) -> float | None:
        """Most nanoseconds between keyframes."""
        return self.settings.heartbeat * SECOND if isinstance(self.settings, Gate) else None

    def admit(self, image: Array, stamp: int, pose: Pose | None) -> bool:
        if self.heartbeat is None and is_blank(image):
            return False
        picture = thumbnail(image)
        if due := self._due(picture, stamp, pose):
            self.last = picture, stamp, pose
        return due

    def _due(self, picture: Array, stamp: int, pose: Pose | None) -> bool:
        if self.last is None:
            return True
        last_picture, last_stamp, last_pose = self.last
        if pose and last_pose:
            distance, angle = last_pose.separation(pose)
            if (
                distance >= self.settings.min_distance
                or math.degrees(angle) >= self.settings.min_turn
            ):
                return True
            if self.heartbeat is None:
                return False
        if self.heartbeat is not None and not 0 <= stamp - last_stamp < self.heartbeat:
            return True
        return bool(1 - picture @ last_picture >= self.settings.min_change)


def jumped_back(previous: int, stamp: int | None) -> bool:
    """Whether a camera's time has started again, as when a bag loops or a simulation is reset."""
    return bool(stamp and stamp < previous - MAX_DISORDER)


@dataclass(frozen=True)
class Motion:
    travel: float | None = None  # metres since the last keyframe, if there is odometry
    restarted: bool = False  # time jumped back, so the history is void


class Odometer:
    def __init__(self) -> None:
        self.stamp = 0
        self.pose: Pose | None = None

    def step(self, stamp: int | None, pose: Pose | None) -> Motion:
        restarted = jumped_back(self.stamp, stamp)
        travel = self.pose.travel(pose) if self.pose and pose and not restarted else None
        self.stamp, self.pose = stamp or self.stamp, pose
        return Motion(travel, restarted)
