"""Read a file of poses: which column is which, and the pose in each row."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose, nanoseconds
from vpr_ros.common.gps import Fix, Projection
from vpr_ros.sources.tables import Row, Table, is_number, read_table

Columns = dict[str, int]

ALIASES = {
    "name": "file filename image img imagename imagefile path",
    "time": "t timestamp stamp times timestamps",
    "x": "tx px posx positionx prsrx easting east",
    "y": "ty py posy positiony prsry northing north",
    "z": "tz pz posz positionz prsrz",
    "latitude": "lat latdeg latitudedeg gpslatitude",
    "longitude": "lon lng long londeg longitudedeg gpslongitude",
    "altitude": "alt altm elevation ele height gpsaltitude",
    "place": "",  # its number in a map
    "yaw": "theta heading yawrad",
    "degrees": "yawdeg thetadeg headingdeg",
    **{f"q{axis}": f"qrs{axis} orientation{axis}" for axis in "xyzw"},
}
MEANINGS = {alias: name for name, known in ALIASES.items() for alias in (name, *known.split())}
GEODETIC = ("latitude", "longitude", "altitude")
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


@dataclass(frozen=True)
class PoseTable:
    file: Path
    rows: list[Row]
    columns: Columns
    poses: list[Pose | None]  # one for each row. A row may say that there is none
    projection: Projection | None  # that has made metres of latitudes and longitudes

    @property
    def has_orientation(self) -> bool:
        return bool(self.columns.keys() & {"yaw", "degrees", "qw", "matrix"})

    def stamps(self) -> list[int]:
        """Empty if there are none."""
        column = self.columns.get("time")
        return [] if column is None else [nanoseconds(row.text(column)) for row in self.rows]

    def fix(self, pose: Pose) -> Fix:
        """From a pose of a table with a `projection`, back to what the file says."""
        assert self.projection
        orientation = pose.rotation.as_quat().tolist() if self.has_orientation else None
        return self.projection.fix(pose.position)._replace(orientation=orientation)


def read_pose_table(file: Path) -> PoseTable:
    table = read_table(file)
    columns = _columns(table, file)
    posed = [row for row in table.rows if _has_position(row, columns)]
    if not posed:
        raise VprError(f"{file} has no row with a position")
    projection = Projection(_fix(posed[0], columns)) if "latitude" in columns else None
    poses = [
        _pose(row, columns, projection) if _has_position(row, columns) else None
        for row in table.rows
    ]
    return PoseTable(file, table.rows, columns, poses, projection)


def _columns(table: Table, file: Path) -> Columns:
    first = table.rows[0]
    columns: Columns = {}
    for index, title in enumerate(table.header):
        name = MEANINGS.get(re.sub(r"[\[(].*|[\W_]", "", title))
        if name == "yaw" and re.search("deg|°", title):
            name = "degrees"
        if name in GEODETIC and index >= len(first.cells):  # as `vpr map list` without GPS
            continue
        if name and index >= len(first.cells):
            raise VprError(f"{first.where}: no value in the column '{title}'")
        if name:
            columns.setdefault(name, index)
    named = not is_number(first.cells[0])
    if columns.keys() >= {"x", "y"}:  # metres are preferred to degrees
        columns = {name: index for name, index in columns.items() if name not in GEODETIC}
    if columns.keys() >= {"x", "y"} or columns.keys() >= {"latitude", "longitude"}:
        turn = columns.keys() & {"qx", "qy", "qz", "qw"}
        if 0 < len(turn) < 4:
            raise VprError(f"{file}: the header has {sorted(turn)}, but needs qx, qy, qz and qw")
        return {"name": 0} | columns if named and 0 not in columns.values() else columns
    layout = HEADERLESS.get((named, len(first.cells)))
    if layout is None or (table.header and len(first.cells) < 7):
        raise VprError(
            f"{first.where}: cannot tell what these {len(first.cells)} columns hold; give them a "
            "header from: file, time, x, y, z, latitude, longitude, yaw, qx, qy, qz, qw"
        )
    if (named, len(first.cells)) == (True, 8) and not _unit(table, 4) and _unit(table, 1):
        layout = "name qw qx qy qz x y z inverse"  # Seasons: from the world to the camera
    return {name: index for index, name in enumerate(layout.split())}


def _has_position(row: Row, columns: Columns) -> bool:
    names = columns.keys() & {"x", "y", "latitude", "longitude", "matrix"}
    if not any(row.cells[columns[name]] for name in names):
        return False
    return "latitude" not in columns or not _fix(row, columns).is_void()


def _unit(table: Table, start: int) -> bool:
    """Whether four columns could hold quaternions."""
    lengths = (math.hypot(*map(row.number, range(start, start + 4))) for row in table.rows[:100])
    return all(abs(length - 1) < 0.05 for length in lengths)


def _pose(row: Row, columns: Columns, projection: Projection | None) -> Pose:
    if "matrix" in columns:
        matrix = np.reshape([row.number(columns["matrix"] + i) for i in range(12)], (3, 4))
        if abs(np.linalg.det(matrix[:, :3]) - 1) > 0.05:
            raise VprError(f"{row.where}: not a KITTI pose, whose first three columns rotate")
        return Pose(matrix[:, 3], Rotation.from_matrix(matrix[:, :3]))
    value = {
        name: row.number(i)
        for name, i in columns.items()
        if name not in ("name", "time", "place", "inverse", *GEODETIC)
    }
    if projection:
        position = projection.position(_fix(row, columns)).tolist()
    else:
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


def _fix(row: Row, columns: Columns) -> Fix:
    has_altitude = "altitude" in columns and row.cells[columns["altitude"]]
    altitude = row.number(columns["altitude"]) if has_altitude else math.nan
    fix = Fix(row.number(columns["latitude"]), row.number(columns["longitude"]), altitude)
    if not fix.is_on_earth():
        raise VprError(f"{row.where}: a latitude is within ±90°, and a longitude within ±180°")
    return fix
