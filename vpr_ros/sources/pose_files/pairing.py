"""How the rows of a file of poses pair with frames: by name, by time or in order."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.keyframes import jumped_back
from vpr_ros.sources.pose_files.names import RowsByName
from vpr_ros.sources.pose_files.table import PoseTable

Paired = Iterator[tuple[Frame, Pose | None]]


def with_poses(
    frames: Iterable[Frame], count: int | None, table: PoseTable, folder: Path = Path()
) -> Iterator[Frame]:
    """Latitudes and longitudes become fixes, which get their poses from a map's origin."""
    for frame, pose in _paired(iter(frames), count, table, folder):
        yield _posed(frame, pose and table.of_base(pose, frame.camera), table)


def _paired(frames: Iterator[Frame], count: int | None, table: PoseTable, folder: Path) -> Paired:
    if not (first := next(frames, None)):
        return iter(())
    frames, has_times = chain([first], frames), table.has("time") and first.stamp is not None
    if table.has("name"):
        names = RowsByName(table)
        if not has_times or names.find(str(folder / first.name)) is not None:
            return _by_name(frames, names, folder)
    return _by_time(frames, table) if has_times else _in_order(frames, count, table)


def _posed(frame: Frame, pose: Pose | None, table: PoseTable) -> Frame:
    """The frames of the robot's other cameras get the same pose."""
    frame = replace(
        frame, others=tuple(each and _posed(each, pose, table) for each in frame.others)
    )
    if table.projection:
        return replace(frame, pose=None, fix=table.fix(pose) if pose else None)
    return replace(frame, pose=pose)


def _by_name(frames: Iterable[Frame], names: RowsByName, folder: Path) -> Paired:
    table, owners = names.table, dict[int, str]()
    for frame in frames:
        row = names.find(str(folder / frame.name))
        if row is None:
            title = table.rows.columns["name"].title
            raise VprError(f"{table.file} has no pose for {frame.name} in its column '{title}'")
        owner = Path(owners.setdefault(row, frame.name))
        if owner.parent != Path(frame.name).parent:
            raise VprError(f"{table.where(row)}: is this {owner} or {frame.name}? Add its folder")
        yield frame, table.pose(row)


def _by_time(frames: Iterable[Frame], table: PoseTable) -> Paired:
    trajectory, is_any_posed, latest = table.trajectory(), False, 0
    for frame in frames:
        if jumped_back(latest, frame.stamp):
            raise VprError(
                f"the stamps start again at {frame.name}, so the times in {table.file} do not say "
                "which frame a pose is of; split the recording there"
            )
        latest = frame.stamp or 0
        pose = trajectory.at(latest)
        is_any_posed |= pose is not None
        yield frame, pose
    if not is_any_posed:
        first, last = (trajectory.samples[index].stamp / SECOND for index in (0, -1))
        raise VprError(
            f"the times in {table.file}, from {first:.1f} to {last:.1f} s, do not overlap those of "
            f"the frames, which end at {latest / SECOND:.1f} s. Shift them, or leave them out with "
            "--columns to pair in order"
        )


def _in_order(frames: Iterable[Frame], count: int | None, table: PoseTable) -> Paired:
    mismatch = VprError(
        f"{table.file} has {len(table)} poses for {count} frames, and no names or times pair them"
    )
    if len(table) != count:
        raise mismatch
    rows = iter(table.rows.in_order().tolist())
    numbers = _own_numbers(table)
    for frame in frames:
        if (row := next(rows, None)) is None:  # a video's count may be an estimate
            raise mismatch
        digits = re.findall(r"\d+", Path(frame.name).stem)
        if numbers and digits and numbers[row] not in map(int, digits):
            raise VprError(
                f"{table.where(row)}: in order, this row is of {frame.name}, but its number is "
                f"{numbers[row]:g}. Add file names, or leave the numbers out with --columns"
            )
        yield frame, table.pose(row)
    if next(rows, None) is not None:
        raise VprError(f"{table.file} has more poses than there are frames that can be read")


def _own_numbers(table: PoseTable) -> list[float]:
    """Those of the rows, unless they only count the rows from 0 or 1."""
    if table.has("time") or not table.has("number"):
        return []
    numbers = table.rows.numbers
    return [] if min(numbers) <= 1 and max(numbers) - min(numbers) < len(numbers) else numbers
