"""Give a map's calibrated places their points, and check their poses."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import TypeVar

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.camera import View
from vpr_ros.common.parallel import ordered_map, single_threaded_blas
from vpr_ros.common.progress import progress
from vpr_ros.mapping import pose_check
from vpr_ros.mapping.neighbours import Neighbours, PosedPlace, earlier_near, posed_places
from vpr_ros.mapping.triangulation import DescribedView, triangulate
from vpr_ros.maps.arrays import ArrayWriter
from vpr_ros.maps.database import Database
from vpr_ros.maps.points import GROUP, PlacePoints, PoseCheck, StoredPoints
from vpr_ros.verification.landmarks import MapLandmarks

CACHED_VIEWS = 64  # of 0.7 MB each. Most neighbours are recorded within so many places

A = TypeVar("A")
B = TypeVar("B")


def add_points(database: Database, writer: ArrayWriter, places: range, workers: int) -> None:
    """For `places`, which come after all that `writer` has. Earlier ones serve as neighbours."""
    if not (new := posed_places(database, database.places(places.start, places.stop))):
        return
    near = earlier_near(StoredPoints(writer.load(GROUP)), new)
    posed = posed_places(database, map(database.place, near)) + new
    with single_threaded_blas():
        _add_points(database, writer, posed, range(len(posed) - len(new), len(posed)), workers)


def _add_points(
    database: Database, writer: ArrayWriter, posed: list[PosedPlace], new: range, workers: int
) -> None:
    """`new` are indices into `posed`."""
    neighbours = Neighbours(posed)

    @lru_cache(CACHED_VIEWS)
    def described(index: int) -> DescribedView:
        return DescribedView.of(_view(database, posed[index]))

    def points_of(index: int) -> PlacePoints:
        others = [described(other) for other in neighbours.of(index)]
        return triangulate(described(index), others, posed[index].place.camera)

    for index, points in zip(new, _for_each(points_of, new, workers, "triangulating"), strict=True):
        writer.append(GROUP, points.rows(posed[index].place.id))

    stored = StoredPoints(writer.load(GROUP))
    checks = _checks(database, stored, neighbours, new, workers)
    writer.append(GROUP, {"check": np.array(checks, np.float32)})


def _checks(
    database: Database, stored: StoredPoints, neighbours: Neighbours, new: range, workers: int
) -> list[PoseCheck]:
    """Each place against its neighbours, then each that passes against the one before it."""
    posed, landmarks = neighbours.posed, MapLandmarks(database, stored)

    def against(index: int, others: Sequence[int]) -> pose_check.Disagreement:
        places = landmarks.of(posed[other].place.id for other in others)
        return pose_check.disagreement(_view(database, posed[index]), places)

    def against_all(index: int) -> pose_check.Disagreement:
        return against(index, [*neighbours.recorded_beside(index), *neighbours.of(index)])

    found = list(_for_each(against_all, new, workers, "checking poses"))
    limits = pose_check.limits(found, stored.checks[:, :2])
    checks = {i: each.as_check(each.exceeds(limits)) for i, each in zip(new, found, strict=True)}

    passed = [index for index in new if not checks[index].contradicted]
    for _, members in groupby(passed, lambda index: posed[index].place.recording):
        row = list(members)
        pairs = [(index, row[max(at - 1, 0) : at]) for at, index in enumerate(row)]
        links = list(_for_each(lambda pair: against(*pair), pairs, workers, "checking steps"))
        for at, link in pose_check.blamed_for_breaks(links, limits).items():
            checks[row[at]] = link.as_check(contradicted=True)
    return list(checks.values())


def _for_each(work: Callable[[A], B], items: Sequence[A], workers: int, task: str) -> Iterable[B]:
    return progress(ordered_map(work, items, workers), task, len(items), unit="place")


def _view(database: Database, posed: PosedPlace) -> View:
    assert posed.camera.calibration
    image = images.decode_grey(database.image(posed.place.id))
    return View(image, posed.camera.calibration, posed.pose)
