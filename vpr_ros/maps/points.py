"""The 3D points of a map, as they are stored. Only calibrated places with a pose have rows.

A point belongs to one place: it is a pixel of that place's image, and a distance along its ray.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.geometry import Pose

GROUP = "geometry"  # of the arrays
SUBPIXELS = 64  # steps of a stored pixel coordinate. Those of a 640-pixel image fit 16 bits
OF_POINTS = ("pixels", "distances", "uncertainties", "codes")  # the others have a row for a place
BLOCK = 1024  # places that are copied at a time


class PlacePoints(NamedTuple):
    camera: int  # the row of the table `cameras`
    pose: Pose  # of the optical axes, after bundle adjustment
    pixels: Array  # (N, 2)
    distances: Array  # (N,) metres
    uncertainties: Array  # (N,) the share by which a distance changes with one pixel of noise
    codes: Array  # (N, 32) packed descriptors

    def rows(self, place: int) -> Arrays:
        """To append."""
        rows: Arrays = {
            "place": np.array([place], np.int32),
            "camera": np.array([self.camera], np.int32),
            "count": np.array([len(self.pixels)], np.int32),
            "pose": np.array([self.pose.values()]),
        }
        if len(self.pixels):  # an empty file cannot be mapped into memory
            rows["pixels"] = (self.pixels * SUBPIXELS).round().astype(np.uint16)
            rows["distances"] = self.distances.astype(np.float16)
            rows["uncertainties"] = self.uncertainties.astype(np.float16)
            rows["codes"] = self.codes
        return rows


class PoseCheck(NamedTuple):
    """How far a place's given pose is from where its neighbours' points put its image."""

    metres: float  # NaN if they do not place it
    radians: float
    contradicted: bool


UNCHECKED = PoseCheck(np.nan, np.nan, False)


class StoredPoints:
    def __init__(self, arrays: Arrays) -> None:
        """`arrays` are those of GROUP. New places have no checks while they are being checked."""
        self.arrays = arrays
        self.places = np.asarray(arrays.get("place", np.zeros(0, int)))
        self.counts = np.asarray(arrays.get("count", np.zeros(0, int)))
        self.checks = np.asarray(arrays.get("check", np.zeros((0, len(UNCHECKED)))))
        self._ends = np.cumsum(self.counts)

    def __bool__(self) -> bool:
        """Whether any pose can come from geometry."""
        return "pixels" in self.arrays

    def of(self, place: int) -> PlacePoints | None:
        """None for a place with no points, and for one whose pose is contradicted."""
        row = self._row(place)
        if row is None or not self.counts[row] or self.check(place).contradicted:
            return None
        own, arrays = slice(self._ends[row] - self.counts[row], self._ends[row]), self.arrays
        return PlacePoints(
            camera=int(arrays["camera"][row]),
            pose=Pose.of(arrays["pose"][row]),
            pixels=np.asarray(arrays["pixels"][own]) / SUBPIXELS,
            distances=np.asarray(arrays["distances"][own], float),
            uncertainties=np.asarray(arrays["uncertainties"][own], float),
            codes=np.asarray(arrays["codes"][own]),
        )

    def are_usable(self, places: Array) -> Array:
        """For each of `places`, whether `of` has points."""
        rows = self.places.searchsorted(places).clip(max=len(self.places) - 1)
        has_points = (self.places[rows] == places) & (self.counts[rows] > 0)
        return np.asarray(has_points & (self.checks[rows, 2] == 0))

    def check(self, place: int) -> PoseCheck:
        row = self._row(place)
        if row is None or row >= len(self.checks):
            return UNCHECKED
        metres, radians, contradicted = self.checks[row].tolist()
        return PoseCheck(metres, radians, bool(contradicted))

    def contradicted(self) -> list[int]:
        return [int(self.places[row]) for row in np.flatnonzero(self.checks[:, 2])]

    def errors_around(self, place: int, reach: int) -> Array:
        """(M, 2) metres and radians: the checks that were passed within `reach` rows of `place`."""
        row = int(self.places.searchsorted(place))
        checks = self.checks[max(row - reach, 0) : row + reach + 1]
        return checks[np.isfinite(checks[:, 0]) & (checks[:, 2] == 0), :2]

    def without(self, places: Array) -> Iterator[Arrays]:
        """Blocks of rows for all other places."""
        for start in range(0, len(self.places), BLOCK):
            rows = slice(start, start + BLOCK)
            counts, is_kept = self.counts[rows], ~np.isin(self.places[rows], places)
            first_point = self._ends[start] - counts[0]
            points = first_point + np.flatnonzero(np.repeat(is_kept, counts))
            block = {
                name: array[points] if name in OF_POINTS else array[rows][is_kept]
                for name, array in self.arrays.items()
            }
            yield {name: array for name, array in block.items() if len(array)}

    def _row(self, place: int) -> int | None:
        row = int(self.places.searchsorted(place))
        return row if row < len(self.places) and self.places[row] == place else None
