"""The 3D points of one place, from its image and those of its neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import View
from vpr_ros.mapping.bundle import TINY, Bundle, Sightings
from vpr_ros.maps.points import PlacePoints
from vpr_ros.verification import grid, keypoints
from vpr_ros.verification.alignment import Patches, align

MAX_POINTS = 400  # of 40 bytes each
MIN_POINTS = 20  # fewer arise by chance from wrong poses, and verify nothing
MAX_UNCERTAINTY = 0.1  # the share by which one pixel of noise may change a distance

# The most pixels from the epipolar line: under the given poses, which may be off by two degrees;
# of a match under the adjusted poses; and of an aligned patch.
GIVEN_PIXELS, MATCHED_PIXELS, ALIGNED_PIXELS = 25.0, 3.5, 2.0
MATCHED_WIDTHS, ALIGNED_WIDTHS = (20.0, 8.0, 4.0, 2.0), (1.5, 1.0)  # of the robust loss, pixels
MATCHED_SIGMAS, ALIGNED_SIGMAS = 2.5, 1.5  # within which two sightings agree on a distance

# How far the views may move follows from how badly the given poses fit. So poses from motion
# capture stay as they are, and those from a laser localiser give way to the images.
GIVE = 0.6  # radians, for each radian of the median epipolar error
METRES_PER_RADIAN = 2.0  # a localiser that is off by a degree is off by some 3.5 cm
MIN_GIVE = 1e-5  # radians


class DescribedView(NamedTuple):
    view: View
    keypoints: keypoints.Keypoints
    rays: Array  # (N, 3) of the keypoints

    @staticmethod
    def of(view: View) -> "DescribedView":
        pixels, descriptors = keypoints.Corners(view.image).describe()
        rays = view.calibration.rays(pixels)
        kept = view.calibration.sees(rays)
        return DescribedView(view, keypoints.Keypoints(pixels[kept], descriptors[kept]), rays[kept])


class Depths(NamedTuple):
    point: Array  # (N,) indices of the place's keypoints
    distance: Array  # (N,) metres
    uncertainty: Array  # (N,) the share by which one pixel of noise changes the distance
    sightings: Array  # (N,) how many neighbours agree on it


NO_DEPTHS = Depths(np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros(0, int))


def triangulate(
    own: DescribedView, neighbours: Sequence[DescribedView], camera: int
) -> PlacePoints:
    """With no baseline, or with poses that the images do not fit, there are no points."""
    poses = [each.view.pose for each in (own, *neighbours)]
    bundle = Bundle(poses, own.view.calibration.pixels_per_radian)
    depths = _depths(own, neighbours, bundle) if neighbours else NO_DEPTHS
    kept = _best(own, depths)
    point, distance, uncertainty, _ = depths
    return PlacePoints(
        camera=camera,
        pose=bundle.pose(0),
        pixels=own.keypoints.pixels[point[kept]],
        distances=distance[kept],
        uncertainties=uncertainty[kept],
        codes=keypoints.pack(own.keypoints.descriptors[point[kept]]),
    )


def _depths(own: DescribedView, neighbours: Sequence[DescribedView], bundle: Bundle) -> Depths:
    matched = _matched(own, neighbours)
    inverse_distance, _, errors = bundle.triangulate(matched)
    plausible = (errors < GIVEN_PIXELS) & (inverse_distance > 0)
    if plausible.sum() < MIN_POINTS:
        return NO_DEPTHS
    radians = max(GIVE * float(np.median(errors[plausible])) / bundle.focal, MIN_GIVE)
    deviations = np.repeat([METRES_PER_RADIAN * radians, radians], 3)
    bundle.adjust(matched.where(plausible), deviations, MATCHED_WIDTHS)
    rough = _agreed(bundle, matched, MATCHED_PIXELS, MATCHED_SIGMAS)

    aligned = _aligned(own, neighbours, bundle, rough)
    if len(aligned.point) < MIN_POINTS:
        return NO_DEPTHS
    bundle.adjust(aligned, deviations, ALIGNED_WIDTHS)
    return _agreed(bundle, aligned, ALIGNED_PIXELS, ALIGNED_SIGMAS)


def _matched(own: DescribedView, neighbours: Sequence[DescribedView]) -> Sightings:
    found = []
    for neighbour in neighbours:
        ours, theirs = keypoints.match(own.keypoints.descriptors, neighbour.keypoints.descriptors)
        found.append((ours, neighbour.rays[theirs]))
    return _sightings(own, found)


def _aligned(
    own: DescribedView, neighbours: Sequence[DescribedView], bundle: Bundle, rough: Depths
) -> Sightings:
    """One match is enough to look for a point in all neighbours."""
    view = own.view._replace(pose=bundle.pose(0))
    patches = Patches.of(view, own.keypoints.pixels[rough.point], rough.distance)
    found = []
    for index, neighbour in enumerate(neighbours, start=1):
        aligned = align(patches, neighbour.view._replace(pose=bundle.pose(index)))
        found.append(
            (rough.point[aligned.indices], neighbour.view.calibration.rays(aligned.pixels))
        )
    return _sightings(own, found)


def _sightings(own: DescribedView, found: Sequence[tuple[Array, Array]]) -> Sightings:
    """`found` has for each neighbour some of our keypoints, and its own rays to them."""
    points, rays = zip(*found, strict=True)
    point = np.concatenate(points)
    view = np.repeat(1 + np.arange(len(found)), [len(each) for each in points])
    return Sightings(point, view, own.rays[point], np.concatenate(rays))


def _agreed(bundle: Bundle, sightings: Sightings, pixels: float, sigmas: float) -> Depths:
    """For each point, the weighted mean of the largest group of sightings that agree."""
    each = bundle.triangulate(sightings)
    kept = (each.error < pixels) & (each.inverse_distance > 0)
    point, row = np.unique(sightings.point[kept], return_inverse=True)
    values = np.full((len(point), len(bundle.given)), np.nan)  # by point and view
    weights = np.zeros_like(values)
    values[row, sightings.view[kept]] = each.inverse_distance[kept]
    weights[row, sightings.view[kept]] = each.deviation[kept] ** -2

    variances = 1 / (weights + TINY)
    squared_gaps = (values[:, :, None] - values[:, None]) ** 2
    agree = squared_gaps < sigmas**2 * (variances[:, :, None] + variances[:, None])
    tie_break = weights / (weights.sum(axis=1, keepdims=True) + 1)  # below one
    group = agree[np.arange(len(point)), (agree.sum(axis=2) + tie_break).argmax(axis=1)]

    weight = (weights * group).sum(axis=1)
    distance = weight / np.nansum(values * weights * group, axis=1)
    return Depths(point, distance, distance / np.sqrt(weight), group.sum(axis=1))


def _best(own: DescribedView, depths: Depths) -> Array:
    """Indices: first the points that a second neighbour confirms, and among those the surest."""
    order = np.lexsort((depths.uncertainty, depths.sightings < 2))
    fits_float16 = depths.distance[order] < np.finfo(np.float16).max
    kept = order[(depths.uncertainty[order] < MAX_UNCERTAINTY) & fits_float16]
    pixels = own.keypoints.pixels[depths.point[kept]]
    kept = kept[grid.spread(pixels, own.view.calibration.size, MAX_POINTS)]
    return kept if len(kept) >= MIN_POINTS else kept[:0]
