"""One place's points as its neighbours see them: triangulation and local bundle adjustment.

View 0 is the place, and the others are its neighbours. A point lies on a ray of view 0, so its
one unknown is its inverse distance, which has a closed form. M is the number of sightings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from vpr_ros.common.arrays import Array, unit
from vpr_ros.common.geometry import Pose, cross

TINY = 1e-12
ADJUSTED_POINTS = 150  # those with most sightings. More only take longer
EVALUATIONS = 2  # for each width of the loss, as the weights change with the next


class Sightings(NamedTuple):
    """Of the place's points, by its neighbours."""

    point: Array  # (M,)
    view: Array  # (M,) from 1
    own_rays: Array  # (M, 3) in the optical axes of view 0
    rays: Array  # (M, 3) in those of `view`

    def where(self, kept: Array) -> "Sightings":
        return Sightings(*(field[kept] for field in self))


class Triangulated(NamedTuple):
    """What each sighting says on its own."""

    inverse_distance: Array  # (M,)
    deviation: Array  # (M,) of that, for one pixel of noise
    error: Array  # (M,) pixels from the epipolar line


class Bundle:
    def __init__(self, given: Sequence[Pose], focal: float) -> None:
        """`given` are the poses of the views' optical axes. `focal` is pixels for each radian."""
        self.given, self.focal = given, focal
        self.positions = np.array([pose.position for pose in given]) - given[0].position
        self.rotations = np.array([pose.matrix for pose in given])
        self.offsets = np.zeros((len(given), 6))  # from the given poses to the adjusted ones

    def pose(self, view: int) -> Pose:
        return self.given[view].moved(self.offsets[view])

    def triangulate(self, sightings: Sightings) -> Triangulated:
        rays = _Rays(self, sightings, self.offsets)
        strength = np.square(rays.parallax).sum(axis=1) + TINY
        inverse_distance = (rays.at_infinity * rays.parallax).sum(axis=1) / strength
        errors = np.linalg.norm(rays.errors(inverse_distance), axis=1)
        return Triangulated(inverse_distance, strength**-0.5, errors)

    def adjust(self, sightings: Sightings, deviations: Array, widths: Sequence[float]) -> None:
        """Move the views to fit `sightings`, within the `deviations` (6,) of their given poses.

        The robust loss narrows through `widths`, in pixels, so wrong sightings drop out by degrees.
        """
        seen_most = np.argsort(-np.bincount(sightings.point), kind="stable")[:ADJUSTED_POINTS]
        sightings = sightings.where(np.isin(sightings.point, seen_most))
        weights: Array = np.ones(len(sightings.point))
        for width in widths:
            rays = _Rays(self, sightings, self.offsets)
            for _ in range(2):  # the distances depend on the weights, and those on the distances
                weights = rays.weights(rays.inverse_distances(weights), width)
            self._minimise(sightings, weights, np.tile(1 / deviations, len(self.given)))

    def _minimise(self, sightings: Sightings, weights: Array, prior_weights: Array) -> None:
        def residuals(offsets: Array) -> Array:
            rays = _Rays(self, sightings, offsets.reshape(-1, 6))
            errors = rays.errors(rays.inverse_distances(weights)) * weights[:, None]
            return np.concatenate([errors.ravel(), prior_weights * offsets])

        def jacobian(offsets: Array) -> Array:
            rays = _Rays(self, sightings, offsets.reshape(-1, 6))
            return np.vstack([rays.jacobian(weights), np.diag(prior_weights)])

        start = self.offsets.ravel()
        fit = least_squares(residuals, start, jacobian, method="lm", max_nfev=EVALUATIONS)
        self.offsets = fit.x.reshape(-1, 6)


class _Rays:
    """The sightings in the world's axes, with the views moved by `offsets`.

    A sighting's error is `at_infinity` less `parallax` times the inverse distance. Both are
    (M, 2), in pixels along two axes across the neighbour's ray.
    """

    def __init__(self, bundle: Bundle, sightings: Sightings, offsets: Array) -> None:
        self.point, self.view, self.views = sightings.point, sightings.view, len(offsets)
        rotations = Rotation.from_rotvec(offsets[:, 3:]).as_matrix() @ bundle.rotations
        positions = bundle.positions + offsets[:, :3]
        first = unit(cross(sightings.rays, np.array([0.0, 1.0, 0.0])))
        axes = bundle.focal * np.stack([first, cross(sightings.rays, first)], axis=1)
        self.axes = axes @ rotations[self.view].transpose(0, 2, 1)  # (M, 2, 3)
        self.own_rays = sightings.own_rays @ rotations[0].T
        self.baselines = positions[self.view] - positions[0]
        self.at_infinity = np.einsum("mij,mj->mi", self.axes, self.own_rays)
        self.parallax = np.einsum("mij,mj->mi", self.axes, self.baselines)

    def errors(self, inverse_distances: Array) -> Array:
        return np.asarray(self.at_infinity - inverse_distances[:, None] * self.parallax)

    def inverse_distances(self, weights: Array) -> Array:
        """(M,) for each sighting, the least-squares value of its point."""
        return self._regressed(self.at_infinity[:, :, None], weights)[:, 0]

    def weights(self, inverse_distances: Array, width: float) -> Array:
        """(M,) factors for the errors: Geman and McClure's, and none for a point behind view 0."""
        errors = np.linalg.norm(self.errors(inverse_distances), axis=1)
        return np.asarray((inverse_distances > 0) / (1 + (errors / width) ** 2))

    def jacobian(self, weights: Array) -> Array:
        """(2 M, 6 views) of the weighted errors, with the distances following the views."""
        inverse_distances = self.inverse_distances(weights)[:, None]
        towards = self.own_rays - inverse_distances * self.baselines
        by_position = self.axes * inverse_distances[:, None]
        rows = np.zeros((len(self.view), 2, self.views, 6))
        rows[:, :, 0] = np.dstack([by_position, cross(self.own_rays[:, None], self.axes)])
        by_neighbour = np.dstack([-by_position, cross(self.axes, towards[:, None])])
        rows[np.arange(len(rows)), :, self.view] = by_neighbour
        by_views = rows.reshape(len(rows), 2, -1)
        by_views -= self.parallax[:, :, None] * self._regressed(by_views, weights)[:, None]
        return (by_views * weights[:, None, None]).reshape(2 * len(rows), -1)

    def _regressed(self, values: Array, weights: Array) -> Array:
        """(M, K): point by point, the multiple of `parallax` that is nearest `values` (M, 2, K)."""
        points, rows = np.unique(self.point, return_inverse=True)
        sums = (np.arange(len(points))[:, None] == rows) * weights**2  # (points, M)
        strength = sums @ np.square(self.parallax).sum(axis=1, keepdims=True) + TINY
        return np.asarray(sums @ np.einsum("mi,mik->mk", self.parallax, values) / strength)[rows]
