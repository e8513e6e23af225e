"""Poses by plain OpenCV with its defaults: SIFT, brute-force matching, and PnP in RANSAC."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import Pose
from vpr_ros.common.scores import best_of
from vpr_ros.localizer.localizer import Scored
from vpr_ros.maps.map import Map
from vpr_ros.verification import pnp

POOLED_PLACES = 5
RATIO = 0.8
EPIPOLAR_PIXELS = 2.0


class SiftPoints(NamedTuple):
    descriptors: Array
    points: Array


class SiftBaseline:
    """SIFT points between consecutive places, which are ready before the timing starts."""

    def __init__(self, map: Map) -> None:
        self.sift, self.matcher = cv2.SIFT.create(), cv2.BFMatcher()
        self.camera = map.camera(0)
        self.features = [self._extract(images.grey(map.image(p))) for p in range(len(map))]
        poses = [Pose.of(place.pose or ()) @ self.camera.in_base for place in map.places()]
        self.places = [self._triangulate(place, poses) for place in range(len(map))]

    def time(self, frames: Sequence[Scored]) -> float:
        start = time.perf_counter()
        for scored in frames:
            if scored.sight.grey is not None:
                self._locate(scored.sight.grey, best_of(scored.scores["sce"])[:POOLED_PLACES])
        return 1000 * (time.perf_counter() - start) / len(frames)

    def _locate(self, grey: Array, candidates: Array) -> None:
        plane, descriptors = self._extract(grey)
        pairs = [self._match(descriptors, self.places[place].descriptors) for place in candidates]
        seen = np.concatenate([plane[ours] for ours, _ in pairs])
        points = [
            self.places[p].points[theirs] for p, (_, theirs) in zip(candidates, pairs, strict=True)
        ]
        if len(seen) >= pnp.MIN_POINTS:
            matrix = np.diag([self.focal, self.focal, 1])
            cv2.solvePnPRansac(np.concatenate(points), self.focal * seen, matrix, np.zeros(4))

    @property
    def focal(self) -> float:
        assert self.camera.calibration
        return self.camera.calibration.pixels_per_radian

    def _extract(self, grey: Array) -> tuple[Array, Array]:
        """Keypoints on the plane z = 1, and their descriptors."""
        assert self.camera.calibration
        keypoints, descriptors = self.sift.detectAndCompute(grey, None)
        rays = self.camera.calibration.rays(np.reshape([k.pt for k in keypoints], (-1, 2)))
        return rays[:, :2] / rays[:, 2:], descriptors if keypoints else np.zeros((0, 128))

    def _match(self, first: Array, second: Array) -> Array:
        """(2, M) indices into each."""
        nearest = self.matcher.knnMatch(first, second, 2) if len(first) and len(second) > 1 else []
        pairs = [(a.queryIdx, a.trainIdx) for a, b in nearest if a.distance < RATIO * b.distance]
        return np.array(pairs, int).reshape(-1, 2).T

    def _triangulate(self, place: int, poses: Sequence[Pose]) -> SiftPoints:
        plane, descriptors = self.features[place]
        points = np.full((len(plane), 3), np.nan)
        for other in {place - 1, place + 1} & {*range(len(poses))}:
            ours, theirs = self._match(descriptors, self.features[other][1])
            if not len(ours):
                continue
            inverses = poses[place].inverse(), poses[other].inverse()
            first, second = (np.column_stack([p.matrix, p.position]) for p in inverses)
            found = cv2.triangulatePoints(
                first, second, plane[ours].T, self.features[other][0][theirs].T
            )
            world = (found[:3] / found[3]).T
            local = poses[place].to_local(world)
            errors = self.focal * np.linalg.norm(local[:, :2] / local[:, 2:] - plane[ours], axis=1)
            good = (errors < EPIPOLAR_PIXELS) & (local[:, 2] > 0)
            points[ours[good]] = world[good]
        known = np.isfinite(points[:, 0])
        return SiftPoints(descriptors[known], points[known])
