"""The positions and rotations in a table's rows, in metres and radians."""

import math
from collections.abc import Collection

import numpy as np
from scipy.spatial.transform import Rotation

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError, blaming
from vpr_ros.common.geometry import SECOND
from vpr_ros.common.gps import Fix, Projection
from vpr_ros.sources.jumps import jumps_back_and_forth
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
NED_IN_ENU = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
FORWARD_RIGHT_DOWN = Rotation.from_rotvec([math.pi, 0, 0])  # in a body's usual axes
INVALID = ("0", "false", "no")
MAX_STEP_DEGREES, CITY_DEGREES = 1e-3, 0.1  # about 100 m, and 10 km
MIN_STEPS = 4  # that a route spans, unlike the jitter of a parked robot
MAX_SPEED = 100.0  # metres a second. A robot at 0.1 m/s has that in millimetres


class Numbers:
    """The numeric columns, in the rows that have a position."""

    def __init__(self, rows: Rows, is_explicit: bool) -> None:
        """`is_explicit` is whether the user has named the columns for us."""
        self.rows, self.columns, self.is_explicit = rows, rows.columns, is_explicit
        quantities = {column.quantity for column in rows.columns.values()}
        self.is_geographic = bool(quantities & {"east", "latitude"})
        self.is_ned = "down" in quantities  # north, east, down; the body has x ahead and z down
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
        # A unit that is given for x or y holds for the other axes, but not for an altitude.
        shared = self.columns["x"].unit or self.columns["y"].unit
        x, y = (self._scaled(axis, shared or 1) for axis in "xy")
        is_altitude = "z" in self.columns and self.columns["z"].quantity == "altitude"
        z = self._scaled("z", 1 if is_altitude else shared or 1)
        positions = np.column_stack([x, y, -z if self.is_ned else z])
        if not (shared or self.is_explicit or self.is_geographic):
            self._check_not_degrees(positions[self.order, :2])
        if "time" in self.columns and "name" not in self.columns:
            self._check_motion(positions, has_units=bool(shared or self.is_explicit))
        return positions, None

    def rotations(self, positions: Array) -> tuple[Rotation | None, str]:
        """With the way in which angles were read, if they are angles."""
        if "qw" in self.columns:
            quaternions = np.column_stack([self._scaled(name) for name in QUATERNION])
            is_wrong = abs(np.linalg.norm(quaternions, axis=1) - 1) > MAX_QUATERNION_ERROR
            self._refuse(is_wrong, f"the quaternion is not of length one; {REMEDY}")
            return self._in_enu(Rotation.from_quat(quaternions), positions), ""
        if "r33" in self.columns:
            matrices = np.column_stack([self.raw[n] for n in ROTATION_MATRIX]).reshape(-1, 3, 3)
            is_wrong = abs(np.linalg.det(matrices) - 1) > MAX_QUATERNION_ERROR
            self._refuse(is_wrong, "not a KITTI pose, whose first three columns rotate")
            return Rotation.from_matrix(matrices), ""
        name = next((name for name in HEADINGS if name in self.columns), None)
        return self._from_angles(name, positions) if name else (None, "no headings")

    def _read(self, row: Row, names: Collection[str]) -> list[float]:
        cells = {name: row.cells[self.columns[name].number] for name in names}
        flag = row.cells[self.columns["valid"].number] if "valid" in self.columns else ""
        if flag.lower() in INVALID or not any(cells.get(name) for name in ("x", "y", *GEODETIC)):
            return [math.nan] * len(names)
        return [
            row.number(self.columns[name].number) if cell or name != "altitude" else math.nan
            for name, cell in cells.items()
        ]

    def _scaled(self, name: str, usual_unit: float = 1.0, absent: float = 0.0) -> Array:
        if name not in self.columns:
            return np.full(self.posed.sum(), absent)
        return self.raw[name] * (self.columns[name].unit or usual_unit)

    def _signed(self, name: str) -> Array:
        """A latitude or a longitude, whose hemisphere may have a column of its own."""
        if f"{name} side" not in self.columns:
            return self._scaled(name)
        sides = np.array([cell[:1].lower() for cell in self.rows.cells(f"{name} side")])
        return np.where(np.isin(sides[self.posed], ["s", "w"]), -1, 1) * abs(self._scaled(name))

    def _in_enu(self, rotations: Rotation, positions: Array) -> Rotation:
        if self.is_ned:
            return NED_IN_ENU * rotations * FORWARD_RIGHT_DOWN
        if self.is_geographic and not self.is_explicit:
            x, y, _ = rotations.apply([1, 0, 0]).T
            self._is_bearing("the quaternion", np.arctan2(y, x), positions, by_custom=False)
        return rotations

    def _is_bearing(
        self, title: str, radians: Array, positions: Array, by_custom: bool | None
    ) -> bool:
        with blaming(self.rows.table.file):
            driven = radians[self.order], positions[self.order, :2]
            return headings.is_bearing(title, *driven, by_custom)

    def _projected(self) -> tuple[Array, Projection]:
        latitudes, longitudes = map(self._signed, GEODETIC)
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
        roll, pitch, yaw = self._scaled("roll", unit), self._scaled("pitch", unit), unit * values
        if name == "heading":  # navigation has it in degrees from north, robotics in radians from x
            is_degrees = unit == headings.DEGREE
            custom = is_degrees if is_degrees == self.is_geographic else None
            is_bearing = self._is_bearing(column.title, yaw, positions, self.is_ned or custom)
        elif name == "yaw" and self.is_geographic and not self.is_explicit:
            is_bearing = self._is_bearing(column.title, yaw, positions, self.is_ned)
        else:
            is_bearing = name == "bearing" or self.is_ned
        if is_bearing:  # in navigation, a positive pitch lifts the nose
            pitch, yaw = -pitch, headings.bearing_to_yaw(yaw)
        sense = "clockwise from north" if is_bearing else "counterclockwise from x"
        units = "degrees" if unit == headings.DEGREE else "radians"
        return Rotation.from_euler("xyz", np.column_stack([roll, pitch, yaw])), f"{units} {sense}"

    def _check_not_degrees(self, plane: Array) -> None:
        """GIS programs call longitude and latitude x and y."""
        if len(plane) < MIN_STEPS or not ((abs(plane) > 1) & (abs(plane) <= 180)).all():
            return
        steps = np.linalg.norm(np.diff(plane, axis=0), axis=1)
        extent = np.ptp(plane, axis=0).max()
        if steps.max() < MAX_STEP_DEGREES and MIN_STEPS * np.median(steps) < extent < CITY_DEGREES:
            raise VprError(
                f"{self.rows.table.file}: its route spans {extent:.2g}, so x and y seem to be "
                "degrees. With --columns, call them 'longitude' and 'latitude', or else 'x' and 'y'"
            )

    def _check_motion(self, positions: Array, has_units: bool) -> None:
        try:
            times = np.array(self.rows.stamps, float)[self.posed] / SECOND
        except VprError:  # it is reported if the times are needed
            return
        order, file = np.argsort(times, kind="stable"), self.rows.table.file
        if jumps_back_and_forth(positions[order], times[order]):
            raise VprError(
                f"{file}: over time, its poses jump back and forth. Keep only the rows of one "
                "robot, one frame and one run"
            )
        seconds, metres = np.diff(times[order]), np.diff(positions[order], axis=0)
        speeds = np.linalg.norm(metres, axis=1)[seconds > 0] / seconds[seconds > 0]
        if not has_units and len(speeds) and (speed := np.median(speeds)) > MAX_SPEED:
            raise VprError(
                f"{file}: in metres and seconds, the robot would go at {speed:.0f} m/s. "
                f"Give the units: {REMEDY}"
            )

    def _refuse(self, is_wrong: Array, cause: str) -> None:
        if is_wrong.any():
            row = self.rows.table.row(int(np.flatnonzero(self.posed)[is_wrong.argmax()]))
            raise VprError(f"{row.where}: {cause}")
