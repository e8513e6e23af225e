"""The positions and rotations in a table's rows, in metres and radians."""

import math
from collections.abc import Collection

import numpy as np
from scipy.spatial.transform import Rotation

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError, blaming
from vpr_ros.common.geometry import SECOND
from vpr_ros.common.gps import Fix, Projection
from vpr_ros.sources.pose_files import headings
from vpr_ros.sources.pose_files.columns import (
    GEODETIC,
    HEADINGS,
    QUATERNION,
    ROTATION_MATRIX,
)
from vpr_ros.sources.pose_files.header import (
    MAX_QUATERNION_ERROR,
    REMEDY,
)
from vpr_ros.sources.pose_files.table import Rows
from vpr_ros.sources.tables import Row

NUMERIC = ("x", "y", "z", *GEODETIC, "altitude", *QUATERNION, *ROTATION_MATRIX, "roll", "pitch")
MAX_SPEED = 100.0  # metres a second. A robot at 0.1 m/s has that in millimetres


class Numbers:
    """The numeric columns, in the rows that have a position."""

    def __init__(self, rows: Rows, is_explicit: bool) -> None:
        """`is_explicit` is whether the user has named the columns for us."""
        self.rows, self.columns, self.is_explicit = rows, rows.columns, is_explicit
        names = [name for name in (*NUMERIC, *HEADINGS) if name in rows.columns]
        cells = (self._read(row, names) for row in rows.table)
        matrix = np.fromiter(cells, np.dtype((float, (len(names),))), len(rows.table))
        self.posed = ~np.isnan(matrix[:, 0])
        if "latitude" in names:  # receivers without a fix say zero for both
            self.posed &= matrix[:, :2].any(axis=1)
        if not self.posed.any():
            raise VprError(f"{rows.table.file} has no row with a position")
        self.raw = dict(zip(names, matrix[self.posed].T, strict=True))
        driven = rows.in_likely_order()
        self.order = (np.cumsum(self.posed) - 1)[driven[self.posed[driven]]]

    def positions(self) -> tuple[Array, Projection | None]:
        if "latitude" in self.columns:
            return self._projected()
        # A unit that is given for one axis holds for the others.
        units = [self.columns[axis].unit for axis in "xyz" if axis in self.columns]
        shared = next(filter(None, units), None)
        positions = np.column_stack([self._scaled(axis, shared or 1.0) for axis in "xyz"])
        if not (shared or self.is_explicit) and "time" in self.columns:
            self._check_speed(positions)
        return positions, None

    def rotations(self, positions: Array) -> tuple[Rotation | None, str]:
        """With the way in which angles were read, if they are angles."""
        if "qw" in self.columns:
            quaternions = np.column_stack([self._scaled(name) for name in QUATERNION])
            is_wrong = abs(np.linalg.norm(quaternions, axis=1) - 1) > MAX_QUATERNION_ERROR
            self._refuse(is_wrong, f"the quaternion is not of length one; {REMEDY}")
            return Rotation.from_quat(quaternions), ""
        if "r33" in self.columns:
            matrices = np.column_stack([self.raw[n] for n in ROTATION_MATRIX]).reshape(-1, 3, 3)
            is_wrong = abs(np.linalg.det(matrices) - 1) > MAX_QUATERNION_ERROR
            self._refuse(is_wrong, "not a KITTI pose, whose first three columns rotate")
            return Rotation.from_matrix(matrices), ""
        name = next((name for name in HEADINGS if name in self.columns), None)
        return self._from_angles(name, positions) if name else (None, "no headings")

    def _read(self, row: Row, names: Collection[str]) -> list[float]:
        cells = {name: row.cells[self.columns[name].number] for name in names}
        if not any(cells.get(name) for name in ("x", "y", *GEODETIC)):
            return [math.nan] * len(names)
        return [
            row.number(self.columns[name].number) if cell or name != "altitude" else math.nan
            for name, cell in cells.items()
        ]

    def _scaled(self, name: str, usual_unit: float = 1.0, absent: float = 0.0) -> Array:
        if name not in self.columns:
            return np.full(self.posed.sum(), absent)
        return self.raw[name] * (self.columns[name].unit or usual_unit)

    def _projected(self) -> tuple[Array, Projection]:
        latitudes, longitudes = map(self._scaled, GEODETIC)
        is_wrong = (abs(latitudes) > 90) | (abs(longitudes) > 180)
        self._refuse(is_wrong, "a latitude is within ±90°, and a longitude within ±180°")
        geodetic = np.column_stack([latitudes, longitudes, self._scaled("altitude", 1, math.nan)])
        projection = Projection(Fix(*geodetic[0].tolist()))
        return np.array([projection.position(Fix(*row)) for row in geodetic]), projection

    def _from_angles(self, name: str, positions: Array) -> tuple[Rotation, str]:
        column, values = self.columns[name], self.raw[name]
        tilts = [self.columns[each] for each in ("roll", "pitch") if each in self.columns]
        column = column._replace(unit=column.unit or next((t.unit for t in tilts if t.unit), None))
        unit = headings.angle_unit(column, values)
        if not column.unit and unit == 1:
            advice = "a yaw is in radians; for degrees, head its column yaw_deg"
            self._refuse(abs(values) > headings.MAX_RADIANS, advice)
        is_geographic = "latitude" in self.columns or self.columns["x"].quantity == "east"
        is_bearing = name == "bearing"
        if not (name == "yaw" and self.is_explicit):
            with blaming(self.rows.table.file):
                travel = values[self.order], positions[self.order, :2]
                is_bearing = headings.is_bearing(column, *travel, is_geographic)
        roll, pitch, yaw = self._scaled("roll", unit), self._scaled("pitch", unit), unit * values
        if is_bearing:  # in navigation, a positive pitch lifts the nose
            pitch, yaw = -pitch, headings.bearing_to_yaw(yaw)
        sense = "clockwise from north" if is_bearing else "counterclockwise from x"
        units = "degrees" if unit == headings.DEGREE else "radians"
        return Rotation.from_euler("xyz", np.column_stack([roll, pitch, yaw])), f"{units} {sense}"

    def _check_speed(self, positions: Array) -> None:
        try:
            stamps = np.array(self.rows.stamps, float)[self.posed][self.order]
        except VprError:  # it is reported if the times are needed
            return
        seconds, metres = np.diff(stamps) / SECOND, np.diff(positions[self.order], axis=0)
        speeds = np.linalg.norm(metres, axis=1)[seconds > 0] / seconds[seconds > 0]
        if len(speeds) and (speed := np.median(speeds)) > MAX_SPEED:
            raise VprError(
                f"{self.rows.table.file}: in metres and seconds, the robot would go at "
                f"{speed:.0f} m/s. Give the units: {REMEDY}"
            )

    def _refuse(self, is_wrong: Array, cause: str) -> None:
        if is_wrong.any():
            row = self.rows.table.row(int(np.flatnonzero(self.posed)[is_wrong.argmax()]))
            raise VprError(f"{row.where}: {cause}")
