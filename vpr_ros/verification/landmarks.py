"""The points of mapped places, ready to be matched and aligned."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, partial

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, unit
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.camera import Camera, View
from vpr_ros.common.geometry import Pose
from vpr_ros.maps.database import Database, Place
from vpr_ros.maps.points import PlacePoints, StoredPoints
from vpr_ros.verification import keypoints
from vpr_ros.verification.alignment import Patches

CACHED_PLACES = 32  # each takes up to 0.6 MB. A frame needs a dozen, mostly those of the last
OVERLAP_STRIDE = 8  # every so many points tell how well a place suits a view
OVERLAP_ANGLE = np.radians(30)  # a point that is seen from so far aside counts about a third


class Landmarks:
    """Those of one place."""

    def __init__(
        self, place: Place, camera: Camera, stored: PlacePoints, image: Callable[[], bytes]
    ) -> None:
        assert camera.calibration
        self.place, self.camera, self.stored, self.image = place, camera, stored, image
        self.calibration = camera.calibration
        rays = self.calibration.rays(stored.pixels)
        self.points = stored.pose.apply(rays * stored.distances[:, None])  # (N, 3) in the world
        self.depth_errors = (self.points - stored.pose.position) * stored.uncertainties[:, None]

    @cached_property
    def descriptors(self) -> Array:
        return keypoints.unpack(self.stored.codes)

    @cached_property
    def patches(self) -> Patches:
        image = images.decode_grey(self.image())
        image = images.resize(image, self.calibration.size)  # in case it has just been removed
        view = View(image, self.calibration, self.stored.pose)
        return Patches.of(view, self.stored.pixels, self.stored.distances)

    def overlap(self, pose: Pose, calibration: Calibration) -> float:
        """About how many points a camera at `pose` sees, and sees as this place did."""
        points = self.points[::OVERLAP_STRIDE]
        local = pose.to_local(points)
        seen = np.flatnonzero(calibration.sees(local))
        seen = seen[calibration.contains(calibration.pixels(local[seen]))]
        now, then = points[seen] - pose.position, points[seen] - self.stored.pose.position
        angles = np.linalg.norm(unit(now) - unit(then), axis=1)
        zooms = np.log(np.linalg.norm(now, axis=1) / np.linalg.norm(then, axis=1))
        return OVERLAP_STRIDE * float(np.exp(-(angles / OVERLAP_ANGLE) - np.abs(zooms)).sum())


class MapLandmarks:
    def __init__(self, database: Database, stored: StoredPoints) -> None:
        self.stored = stored

        @lru_cache(CACHED_PLACES)
        def load(place: int) -> Landmarks | None:
            if not (points := stored.of(place)):
                return None
            if not (camera := database.camera(points.camera)).calibration:
                raise database.damaged(f"the camera of place {place} has lost its calibration")
            return Landmarks(database.place(place), camera, points, partial(database.image, place))

        self._load = load

    def of(self, places: Iterable[int]) -> list[Landmarks]:
        """Of each place once, in their order. Those without points are left out."""
        loaded = (self._load(int(place)) for place in dict.fromkeys(places))
        return [landmarks for landmarks in loaded if landmarks]
