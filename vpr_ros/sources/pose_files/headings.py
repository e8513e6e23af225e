"""From a column of headings to yaws: radians or degrees, and from x or from north."""

import math

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.sources.pose_files.titles import DEGREE, Column

MAX_RADIANS = 4 * math.pi  # a yaw need not be wrapped, but two turns are more likely degrees
FULL_TURN = 6.3  # radians, rounded up
# Mean cosines between a heading and the direction of travel.
ALONG_TRAVEL, MIN_LEAD = 0.8, 0.02
MIN_MISFIT_RATIO = 3  # by which the worse reading falls further short of 1 than the better


def angle_unit(column: Column, values: Array) -> float:
    """Of the column that gives the heading."""
    if column.unit:
        return column.unit
    if column.quantity == "bearing":
        return DEGREE
    return DEGREE if column.quantity == "heading" and abs(values).max() > FULL_TURN else 1.0


def is_bearing(title: str, radians: Array, positions: Array, by_custom: bool | None) -> bool:
    """Whether the angles run clockwise from north. `positions` (N, 2) are in driven order.

    The direction of travel must not contradict what is customary. Without a custom, it decides.
    """
    as_yaw = _along_travel(positions, radians)
    as_bearing = _along_travel(positions, bearing_to_yaw(radians))
    worse, better = sorted([as_yaw, as_bearing])
    is_clear = better - worse > MIN_LEAD and 1 - worse > MIN_MISFIT_RATIO * (1 - better)
    is_told = better > ALONG_TRAVEL and is_clear
    by_travel = as_bearing > as_yaw if is_told else None
    if len(answers := {by_travel, by_custom} - {None}) != 1:
        raise VprError(
            f"'{title}' may run counterclockwise from x or east, or clockwise from north. With "
            "--columns, call it 'yaw (rad)' or 'yaw (deg)' for the first, and 'bearing (rad)' or "
            "'bearing (deg)' for the second. Name a quaternion's north, east and down as such"
        )
    return bool(answers.pop())


def bearing_to_yaw(radians: Array) -> Array:
    return math.pi / 2 - radians


def _along_travel(positions: Array, yaws: Array) -> float:
    steps = np.diff(positions, axis=0) @ [1, 1j]
    facing = np.exp(1j * yaws)
    along = (steps.conj() * (facing[:-1] + facing[1:]) / 2).real
    return float(along.sum() / max(abs(steps).sum(), 1e-9))
