"""How the rows of a file of poses pair with frames: by name, by time or in order."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PureWindowsPath

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose
from vpr_ros.sources.folder import SUFFIXES
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.pose_table import PoseTable
from vpr_ros.sources.trajectory import Trajectory

Paired = Iterator[tuple[Frame, Pose | None]]


def with_poses(frames: Iterable[Frame], count: int | None, table: PoseTable) -> Iterator[Frame]:
    """Latitudes and longitudes become fixes, which get their poses from a map's origin."""
    is_named = "name" in table.columns
    for frame, pose in (
        _by_name(frames, table) if is_named else _by_time_or_order(frames, count, table)
    ):
        yield _posed(frame, pose, table)


def _posed(frame: Frame, pose: Pose | None, table: PoseTable) -> Frame:
    """The frames of the robot's other cameras get the same pose."""
    frame = replace(
        frame, others=tuple(each and _posed(each, pose, table) for each in frame.others)
    )
    if table.projection:
        return replace(frame, pose=None, fix=table.fix(pose) if pose else None)
    return replace(frame, pose=pose)


def name_key(name: str) -> str:
    """What two spellings of one image's name share."""
    path = PureWindowsPath(unicodedata.normalize("NFC", name).lower())
    return path.stem if path.suffix in SUFFIXES else path.name


def poses_by_key(table: PoseTable, column: str) -> dict[str, Pose | None]:
    """By the `name_key` of each cell of a column."""
    known: dict[str, Pose | None] = {}
    for row, pose in zip(table.rows, table.poses, strict=True):
        cell = row.cells[table.columns[column]]
        first = known.setdefault(name_key(cell), pose)
        if (first and first.values()) != (pose and pose.values()):
            raise VprError(f"{row.where}: a second pose for {cell}")
    return known


def trajectory_of(table: PoseTable) -> Trajectory:
    """It is empty if the table has no times."""
    trajectory = Trajectory()
    for stamp, pose in zip(table.stamps(), table.poses, strict=False):
        if pose:
            trajectory.add(stamp, pose.values())
    return trajectory


def _by_name(frames: Iterable[Frame], table: PoseTable) -> Paired:
    known = poses_by_key(table, "name")
    for frame in frames:
        if name_key(frame.name) not in known:
            raise VprError(f"{table.file} has no pose for {frame.name}")
        yield frame, known[name_key(frame.name)]


def _by_time_or_order(frames: Iterable[Frame], count: int | None, table: PoseTable) -> Paired:
    trajectory, poses, posed = trajectory_of(table), table.poses, False
    for index, frame in enumerate(frames):
        if trajectory.samples and frame.stamp is not None:
            found = trajectory.at(frame.stamp)
        elif len(poses) == count and index < count:
            found = poses[index]
        else:
            raise VprError(
                f"{table.file} has {len(poses)} poses for {count} frames, "
                "and no names or times pair them"
            )
        posed |= found is not None
        yield frame, found
    if not posed:
        raise VprError(f"the times in {table.file} do not overlap those of the frames")
