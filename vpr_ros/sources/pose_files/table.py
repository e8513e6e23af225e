"""A file of poses that has been read, and what pairs its rows with images."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from natsort import index_natsorted

from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import OPTICAL_IN_BODY, Camera
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose
from vpr_ros.common.gps import Fix, Projection
from vpr_ros.sources.pose_files import times
from vpr_ros.sources.pose_files.columns import Columns
from vpr_ros.sources.tables import Table
from vpr_ros.sources.trajectory import Sample, Trajectory


@dataclass(frozen=True)
class Rows:
    table: Table
    columns: Columns

    def cells(self, quantity: str) -> list[str]:
        return [row.cells[self.columns[quantity].number] for row in self.table]

    @cached_property
    def stamps(self) -> list[int]:
        return [times.stamp_of(row, self.columns) for row in self.table]

    @cached_property
    def numbers(self) -> list[float]:
        return [row.number(self.columns["number"].number) for row in self.table]

    def in_order(self) -> Array:
        """The rows as they were driven: by their times or numbers, if they have any."""
        if "time" in self.columns:
            keys = np.array(self.stamps, object)
        elif "number" in self.columns:
            keys = np.array(self.numbers)
        else:
            return np.arange(len(self.table))
        order = np.argsort(keys, kind="stable")
        if len(set(keys)) < len(keys) and (np.diff(order) < 0).any():
            raise VprError(
                f"{self.table.file}: its times or numbers repeat and are not in order, so they do "
                "not say which row is of which image; add a column of file names"
            )
        return order

    def in_likely_order(self) -> Array:
        """As `in_order`, for any table. Images are read in the order of their names."""
        if "name" in self.columns:
            return np.array(index_natsorted(self.cells("name")))
        try:
            return self.in_order()
        except VprError:
            return np.arange(len(self.table))


@dataclass(frozen=True)
class PoseTable:
    rows: Rows
    values: Array  # (rows, 7) in body axes. NaN where a row says that there is no pose
    has_orientation: bool
    is_of_camera: bool  # and not of the robot's base
    projection: Projection | None  # that has made metres of latitudes and longitudes
    reading: str  # how the file was understood, for the user

    def __len__(self) -> int:
        return len(self.values)

    @property
    def file(self) -> Path:
        return self.rows.table.file

    def has(self, quantity: str) -> bool:
        return quantity in self.rows.columns

    def where(self, row: int) -> str:
        return self.rows.table.row(row).where

    def pose(self, row: int) -> Pose | None:
        return None if np.isnan(self.values[row, 0]) else Pose.of(self.values[row])

    def of_base(self, pose: Pose, camera: Camera) -> Pose:
        """From a pose of this table, for an image of `camera`."""
        if not (self.is_of_camera and camera.mounting):
            return pose
        return pose @ Pose.of(OPTICAL_IN_BODY) @ Pose.of(camera.mounting).inverse()

    def trajectory(self) -> Trajectory:
        stamps, posed = self.rows.stamps, np.flatnonzero(~np.isnan(self.values[:, 0])).tolist()
        rows = sorted(posed, key=stamps.__getitem__)
        return Trajectory(samples=[Sample(stamps[row], self.values[row], "") for row in rows])

    def fix(self, pose: Pose) -> Fix:
        """From a pose of a table with a `projection`, back to what the file says."""
        assert self.projection
        orientation = pose.values()[3:] if self.has_orientation else None
        return self.projection.fix(pose.position)._replace(orientation=orientation)
