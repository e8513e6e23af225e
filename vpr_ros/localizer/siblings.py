"""If one camera of a robot sees a place, which place does another of its cameras see?

It is the one that was mapped from the same spot, looking the way that the other camera does.
"""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import Camera
from vpr_ros.common.geometry import Pose, is_odometry_frame
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import NONE, Route

MAX_ANGLE = np.radians(30)  # between two optical axes, for about the same view
MAX_STEPS = 1.5  # between two spots, in the usual distance from one place to the next
NEAREST = 16  # spots that are looked at
TURN_STEP = np.radians(10)  # to which the turn between two cameras is rounded, as one may pan


class Views(NamedTuple):
    """Of the N places whose views can be compared with some other's."""

    place: Array  # (N,)
    # (N, 4) the base in steps, and then a number for its frame, which keeps other frames far away.
    spot: Array
    rotation: Array  # (N, 3, 3) of the optical axes


class Siblings:
    def __init__(self, map: Map, route: Route) -> None:
        self.map, self.route = map, route
        self.known: dict[tuple[float, ...], Array] = {}

    def of(self, leader: Camera, other: Camera) -> Array:
        """For each place that `leader` may see, that which `other` sees then, or NONE."""
        turn = (leader.in_base.inverse() @ other.in_base).turn
        rounded = tuple(TURN_STEP * np.round(turn / TURN_STEP))
        if rounded not in self.known:
            optical_axis = Pose.of_turn(np.array(rounded)).matrix[:, 2]
            self.known[rounded] = self._looking(optical_axis)
        return self.known[rounded]

    def _looking(self, direction: Array) -> Array:
        """`direction` is in each place's own optical axes."""
        from scipy.spatial import KDTree  # one camera has no need of it

        siblings, views = np.full(self.route.places, NONE), self._views
        if not len(views.place):
            return siblings
        distances, rows = KDTree(views.spot).query(views.spot, NEAREST)
        rows = rows.clip(max=len(views.place) - 1)
        cosines = np.einsum("nkj,nj->nk", views.rotation[rows, :, 2], views.rotation @ direction)
        fits = (distances <= MAX_STEPS) & (cosines >= np.cos(MAX_ANGLE))
        nearest = rows[np.arange(len(rows)), fits.argmax(axis=1)]
        siblings[views.place] = np.where(fits.any(axis=1), views.place[nearest], NONE)
        return siblings

    @cached_property
    def _views(self) -> Views:
        """Without poses, a rig's places are at the same spot if they are of the same moment."""
        cameras = {row: each.in_base for row, each in self.map.database.known_cameras().items()}
        frames: dict[object, int] = {}
        places, spots, rotation = [], [], []
        moments, last_recording = Counter[int](), -1
        step = self.route.spacing if self.route.spacing > 0 else 1.0
        for place in self.map.places():
            moments[place.rig] += place.recording <= last_recording
            last_recording = place.recording
            if place.removed:
                continue
            if place.pose:
                base = Pose.of(place.pose)
                frame = place.frame_id, place.rig if is_odometry_frame(place.frame_id) else None
            else:
                base, frame = Pose.planar(step * moments[place.rig], 0, 0), ("", place.rig)
            number = frames.setdefault(frame, len(frames))
            places.append(place.id)
            spots.append([*base.position / step, 2 * MAX_STEPS * number])
            rotation.append(base.matrix @ cameras.get(place.camera, Camera().in_base).matrix)
        return Views(np.array(places), np.array(spots), np.array(rotation))
