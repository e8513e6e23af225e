"""Group new places into waypoints. The places of one stop become one waypoint."""

from typing import NamedTuple

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import Pose
from vpr_ros.common.masking import Mask, without
from vpr_ros.common.parallel import ordered_map
from vpr_ros.maps.database import Database, Place
from vpr_ros.settings import cores

# Consecutive places are one waypoint if their pictures correlate so well, and their poses agree.
STANDING_CORRELATION, STANDING_METRES = 0.98, 0.25


class Waypoints(NamedTuple):
    """N of them."""

    order: Array  # their places, recording by recording
    first_row: Array  # (N,) of each in `order`
    driven: Array  # (N,) whether the robot went on from it to the next
    recording: Array  # (N,)
    position: Array  # (N, 3) in metres, or NaN


class Seen(NamedTuple):
    place: Place
    picture: Array


def waypoints_of(database: Database, mask: Mask | None, places: range) -> Waypoints:
    def look(index: int) -> Seen:
        return Seen(database.place(index), images.thumbnail(without(mask, database.pixels(index))))

    order = np.array(database.kept_places(places), int)
    driven = np.isin(order, database.driven_from(places.start))
    driven[-1:] = False
    first_rows, recordings, positions = [], [], []
    first: Seen | None = None
    for row, seen in enumerate(ordered_map(look, order.tolist(), cores())):
        if not (first and driven[row - 1] and _stands(first, seen)):
            first = seen
            first_rows.append(row)
            recordings.append(seen.place.recording)
            positions.append(seen.place.pose[:3] if seen.place.pose else [np.nan] * 3)
    last_rows = np.array([*first_rows[1:], len(order)]) - 1
    return Waypoints(
        order, np.array(first_rows), driven[last_rows], np.array(recordings), np.array(positions)
    )


def _stands(first: Seen, later: Seen) -> bool:
    if first.picture @ later.picture < STANDING_CORRELATION:
        return False
    if not (first.place.pose and later.place.pose):
        return True
    return Pose.of(first.place.pose).travel(Pose.of(later.place.pose)) < STANDING_METRES
