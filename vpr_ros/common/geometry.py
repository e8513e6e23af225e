"""Rigid poses, and times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import scipy  # which loads its parts when they are first used

from vpr_ros.common.arrays import Array

SECOND = 1_000_000_000  # stamps are integer nanoseconds
METRES_PER_RADIAN = 1.0  # how much travel a turn on the spot counts as


def nanoseconds(text: str) -> int:
    """A time in seconds, or since 1970 in milli-, micro- or nanoseconds: its size says which."""
    time = Decimal(text)
    while time > 10**11:
        time /= 1000
    return int(time * SECOND)


@dataclass(frozen=True, eq=False)
class Pose:
    position: Array
    rotation: scipy.spatial.transform.Rotation

    @staticmethod
    def of(values: Sequence[float] | Array) -> Pose:
        """From x, y, z, qx, qy, qz, qw."""
        return Pose(
            np.array(values[:3], float),
            scipy.spatial.transform.Rotation.from_quat(np.array(values[3:], float)),
        )

    @staticmethod
    def planar(x: float, y: float, yaw: float) -> Pose:
        return Pose(
            np.array([x, y, 0.0]), scipy.spatial.transform.Rotation.from_rotvec([0, 0, yaw])
        )

    def values(self) -> list[float]:
        return [*self.position.tolist(), *self.rotation.as_quat().tolist()]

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
            scipy.spatial.transform.Rotation.from_rotvec(offset[3:]) * self.rotation,
        )

    def separation(self, other: Pose) -> tuple[float, float]:
        """Metres and radians between two poses."""
        distance, angle = np.linalg.norm(self.offset(other).reshape(2, 3), axis=1)
        return float(distance), float(angle)

    def travel(self, other: Pose) -> float:
        distance, angle = self.separation(other)
        return distance + METRES_PER_RADIAN * angle
