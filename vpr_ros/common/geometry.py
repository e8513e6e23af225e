"""Rigid poses, and times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from vpr_ros.common.arrays import Array

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

SECOND = 1_000_000_000  # stamps are integer nanoseconds
METRES_PER_RADIAN = 1.0  # how much travel a turn on the spot counts as


def nanoseconds(text: str) -> int:
    """A time in seconds, or since 1970 in milli-, micro- or nanoseconds: its size says which."""
    time = Decimal(text)
    while time > 10**11:
        time /= 1000
    return int(time * SECOND)


def rotations() -> type[Rotation]:
    """SciPy's class. It is slow to import, and a map without poses has no need of it."""
    from scipy.spatial.transform import Rotation

    return Rotation


def is_odometry_frame(frame_id: str) -> bool:
    """Such a frame drifts, and its origin moves at each boot."""
    return "odom" in frame_id


def cross(a: Array, b: Array) -> Array:
    """Along the last axis. On a few hundred vectors, `np.cross` takes three times as long."""
    after, before = [1, 2, 0], [2, 0, 1]
    return np.asarray(a[..., after] * b[..., before] - a[..., before] * b[..., after])


def deviations(covariance: Array) -> tuple[float, float]:
    """Metres and radians: the root of the summed variances of position, and of rotation."""
    metres, radians = np.sqrt(covariance.diagonal().reshape(2, 3).sum(axis=1))
    return float(metres), float(radians)


@dataclass(frozen=True, eq=False)
class Pose:
    position: Array
    rotation: Rotation

    @staticmethod
    def of(values: Sequence[float] | Array) -> Pose:
        """From x, y, z, qx, qy, qz, qw."""
        return Pose(
            np.array(values[:3], float),
            rotations().from_quat(np.array(values[3:], float)),
        )

    @staticmethod
    def planar(x: float, y: float, yaw: float) -> Pose:
        return Pose(np.array([x, y, 0.0]), rotations().from_rotvec([0, 0, yaw]))

    def values(self) -> list[float]:
        return [*self.position.tolist(), *self.rotation.as_quat().tolist()]

    @cached_property
    def matrix(self) -> Array:
        """The rotation, (3, 3)."""
        return np.asarray(self.rotation.as_matrix())

    def apply(self, points: Array) -> Array:
        """From points (..., 3) in this pose's axes to the fixed ones."""
        return np.asarray(points @ self.matrix.T + self.position)

    def to_local(self, points: Array) -> Array:
        """The inverse of `apply`."""
        return np.asarray((points - self.position) @ self.matrix)

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(
            self.position + self.rotation.apply(other.position), self.rotation * other.rotation
        )

    def inverse(self) -> Pose:
        back = self.rotation.inv()
        return Pose(-back.apply(self.position), back)

    def offset(self, other: Pose) -> Array:
        """The shift and the rotation vector, both along the fixed axes, that lead to `other`."""
        turn = (other.rotation * self.rotation.inv()).as_rotvec()
        return np.concatenate([other.position - self.position, turn])

    def moved(self, offset: Array) -> Pose:
        return Pose(
            self.position + offset[:3],
            rotations().from_rotvec(offset[3:]) * self.rotation,
        )

    def separation(self, other: Pose) -> tuple[float, float]:
        """Metres and radians between two poses."""
        distance, angle = np.linalg.norm(self.offset(other).reshape(2, 3), axis=1)
        return float(distance), float(angle)

    def travel(self, other: Pose) -> float:
        distance, angle = self.separation(other)
        return distance + METRES_PER_RADIAN * angle
