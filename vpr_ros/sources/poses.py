"""Files of poses, and how their rows pair with frames: by name, by time or in order."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.spatial.transform import Rotation

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose, nanoseconds
from vpr_ros.sources.folder import SUFFIXES
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.tables import Row, Table, is_number, read_table
from vpr_ros.sources.trajectory import Trajectory

Columns = dict[str, int]

ALIASES = {
    "name": "file filename image img imagename imagefile path",
    "time": "t timestamp stamp times timestamps",
    "x": "tx px posx positionx prsrx easting east",
    "y": "ty py posy positiony prsry northing north",
    "z": "tz pz posz positionz prsrz",
    "yaw": "theta heading yawrad",
    "degrees": "yawdeg thetadeg headingdeg",
    **{f"q{axis}": f"qrs{axis} orientation{axis}" for axis in "xyzw"},
}
MEANINGS = {alias: name for name, known in ALIASES.items() for alias in (name, *known.split())}
HEADERLESS = {  # by whether a row starts with a name, and by its width
    (True, 3): "name x y",
    (True, 4): "name x y yaw",
    (True, 8): "name x y z qx qy qz qw",
    (True, 17): "name matrix",  # RobotCar Seasons v2
    (False, 2): "x y",
    (False, 7): "x y z qx qy qz qw",
    (False, 8): "time x y z qx qy qz qw",  # TUM
    (False, 12): "matrix",  # KITTI
    (False, 17): "time x y z qw qx qy qz",  # EuRoC
}


def with_poses(frames: Iterable[Frame], count: int | None, file: Path) -> Iterator[Frame]:
    table = read_table(file)
    columns = _columns(table, file)
    poses = [_pose(row, columns) for row in table.rows]
    if "name" in columns:
        return _by_name(frames, table.rows, columns["name"], poses, file)
    stamps = [nanoseconds(r.text(columns["time"])) for r in table.rows] if "time" in columns else []
    return _by_time_or_order(frames, count, stamps, poses, file)


def name_key(name: str) -> str:
    """What two spellings of one image's name share."""
    path = PureWindowsPath(unicodedata.normalize("NFC", name).lower())
    return path.stem if path.suffix in SUFFIXES else path.name


def _columns(table: Table, file: Path) -> Columns:
    first = table.rows[0]
    columns: Columns = {}
    for index, title in enumerate(table.header):
        name = MEANINGS.get(re.sub(r"[\[(].*|[\W_]", "", title))
        if name == "yaw" and re.search("deg|°", title):
            name = "degrees"
        if name and index >= len(first.cells):
            raise VprError(f"{first.where}: no value in the column '{title}'")
        if name:
            columns.setdefault(name, index)
    named = not is_number(first.cells[0])
    if "x" in columns and "y" in columns:
        turn = columns.keys() & {"qx", "qy", "qz", "qw"}
        if 0 < len(turn) < 4:
            raise VprError(f"{file}: the header has {sorted(turn)}, but needs qx, qy, qz and qw")
        return {"name": 0} | columns if named and 0 not in columns.values() else columns
    layout = HEADERLESS.get((named, len(first.cells)))
    if layout is None or (table.header and len(first.cells) < 7):
        raise VprError(
            f"{first.where}: cannot tell what these {len(first.cells)} columns hold; give them a "
            "header from: file, time, x, y, z, yaw, qx, qy, qz, qw"
        )
    if (named, len(first.cells)) == (True, 8) and not _unit(table, 4) and _unit(table, 1):
        layout = "name qw qx qy qz x y z inverse"  # Seasons: from the world to the camera
    return {name: index for index, name in enumerate(layout.split())}


def _unit(table: Table, start: int) -> bool:
    """Whether four columns could hold quaternions."""
    lengths = (math.hypot(*map(row.number, range(start, start + 4))) for row in table.rows[:100])
    return all(abs(length - 1) < 0.05 for length in lengths)


def _pose(row: Row, columns: Columns) -> Pose:
    if "matrix" in columns:
        matrix = np.reshape([row.number(columns["matrix"] + i) for i in range(12)], (3, 4))
        if abs(np.linalg.det(matrix[:, :3]) - 1) > 0.05:
            raise VprError(f"{row.where}: not a KITTI pose, whose first three columns rotate")
        return Pose(matrix[:, 3], Rotation.from_matrix(matrix[:, :3]))
    value = {
        name: row.number(i)
        for name, i in columns.items()
        if name not in ("name", "time", "inverse")
    }
    position = [value["x"], value["y"], value.get("z", 0.0)]
    if "qw" in value:
        quaternion = [value[f"q{axis}"] for axis in "xyzw"]
        if abs(math.hypot(*quaternion) - 1) > 0.05:
            raise VprError(f"{row.where}: the quaternion {quaternion} is not of length one")
        pose = Pose.of(position + quaternion)
        return pose.inverse() if "inverse" in columns else pose
    if abs(value.get("yaw", 0)) > 4 * math.pi:
        raise VprError(f"{row.where}: a yaw is in radians; for degrees, head its column yaw_deg")
    yaw = value.get("yaw", math.radians(value.get("degrees", 0)))
    return Pose(np.array(position), Rotation.from_rotvec([0, 0, yaw]))


def _by_name(
    frames: Iterable[Frame], rows: list[Row], column: int, poses: list[Pose], file: Path
) -> Iterator[Frame]:
    known: dict[str, Pose] = {}
    for row, pose in zip(rows, poses, strict=True):
        if known.setdefault(name_key(row.cells[column]), pose).values() != pose.values():
            raise VprError(f"{row.where}: a second pose for {row.cells[column]}")
    for frame in frames:
        if name_key(frame.name) not in known:
            raise VprError(f"{file} has no pose for {frame.name}")
        yield replace(frame, pose=known[name_key(frame.name)])


def _by_time_or_order(
    frames: Iterable[Frame], count: int | None, stamps: list[int], poses: list[Pose], file: Path
) -> Iterator[Frame]:
    trajectory, posed = Trajectory(), False
    for stamp, pose in zip(stamps, poses, strict=False):
        trajectory.add(stamp, pose.values())
    for index, frame in enumerate(frames):
        if stamps and frame.stamp is not None:
            found = trajectory.at(frame.stamp)
        elif len(poses) == count and index < count:
            found = poses[index]
        else:
            raise VprError(
                f"{file} has {len(poses)} poses for {count} frames, and no names or times pair them"
            )
        posed |= found is not None
        yield replace(frame, pose=found)
    if not posed:
        raise VprError(f"the times in {file} do not overlap those of the frames")
