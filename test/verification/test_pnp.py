"""Poses from made-up points, whose truth and noise are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from support import pose_of
from vpr_ros.common.arrays import unit
from vpr_ros.common.geometry import deviations
from vpr_ros.verification import grid, keypoints, pnp

FOCAL = 500


def scene(rng, count, origin=(0, 0, 0), noise=0.3, focal=FOCAL):
    pose = pose_of(origin + rng.normal(size=3), Rotation.from_rotvec(rng.normal(size=3)))
    plane = rng.uniform(-0.5, 0.5, (count, 2))
    points = pose.apply(np.column_stack([plane, np.ones(count)]) * rng.uniform(2, 8, (count, 1)))
    seen = (plane * focal + rng.normal(0, noise, plane.shape)) / FOCAL
    return pose, pnp.Correspondences(points, unit(np.column_stack([seen, np.ones(count)])))


def solved(pairs):
    first = pnp.ransac(pairs, FOCAL, iterations=500)
    return pnp.refine(first.pose, pairs, np.zeros_like(pairs.points), FOCAL)


@given(st.integers(0, 1000))
def test_half_the_matches_may_be_wrong_and_the_map_may_be_in_utm(seed):
    rng = np.random.default_rng(seed)
    pose, pairs = scene(rng, 120, origin=(4e5, 6e6, 30))
    pairs.rays[60:] = np.roll(pairs.rays[60:], 1, axis=0)
    fit = solved(pairs)
    assert fit.pose.travel(pose) < 0.02 and fit.inliers[:60].all() and fit.inliers[60:].sum() < 3


def test_the_covariance_holds_the_errors_and_is_not_much_wider():
    rng, squared = np.random.default_rng(0), []
    for _ in range(200):
        pose, pairs = scene(rng, pnp.INDEPENDENT_POINTS)
        fit = solved(pairs)
        error = fit.pose.offset(pose)
        squared.append(error @ np.linalg.solve(fit.covariance, error))
    assert np.mean(np.array(squared) < chi2.ppf(0.95, 6)) > 0.85
    assert np.median(squared) == pytest.approx(chi2.median(6), rel=0.3)


def test_a_wrong_focal_length_shows_in_the_covariance():
    pose, pairs = scene(np.random.default_rng(0), 200, focal=1.03 * FOCAL)
    fit = solved(pairs)
    metres, _ = fit.pose.separation(pose)
    assert 0.05 < metres < 2 * deviations(fit.covariance)[0]


@given(st.integers(0, 1000))
def test_matches_are_those_of_plain_loops(seed):
    rng = np.random.default_rng(seed)
    first, second = unit(rng.normal(size=(30, 4))), unit(rng.normal(size=(20, 4)))
    best = {}
    for index, descriptor in enumerate(first):
        distances = np.linalg.norm(second - descriptor, axis=1)
        nearest, runner_up = distances.argsort()[:2]
        if distances[nearest] < keypoints.MAX_DISTANCE_RATIO * distances[runner_up]:
            best[nearest] = min(best.get(nearest, (np.inf, 0)), (distances[nearest], index))
    found = set(zip(*keypoints.match(first, second), strict=True))
    assert found == {(index, nearest) for nearest, (_, index) in best.items()}


def test_a_crowded_cell_gives_way_to_the_others():
    crowd, others = np.full((50, 2), 5.0), np.array([[300.0, 20], [40, 400], [600, 400]])
    assert list(grid.spread(np.vstack([crowd, others]), (640, 480), 5)) == [0, 1, 50, 51, 52]
