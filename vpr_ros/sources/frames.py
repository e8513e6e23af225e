"""What every source yields."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import Camera
from vpr_ros.common.geometry import Pose
from vpr_ros.common.gps import Fix


@dataclass(frozen=True)
class Frame:
    name: str
    load: Callable[[], Array]  # decodes on request, so on any thread or never
    stamp: int | None = None
    pose: Pose | None = None
    odometry: Pose | None = None
    fix: Fix | None = None
    camera: Camera = field(default_factory=Camera)
    # Of the robot's other cameras at this moment, with None for one that has no frame.
    others: tuple["Frame | None", ...] = ()


@dataclass(frozen=True)
class Source:
    name: str
    frames: Iterable[Frame]  # can be read once
    count: int | None = None  # if it is known beforehand
    frame_id: str = ""  # the coordinate frame of the poses
    has_odometry: bool = False
    pose_warning: str = ""  # why the poses are not in the map's frame, for whoever stores them
