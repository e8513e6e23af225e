"""Rigid poses, and times."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import axangle2quat, qconjugate, qmult, quat2axangle, quat2mat

from vpr_ros.common.arrays import Array

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

SECOND = 1_000_000_000  # stamps are integer nanoseconds
METRES_PER_RADIAN = 1.0  # how much travel a turn on the spot counts as
ANY_AXIS = (0.0, 0.0, 1.0)  # for a turn by no angle


def nanoseconds(text: str) -> int:
    """A time in seconds, or since 1970 in milli-, micro- or nanoseconds: its size says which."""
    time = Decimal(text)
    while time > 10**11:
        time /= 1000
    return int(time * SECOND)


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
    wxyz: Array  # a unit quaternion, in the order of transforms3d

    @staticmethod
    def of(values: Sequence[float] | Array) -> Pose:
        """From x, y, z, qx, qy, qz, qw."""
        x, y, z, qx, qy, qz, qw = values
        length = math.hypot(qw, qx, qy, qz)
        if not 0 < length < math.inf:
            raise ValueError("a quaternion must have a finite length above zero")
        return Pose(np.array([x, y, z], float), np.array([qw, qx, qy, qz], float) / length)

    @staticmethod
    def of_angles(position: Sequence[float] | Array, roll: float, pitch: float, yaw: float) -> Pose:
        """The angles are those of a URDF: about the fixed x, y and z axes, in that order."""
        return Pose(np.array(position, float), euler2quat(roll, pitch, yaw))

    @staticmethod
    def planar(x: float, y: float, yaw: float) -> Pose:
        return Pose.of_angles([x, y, 0], 0, 0, yaw)

    @staticmethod
    def of_turn(turn: Array) -> Pose:
        """At the origin, from a rotation vector."""
        angle = math.hypot(*turn)
        axis = np.divide(turn, angle) if angle else ANY_AXIS
        return Pose(np.zeros(3), axangle2quat(axis, angle, is_normalized=True))

    def values(self) -> list[float]:
        """As `of` takes them."""
        qw, qx, qy, qz = self.wxyz.tolist()
        return [*self.position.tolist(), qx, qy, qz, qw]

    @property
    def rotation(self) -> Rotation:
        """For programs that use SciPy. Nodes do not: it takes each 0.4 s to import."""
        from scipy.spatial.transform import Rotation

        return Rotation.from_quat(self.values()[3:])

    @cached_property
    def matrix(self) -> Array:
        """The rotation, (3, 3)."""
        return np.asarray(quat2mat(self.wxyz.tolist()))

    @property
    def turn(self) -> Array:
        """The rotation vector, of at most half a revolution."""
        axis, angle = quat2axangle(self.wxyz)
        return np.asarray(axis * math.remainder(angle, math.tau))

    def apply(self, points: Array) -> Array:
        """From points (..., 3) in this pose's axes to the fixed ones."""
        return np.asarray(points @ self.matrix.T + self.position)

    def to_local(self, points: Array) -> Array:
        """The inverse of `apply`."""
        return np.asarray((points - self.position) @ self.matrix)

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.apply(other.position), qmult(self.wxyz, other.wxyz))

    def inverse(self) -> Pose:
        return Pose(self.to_local(np.zeros(3)), qconjugate(self.wxyz))

    def offset(self, other: Pose) -> Array:
        """The shift and the rotation vector, both along the fixed axes, that lead to `other`."""
        shift = other.position - self.position
        change = Pose(shift, qmult(other.wxyz, qconjugate(self.wxyz)))
        return np.concatenate([shift, change.turn])

    def moved(self, offset: Array) -> Pose:
        turn = Pose.of_turn(offset[3:])
        return Pose(self.position + offset[:3], qmult(turn.wxyz, self.wxyz))

    def separation(self, other: Pose) -> tuple[float, float]:
        """Metres and radians between two poses."""
        distance, angle = np.linalg.norm(self.offset(other).reshape(2, 3), axis=1)
        return float(distance), float(angle)

    def travel(self, other: Pose) -> float:
        distance, angle = self.separation(other)
        return distance + METRES_PER_RADIAN * angle
