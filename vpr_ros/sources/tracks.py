"""Where the robot was, from TF, pose and NavSatFix messages, whether live or in a bag."""

import math
from collections import deque
from dataclasses import replace
from functools import reduce

from vpr_ros.geometry import SECOND, Pose, Trajectory
from vpr_ros.sources.frames import Fix, Frame
from vpr_ros.sources.messages import Message, pose_values, stamp_of
from vpr_ros.sources.options import PoseOptions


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
            elif isinstance(
                link := self.links.setdefault(child, Trajectory(self.keep)), Trajectory
            ):
                link.add(stamp_of(transform), values)

    def ancestry(self, frame: str) -> list[str]:
        chain = [frame]
        while chain[-1] in self.parents and self.parents[chain[-1]] not in chain:
            chain.append(self.parents[chain[-1]])
        return chain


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

    def chain(self) -> list[Pose | Trajectory]:
        """What leads from `frame_id` to the robot."""
        frame_id, base = self.frame_id, self.options.base_frame
        if (
            not self.options.pose_topic
            and frame_id in (above := self.transforms.ancestry(base))[1:]
        ):
            return [self.transforms.links[child] for child in above[: above.index(frame_id)]][::-1]
        return [self.poses if frame_id == self.frames["poses"] else self.odometry]

    def reaches(self, stamp: int) -> bool:
        return all(isinstance(link, Pose) or link.reaches(stamp) for link in self.chain())

    def pose(self, stamp: int) -> Pose | None:
        steps = [link if isinstance(link, Pose) else link.at(stamp) for link in self.chain()]
        known = [step for step in steps if step]
        return reduce(Pose.__matmul__, known) if len(known) == len(steps) else None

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
