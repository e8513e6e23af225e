"""The axes of a file's poses, and the direction in which they transform.

A format has a convention, but other programs write the same format in theirs. So the poses are
tried in each, to see in which the robot is upright and goes ahead.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from vpr_ros.common.arrays import Array, unit
from vpr_ros.common.camera import OPTICAL_IN_BODY
from vpr_ros.sources.pose_files.header import Format

OPTICAL = Rotation.from_quat(OPTICAL_IN_BODY[3:])
BODY_IN_AXES = {
    "body": Rotation.identity(),
    "optical": OPTICAL.inv(),
    "kitti": OPTICAL.inv(),  # the world has optical axes too: those of the first frame
    "euroc": Rotation.from_matrix([[0, 0, 1], [0, -1, 0], [1, 0, 0]]),  # x up, z ahead
}
UP = np.array([0.0, 0.0, 1.0])

# Values of `tilt`.
LEVEL = 0.05  # a robot on a floor
UPRIGHT = 0.2  # a camera in the hand
MAX_TILT = 0.7  # a camera that looks 70° down
ON_ITS_SIDE = 1.0  # or worse

# In misfit, by which another convention must beat that of the format.
OTHER_AXES, OTHER_DIRECTION = 0.15, 0.35
OTHER_UP = 0.1  # in misfit, for a world whose z is not up
STILL_METRES = 1e-3


class Convention(NamedTuple):
    axes: str
    # to-world: the pose. from-world: its inverse. centre: the inverse rotation, and the position.
    direction: str = "to-world"

    @property
    def is_of_camera(self) -> bool:
        return self.axes in ("optical", "kitti")

    def __str__(self) -> str:
        axes = f"{self.axes} axes"
        return axes if self.direction == "to-world" else f"{axes}, {self.direction}"


class Poses(NamedTuple):
    positions: Array  # (N, 3)
    rotations: Rotation


def _combined(axes: Sequence[str], directions: Sequence[str]) -> list[Convention]:
    return [Convention(*pair) for pair in product(axes, directions)]


BODY = Convention("body")
CAMERA_CENTRE = Convention("optical", "centre")
CAMERA_CONVENTIONS = _combined(["optical"], ["to-world", "from-world", "centre"])
CONVENTIONS: dict[Format, list[Convention]] = {  # that of its specification comes first
    "CSV": [BODY],
    "TUM": _combined(["optical", "body", "kitti", "euroc"], ["to-world"]),
    "KITTI": _combined(["kitti", "body", "optical"], ["to-world"]),
    "EuRoC": _combined(["euroc", "body", "optical"], ["to-world"]),
    "Seasons": _combined(["optical", "body"], ["from-world", "centre", "to-world"]),
    "RobotCar": _combined(["optical", "body"], ["to-world"]),
    "Cambridge": [CAMERA_CENTRE, BODY],
    "COLMAP": [BODY, *CAMERA_CONVENTIONS],  # a header, which may also be meant as in any CSV
}
FROM_RECONSTRUCTION = ("Seasons", "RobotCar", "Cambridge", "COLMAP")  # so any direction may be up


def in_body_axes(stored: Poses, convention: Convention) -> Poses:
    positions, rotations = stored
    if convention.direction != "to-world":
        rotations = rotations.inv()
    if convention.direction == "from-world":
        positions = -rotations.apply(positions)
    rotations = rotations * BODY_IN_AXES[convention.axes]
    if convention.axes == "kitti":
        positions, rotations = OPTICAL.apply(positions), OPTICAL * rotations
    return Poses(positions, rotations)


def likeliest(stored: Poses, conventions: Sequence[Convention], any_up: bool) -> Convention:
    """`stored` is in the order of travel. The first of `conventions` is the specified one."""
    readings = [in_body_axes(stored, convention) for convention in conventions]
    lengths = np.array([np.linalg.norm(_steps(poses), axis=1).sum() for poses in readings])
    shortest = min(lengths[lengths > STILL_METRES], default=1.0)
    misfits = []
    for convention, poses, length in zip(conventions, readings, lengths, strict=True):
        misfit = _misfit(poses, UP)
        if any_up and convention.is_of_camera:
            usual_up = unit(poses.rotations.apply(UP).mean(axis=0))
            misfit = min(misfit, _misfit(poses, usual_up) + OTHER_UP)
        # Taken for a translation, a position is thrown about by each turn, and the reverse.
        detour = 0.5 * np.clip(np.log2(max(length / shortest, 1)), 0, 2)
        misfit += OTHER_AXES * (convention.axes != conventions[0].axes)
        misfit += OTHER_DIRECTION * (convention.direction != conventions[0].direction)
        misfits.append(misfit + detour)
    return conventions[int(np.argmin(misfits))]


def tilt(rotations: Rotation, up: Array = UP) -> float:
    """0 if upright, 1 if looking straight down, and 2 if on its side or upside down."""
    _, left, top = (up @ rotations.as_matrix()).T
    return float(np.mean(abs(left) + 1 - top))


def _misfit(poses: Poses, up: Array) -> float:
    """Infinite if the robot is not upright. Else it grows as the robot climbs or goes sideways."""
    if (tilted := tilt(poses.rotations, up)) > MAX_TILT:
        return np.inf
    steps = _steps(poses)
    length = max(np.linalg.norm(steps, axis=1).sum(), STILL_METRES)
    climbing = abs(steps @ up).sum() / length
    ahead = (steps * poses.rotations.as_matrix()[:-1, :, 0]).sum() / length
    sideways = 1 - max(ahead, -0.5 * ahead)  # a camera may face backwards, but fewer do
    return float(tilted + climbing + 0.5 * sideways)


def _steps(poses: Poses) -> Array:
    return np.diff(poses.positions, axis=0)
