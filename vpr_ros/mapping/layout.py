"""Where to draw the places of a map, and the edges between them."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import is_odometry_frame
from vpr_ros.maps.database import Place
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import NONE, Route


class Layout(NamedTuple):
    frame_id: str
    places: list[Place]  # that were not removed, recording by recording
    points: Array  # (len(map), 3) by the number of a place

    def kept_points(self) -> Array:
        return self.points[[place.id for place in self.places]]


def layout(map: Map) -> Layout:
    """A recording with no poses in the frame winds back and forth beside the others."""
    places = map.kept_places()
    frames = [place.frame_id for place in places if place.pose]
    frame_id = min(frames, key=is_odometry_frame, default="map")  # the first map frame, if any
    points, width = np.zeros((len(map), 3)), max(10, round(2 * len(places) ** 0.5))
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
    return Layout(frame_id, places, points)


def driven_edges(route: Route, most: int) -> Array:
    """(N, 2) places. On a large map, each edge spans several waypoints."""
    stride = 1 + len(route) // most
    starts = np.arange(0, len(route), stride)
    last_of_stretch = np.flatnonzero(~route.leads_on)
    ends = np.minimum(starts + stride, last_of_stretch[last_of_stretch.searchsorted(starts)])
    return np.asarray(route.middle_place[np.column_stack([starts, ends])[ends > starts]])


def revisit_edges(route: Route, most: int) -> Array:
    """(N, 2) places that show the same location."""
    waypoints, ranks = np.nonzero(route.revisits != NONE)
    pairs = np.column_stack([waypoints, route.revisits[waypoints, ranks]])
    pairs = np.unique(np.sort(pairs), axis=0)
    return np.asarray(route.middle_place[pairs[:: 1 + len(pairs) // most]])
