"""Where the robot was, from TF, pose and NavSatFix messages, whether live or in a bag."""

import math
from collections import deque
from dataclasses import replace

from vpr_ros.geometry import SECOND, Pose, Trajectory
from vpr_ros.sources.frames import Fix, Frame, PoseOptions
from vpr_ros.sources.messages import Message, pose_values, stamp_of


class Transforms:
    """A TF tree."""

    def __init__(self, keep: int | None) -> None:
        self.keep = keep
        self.parents: dict[str, str] = {}
        self.links: dict[str, Pose | Trajectory] = {}

    def add(self, message: Message, static: bool) -> None:
        for transform in message.transforms:
            child, values = transform.child_frame_id.lstrip("/"), pose_values(transform)
            if not is_pose(values):
                continue
            self.parents[child] = transform.header.frame_id.lstrip("/")
            if static:
                self.links[child] = Pose.of(values)
            elif isinstance(link := self.links.setdefault(child, Trajectory(self.keep)), Trajectory):
                link.add(stamp_of(transform), values)

    def ancestry(self, frame: str) -> list[str]:
        chain = [frame]
        while chain[-1] in self.parents and self.parents[chain[-1]] not in chain:
            chain.append(self.parents[chain[-1]])
        return chain

    def lookup(self, ancestor: str, frame: str, stamp: int) -> Pose | None:
        if ancestor not in (chain := self.ancestry(frame)):
            return None
        pose = Pose.planar(0, 0, 0)
        for child in chain[: chain.index(ancestor)]:
            link = self.links[child]
            if (step := link if isinstance(link, Pose) else link.at(stamp)) is None:
                return None
            pose = step @ pose
        return pose


class Tracks:
    """Everything known about the robot's motion, to be attached to frames by their stamps."""

    def __init__(self, options: PoseOptions, keep: int | None = None) -> None:
        self.options = options
        self.transforms = Transforms(keep)
        self.poses, self.odometry = Trajectory(keep), Trajectory(keep)
        self.frames = {"poses": "", "odometry": ""}
        self.fixes: deque[tuple[int, Fix]] = deque(maxlen=keep and 1000)

    def add_pose(self, message: Message, track: str = "poses") -> None:
        if is_pose(values := pose_values(message)):
            getattr(self, track).add(stamp_of(message), values)
            self.frames[track] = message.header.frame_id.lstrip("/") or "odom"

    def add_odometry(self, message: Message) -> None:
        self.add_pose(message, "odometry")

    def add_fix(self, message: Message) -> None:
        fix = (message.latitude, message.longitude, message.altitude)
        if message.status.status >= 0 and math.isfinite(fix[0] + fix[1]):
            self.fixes.append((stamp_of(message), fix))

    @property
    def frame_id(self) -> str:
        """The best frame in which the robot's pose is known: a map's, else the odometry's."""
        if self.options.pose_topic:
            return self.frames["poses"]
        above = self.transforms.ancestry(self.options.base_frame)[1:]
        if self.options.map_frame in above:
            return self.options.map_frame
        odometric = next((frame for frame in above if "odom" in frame), "")
        return self.frames["poses"] or self.frames["odometry"] or odometric

    def pose(self, stamp: int) -> Pose | None:
        frame_id = self.frame_id
        if self.options.pose_topic:
            return self.poses.at(stamp)
        return (
            self.transforms.lookup(frame_id, self.options.base_frame, stamp) if frame_id else None
        ) or next(
            (getattr(self, k).at(stamp) for k, name in self.frames.items() if name == frame_id), None
        )

    def annotate(self, frame: Frame) -> Frame:
        if (stamp := frame.stamp) is None:
            return frame
        time, fix = min(self.fixes, key=lambda f: abs(f[0] - stamp), default=(stamp, None))
        return replace(
            frame,
            pose=self.pose(stamp),
            odometry=self.odometry.at(stamp),
            fix=fix if abs(time - stamp) <= SECOND else None,
        )


def is_pose(values: list[float]) -> bool:
    """Drivers that have not started yet publish NaN, or a quaternion of zeros."""
    return math.isfinite(sum(values)) and any(values[3:])
