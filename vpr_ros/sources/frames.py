"""What every source yields, and the options that say how to read one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pydantic import Field

from vpr_ros.arrays import Array
from vpr_ros.geometry import Pose
from vpr_ros.settings import Settings

Fix = tuple[float, float, float]  # latitude, longitude, altitude


@dataclass(frozen=True)
class Frame:
    name: str
    load: Callable[[], Array]  # decodes on request, so on any thread or never
    stamp: int | None = None
    pose: Pose | None = None
    odometry: Pose | None = None
    fix: Fix | None = None


@dataclass(frozen=True)
class Source:
    name: str
    frames: Iterable[Frame]  # can be read once
    count: int | None = None  # if it is known beforehand
    frame_id: str = ""  # the coordinate frame of the poses


class PoseOptions(Settings):
    pose_topic: str = Field(
        "", description="Odometry, PoseStamped or PoseWithCovarianceStamped; empty prefers TF."
    )
    map_frame: str = Field("map", description="The frame of poses from TF or from a file.")
    base_frame: str = Field("base_link", description="The robot's frame in TF.")


class SourceOptions(PoseOptions):
    topic: str = Field("", description="The image topic of a bag that has several.")
    odom_topic: str = Field("", description="The odometry topic of a bag that has several.")
    poses: str = Field("", description="A file of poses: TUM, KITTI, EuRoC or CSV.")
    every_frame: bool = Field(False, description="Take every frame of a bag or a video.")
