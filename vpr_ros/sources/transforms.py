"""A TF tree that answers as tf2 does. Bags are read without ROS, so tf2 itself is not at hand."""

from functools import reduce

from vpr_ros.common.geometry import SECOND, Pose, is_odometry_frame
from vpr_ros.sources.messages import Message, is_pose, pose_values, stamp_of
from vpr_ros.sources.trajectory import MAX_OVERHANG, Sample, Trajectory

HISTORY = 10 * SECOND  # tf2's default. It interpolates across any gap that is shorter
STATIC_SUFFIX = "_static"  # from a robot's TF topic to its static one


class Transforms:
    """Each frame's pose in its parent frame, either static or over time."""

    def __init__(self, keep: int | None = None) -> None:
        self.keep = keep
        self.static: dict[str, Sample] = {}
        self.moving: dict[str, Trajectory] = {}

    def add(self, message: Message, static: bool) -> None:
        for transform in message.transforms:
            parent = transform.header.frame_id.lstrip("/")
            child = transform.child_frame_id.lstrip("/")
            values = pose_values(transform)
            if not (parent and child and parent != child and is_pose(values)):
                continue
            if static:
                self.moving.pop(child, None)
                self.static[child] = Sample(0, values, parent)
            else:
                self.static.pop(child, None)
                link = self.moving.setdefault(child, Trajectory(self.keep, max_gap=HISTORY))
                link.add(stamp_of(transform), values, parent)

    def hold_corrections(self, until: int) -> None:
        """For a whole recording. A localiser may publish `map` to `odom` only when that changes."""
        for child, link in list(self.moving.items()):
            first = link.samples[0]
            is_of_the_base = is_odometry_frame(first.frame_id) and "map" not in child
            if len(link.samples) == 1 and not is_of_the_base:
                self.static[child] = first
                del self.moving[child]
            elif is_odometry_frame(child):
                link.hold(until)

    def frames(self) -> set[str]:
        return {frame for child in (*self.static, *self.moving) for frame in self.ancestry(child)}

    def ancestry(
        self, frame: str, stamp: int | None = None, overhang: int = MAX_OVERHANG
    ) -> list[str]:
        """`frame`, its parent and so on, as far as they are known at `stamp`, or else last."""
        chain = [frame]
        while (parent := self._parent(chain[-1], stamp, overhang)) and parent not in chain:
            chain.append(parent)
        return chain

    def connects(self, target: str, source: str) -> bool:
        return target != source and self._path(target, source) is not None

    def reaches(self, target: str, source: str, stamp: int) -> bool:
        """Whether waiting for more transforms can no longer improve `lookup`."""
        latest = self.latest(target, source)
        return latest is None or latest >= stamp

    def latest(self, target: str, source: str) -> int | None:
        """The last stamp for which `lookup` has all that it needs. None if nothing moves."""
        from_target, from_source = self._path(target, source) or ([], [])
        moving = self.moving.keys() & {*from_target, *from_source}
        return min((self.moving[child].samples[-1].stamp for child in moving), default=None)

    def lookup(
        self, target: str, source: str, stamp: int, overhang: int = MAX_OVERHANG
    ) -> Pose | None:
        """The pose of the frame `source` in the frame `target`."""
        path = self._path(target, source, stamp, overhang)
        if path is None:
            return None
        target_pose, source_pose = (self._compose(side, stamp, overhang) for side in path)
        return target_pose.inverse() @ source_pose

    def _parent(self, child: str, stamp: int | None, overhang: int) -> str | None:
        if child in self.static:
            return self.static[child].frame_id
        if child not in self.moving:
            return None
        link = self.moving[child]
        return link.samples[-1].frame_id if stamp is None else link.frame_at(stamp, overhang)

    def _path(
        self, target: str, source: str, stamp: int | None = None, overhang: int = MAX_OVERHANG
    ) -> tuple[list[str], list[str]] | None:
        """The frames from each of the two up to their nearest common ancestor, without that."""
        from_target = self.ancestry(target, stamp, overhang)
        from_source = self.ancestry(source, stamp, overhang)
        for index, frame in enumerate(from_source):
            if frame in from_target:
                return from_target[: from_target.index(frame)], from_source[:index]
        return None

    def _compose(self, children: list[str], stamp: int, overhang: int) -> Pose:
        """The pose of the first of `children` in the parent of the last."""
        links = [self._link(child, stamp, overhang) for child in reversed(children)]
        return reduce(Pose.__matmul__, links) if links else Pose.planar(0, 0, 0)

    def _link(self, child: str, stamp: int, overhang: int) -> Pose:
        if child in self.static:
            return Pose.of(self.static[child].values)
        pose = self.moving[child].at(stamp, overhang)
        assert pose, "a path holds only frames whose parent is known at this stamp"
        return pose
