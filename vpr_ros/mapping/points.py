"""Give a map's calibrated places their points, and check their poses."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TypeVar

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.camera import View
from vpr_ros.common.parallel import ordered_map, single_threaded_blas
from vpr_ros.common.progress import progress
from vpr_ros.mapping import pose_check
from vpr_ros.mapping.neighbours import Neighbours, PosedPlace, posed_places
from vpr_ros.mapping.triangulation import Keyframe, triangulate
from vpr_ros.maps.arrays import ArrayWriter
from vpr_ros.maps.database import Database
from vpr_ros.maps.points import GROUP, PlacePoints, StoredPoints
from vpr_ros.verification.landmarks import MapLandmarks

CACHED_KEYFRAMES = 64  # of 0.7 MB each. Most neighbours are recorded within so many places

T = TypeVar("T")


def add_points(database: Database, writer: ArrayWriter, places: range, workers: int) -> None:
    """For `places`, which come after all that `writer` has. Earlier ones serve as neighbours."""
    posed = posed_places(database, places.stop)
    new = [index for index, each in enumerate(posed) if each.place.id in places]
    if new:
        with single_threaded_blas():
            _add_points(database, writer, posed, new, workers)


def _add_points(
    database: Database, writer: ArrayWriter, posed: list[PosedPlace], new: list[int], workers: int
) -> None:
    """`new` are indices into `posed`."""
    neighbours = Neighbours(posed)

    def for_each_new(work: Callable[[int], T], task: str) -> Iterable[T]:
        return progress(ordered_map(work, new, workers), task, len(new), unit="place")

    @lru_cache(CACHED_KEYFRAMES)
    def keyframe(index: int) -> Keyframe:
        return Keyframe.of(_view(database, posed[index]))

    def points_of(index: int) -> PlacePoints:
        others = [keyframe(other) for other in neighbours.of(index)]
        return triangulate(keyframe(index), others, posed[index].place.camera)

    for index, points in zip(new, for_each_new(points_of, "triangulating"), strict=True):
        writer.append(GROUP, points.rows(posed[index].place.id))

    stored = StoredPoints(writer.load(GROUP))
    landmarks = MapLandmarks(database, stored)

    def check(index: int) -> pose_check.Disagreement:
        others = [*neighbours.recorded_beside(index), *neighbours.of(index)]
        places = landmarks.of(posed[other].place.id for other in others)
        return pose_check.disagreement(_view(database, posed[index]), places)

    checks = pose_check.judged(list(for_each_new(check, "checking poses")), stored.checks[:, :2])
    writer.append(GROUP, {"check": np.array(checks, np.float32)})


def _view(database: Database, posed: PosedPlace) -> View:
    assert posed.camera.calibration
    image = images.decode_grey(database.image(posed.place.id))
    return View(image, posed.camera.calibration, posed.pose)
