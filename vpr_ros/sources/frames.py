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
    moment: int = 0  # of a bag's frame, on a clock that all its topics share and that never jumps


@dataclass(frozen=True)
class PoseOrigin:
    """Where a source's poses come from, for whoever stores them."""

    text: str = ""
    has_headings: bool = True
    warning: str = ""  # such as why they are not in the map's frame
    fault: str = ""  # why they must not be stored
    is_trusted: bool = False  # the user vouches for them, whatever the pictures show


@dataclass
class Tally:
    """Complete once the source's frames have been read."""

    frames: int = 0  # also those that were no keyframes


@dataclass(frozen=True)
class Source:
    name: str
    frames: Iterable[Frame]  # can be read once
    count: int | None = None  # if it is known beforehand
    frame_id: str = ""  # the coordinate frame of the poses
    has_odometry: bool = False
    origin: PoseOrigin = PoseOrigin()
    tally: Tally = field(default_factory=Tally)
