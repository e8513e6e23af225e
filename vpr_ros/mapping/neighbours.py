"""Which other places see what a place sees, from far enough away to triangulate it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from vpr_ros.common.camera import Camera
from vpr_ros.common.geometry import Pose
from vpr_ros.maps.database import Database, Place
from vpr_ros.maps.points import StoredPoints

NEAREST = 256  # places that are looked at. A camera at 30 Hz passes so many in some metres
MAX_NEIGHBOURS = 8
MIN_BASELINE = 0.06  # metres. At the 2 m of a small room, that is a parallax of 15 pixels
MAX_TURN = 1.0  # radians between two optical axes, beyond which their views hardly overlap
TURN_SCALE = 0.5  # radians that double a distance, when neighbours are put in order
# A neighbour is at least this share of its own distance away from those that were chosen before.
# So they lie all around, at distances that about double.
SPREAD = 0.4
RECORDED_BESIDE = (-1, 1, -2, 2)


class PosedPlace(NamedTuple):
    place: Place
    camera: Camera
    pose: Pose  # of the optical axes


def posed_places(database: Database, places: Iterable[Place]) -> list[PosedPlace]:
    """Those that have a pose and a calibration."""
    cameras = {row: each for row, each in database.known_cameras().items() if each.calibration}
    in_base = {row: camera.in_base for row, camera in cameras.items()}
    return [
        PosedPlace(place, cameras[place.camera], Pose.of(place.pose) @ in_base[place.camera])
        for place in places
        if place.pose and place.camera in cameras
    ]


def earlier_near(stored: StoredPoints, new: Sequence[PosedPlace]) -> list[int]:
    """The `stored` places that can be neighbours of `new` ones, ascending."""
    if not len(stored.places):
        return []
    tree = KDTree(stored.arrays["pose"][:, :3])
    _, nearest = tree.query([each.pose.position for each in new], NEAREST)
    last = stored.places[-max(RECORDED_BESIDE) :]
    return list(map(int, np.union1d(stored.places[nearest[nearest < len(stored.places)]], last)))


class Neighbours:
    """Places are given by their index in `posed`."""

    def __init__(self, posed: Sequence[PosedPlace]) -> None:
        self.posed = posed
        self.positions = np.array([each.pose.position for each in posed])
        self.axes = np.array([each.pose.matrix[:, 2] for each in posed])
        self.tree = KDTree(self.positions)

    def of(self, index: int) -> list[int]:
        """The most useful first."""
        distances, others = self.tree.query(self.positions[index], range(1, NEAREST + 1))
        distances, others = distances[others < len(self.posed)], others[others < len(self.posed)]
        turns = np.arccos((self.axes[others] @ self.axes[index]).clip(-1, 1))
        usable = np.flatnonzero((distances >= MIN_BASELINE) & (turns <= MAX_TURN))
        costs = distances[usable] * (1 + (turns[usable] / TURN_SCALE) ** 2)
        chosen: list[int] = []
        for row in usable[costs.argsort()]:
            other = int(others[row])
            apart = np.linalg.norm(self.positions[chosen] - self.positions[other], axis=1)
            if self._share_frame(index, other) and (apart > SPREAD * distances[row]).all():
                chosen.append(other)
            if len(chosen) == MAX_NEIGHBOURS:
                break
        return chosen

    def recorded_beside(self, index: int) -> list[int]:
        """These do not depend on the place's pose being right."""
        others = (index + step for step in RECORDED_BESIDE if 0 <= index + step < len(self.posed))
        return [other for other in others if self._share_frame(index, other)]

    def _share_frame(self, index: int, other: int) -> bool:
        return self.posed[index].place.shares_frame_with(self.posed[other].place)
