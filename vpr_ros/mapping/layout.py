"""Where to draw the places of a map."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import is_odometry_frame
from vpr_ros.maps.database import Place


def layout(places: Sequence[Place]) -> tuple[str, Array]:
    """A frame, and a point in it for each place. Recordings with no poses in that frame wind
    back and forth beside the others, a metre apart."""
    frames = [place.frame_id for place in places if place.pose]
    frame_id = min(frames, key=is_odometry_frame, default="map")  # the first map frame, if any
    points, width = np.zeros((len(places), 3)), max(10, round(2 * len(places) ** 0.5))
    posed = {p.id: p.pose[:3] for p in places if p.pose and p.frame_id == frame_id}
    y = min((position[1] - 4 for position in posed.values()), default=0.0)
    for _, members in groupby(places, lambda place: place.recording):
        ids = [place.id for place in members]
        if known := [index for index in ids if index in posed]:
            axes = np.transpose([posed[index] for index in known])
            points[ids] = np.transpose([np.interp(ids, known, axis) for axis in axes])
        else:
            row, column = np.divmod(np.arange(len(ids)), width)
            points[ids, 0] = np.where(row % 2, width - 1 - column, column)
            points[ids, 1] = y - 3 * row
            y -= 3 * row[-1] + 5
    return frame_id, points
