"""Where the robot was, from TF, pose and NavSatFix messages, whether live or in a bag."""

from dataclasses import replace
from typing import NamedTuple

from vpr_ros.common.errors import unknown
from vpr_ros.common.geometry import Pose, is_odometry_frame
from vpr_ros.sources.fixes import Fixes
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.messages import Message, is_pose, pose_values, stamp_of
from vpr_ros.sources.options import PoseOptions
from vpr_ros.sources.trajectory import Trajectory
from vpr_ros.sources.transforms import HISTORY, Transforms


class PoseSource(NamedTuple):
    frame_id: str  # empty while there are no poses
    trajectory: Trajectory | None  # of a topic; None if the poses are looked up in TF


class Tracks:
    """Everything known about the robot's motion, to be attached to frames by their stamps."""

    def __init__(self, options: PoseOptions, keep: int | None = None) -> None:
        self.options = options
        self.map_frame = options.map_frame.lstrip("/")
        self.base_frame = options.base_frame.lstrip("/")
        self.transforms = Transforms(keep)
        self.poses, self.odometry = Trajectory(keep), Trajectory(keep)
        self.fixes = Fixes(keep)

    def add_pose(self, message: Message) -> None:
        _add(self.poses, message)

    def add_odometry(self, message: Message) -> None:
        _add(self.odometry, message)

    def forget(self) -> None:
        """For when time has jumped back. Static transforms stay, as they are not sent again."""
        for history in (self.poses.samples, self.odometry.samples, self.fixes.samples):
            history.clear()
        self.transforms.moving.clear()

    @property
    def frame_id(self) -> str:
        """The best frame in which the robot's pose is known: a map's, else the odometry's."""
        return self.source().frame_id

    @property
    def max_gap(self) -> int:
        """The longest silence, in nanoseconds, across which poses are interpolated."""
        trajectory = self.source().trajectory
        return trajectory.max_gap if trajectory else HISTORY

    def fallback_warning(self) -> str:
        """Why the poses are not in `map_frame`, unless they are or the user chose others."""
        frame_id, trajectory = self.source()
        if self.options.pose_topic or frame_id == self.map_frame:
            return ""
        if not frame_id and self.map_frame in self.transforms.frames():
            return f"there are no poses; {self._why_no_tf()}"
        if trajectory is self.odometry or is_odometry_frame(frame_id):
            fault = f"poses are in '{frame_id}', which drifts and moves at each boot"
            return f"{fault}; {self._why_no_tf()}"
        return ""

    def reaches(self, stamp: int) -> bool:
        """Whether waiting for more messages can no longer improve the pose at `stamp`."""
        frame_id, trajectory = self.source()
        if trajectory:
            return trajectory.reaches(stamp)
        return self.transforms.reaches(frame_id, self.base_frame, stamp)

    def pose(self, stamp: int) -> Pose | None:
        """The robot's base in `frame_id`."""
        frame_id, trajectory = self.source()
        if trajectory:
            return trajectory.at(stamp) if trajectory.frame_at(stamp) == frame_id else None
        return self.transforms.lookup(frame_id, self.base_frame, stamp)

    def annotate(self, frame: Frame) -> Frame:
        if (stamp := frame.stamp) is None:
            return frame
        return replace(
            frame,
            pose=self.pose(stamp),
            odometry=self.odometry.at(stamp),
            fix=self.fixes.at(stamp),
            others=tuple(other and self.annotate(other) for other in frame.others),
        )

    def source(self) -> PoseSource:
        if self.options.pose_topic:
            return PoseSource(_latest_frame(self.poses), self.poses)
        if self.transforms.connects(self.map_frame, self.base_frame):
            return PoseSource(self.map_frame, None)
        if self.poses.samples:
            return PoseSource(_latest_frame(self.poses), self.poses)
        if self.odometry.samples:
            return PoseSource(_latest_frame(self.odometry), self.odometry)
        for frame in self.transforms.ancestry(self.base_frame)[1:]:
            if is_odometry_frame(frame):
                return PoseSource(frame, None)
        return PoseSource("", self.poses)

    def _why_no_tf(self) -> str:
        frames = self.transforms.frames()
        if frames and self.base_frame not in frames:
            return f"set base_frame or tf_topic: {unknown('TF frame', self.base_frame, frames)}"
        return (
            f"TF does not lead from '{self.map_frame}' to '{self.base_frame}': "
            "run your localiser or SLAM while recording, or set map_frame"
        )


def _add(trajectory: Trajectory, message: Message) -> None:
    if is_pose(values := pose_values(message)):
        trajectory.add(stamp_of(message), values, message.header.frame_id.lstrip("/") or "odom")


def _latest_frame(trajectory: Trajectory) -> str:
    return trajectory.samples[-1].frame_id if trajectory.samples else ""
