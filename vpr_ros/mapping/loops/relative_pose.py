"""The pose of a loop's frame relative to its earlier one.

One camera gives no scale. So the earlier frame's points are triangulated with the poses around it,
which odometry has right over a few metres, however far it has drifted.
"""

from functools import lru_cache, partial

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.camera import Camera, View
from vpr_ros.common.geometry import Pose
from vpr_ros.common.parallel import single_threaded_blas
from vpr_ros.localizer.positioning import Estimate, of_base
from vpr_ros.mapping.loops.memory import Memory, Picture
from vpr_ros.mapping.neighbours import Neighbours, PosedPlace
from vpr_ros.mapping.triangulation import DescribedView, triangulate
from vpr_ros.verification import pose_solver
from vpr_ros.verification.landmarks import Landmarks, MapLandmarks
from vpr_ros.verification.pool import Query

REACH = 6  # places before and after the earlier frame, that may be its neighbours
MAX_FRAMES_APART = 25  # of those, as a stop has many frames
CACHED = 4 * REACH

# Standard deviations that the poses of those neighbours add.
SCALE_ERROR = 0.05  # of the distance between the two frames
ERROR_OF_DEPTH, ERROR_RADIANS = 0.003, np.radians(0.3)


class RelativePoses:
    def __init__(self, memory: Memory) -> None:
        self.memory, map = memory, memory.map
        self.mapped = MapLandmarks(map.database, map.points) if map else None
        self.landmarks = lru_cache(CACHED)(self._landmarks)
        self.described = lru_cache(CACHED)(self._described)

    def of(self, picture: Picture, camera: Camera, row: int) -> Estimate | None:
        """Of the robot's base. None unless both cameras are calibrated and the points fit."""
        if not camera.calibration:
            return None
        grey = images.decode_grey(picture.jpeg)
        calibration = camera.for_image(images.size(grey)).calibration
        with single_threaded_blas():
            landmarks = self.landmarks(row)
            if not (landmarks and calibration):
                return None
            solutions = pose_solver.search(
                Query(grey, calibration), [landmarks], pose_solver.UPRIGHT
            )
        if len(solutions) != 1:
            return None
        (solution,) = solutions
        apart, _ = solution.pose.separation(landmarks.stored.pose)
        metres = np.hypot(SCALE_ERROR * apart, ERROR_OF_DEPTH * solution.depth)
        covariance = solution.covariance + np.diag(np.repeat([metres, ERROR_RADIANS], 3) ** 2)
        _, now, covariance = of_base("", solution.pose, covariance, camera)

        earlier = landmarks.stored.pose @ landmarks.camera.in_base.inverse()
        turn = np.kron(np.eye(2), earlier.matrix.T)
        return Estimate("", earlier.inverse() @ now, turn @ covariance @ turn.T)

    def _landmarks(self, row: int) -> Landmarks | None:
        memory = self.memory
        if self.mapped and row < memory.mapped:
            return next(iter(self.mapped.of([row])), None)
        around = range(max(row - REACH, memory.mapped), min(row + REACH + 1, len(memory)))
        number = memory.place(row).id
        # A row further on may be of a later lap, whose odometry has drifted.
        near = (each for each in around if abs(memory.place(each).id - number) <= MAX_FRAMES_APART)
        posed = {each: place for each in near if (place := self._posed(each))}
        if row not in posed:
            return None
        rows = list(posed)
        neighbours = Neighbours(list(posed.values())).of(rows.index(row))
        points = triangulate(self.described(row), [self.described(rows[i]) for i in neighbours], 0)
        if not len(points.pixels):
            return None
        return Landmarks(memory.place(row), memory.camera(row), points, partial(memory.image, row))

    def _posed(self, row: int) -> PosedPlace | None:
        place, camera = self.memory.place(row), self.memory.camera(row)
        if not (place.pose and camera.calibration):
            return None
        return PosedPlace(place, camera, Pose.of(place.pose) @ camera.in_base)

    def _described(self, row: int) -> DescribedView:
        posed = self._posed(row)
        assert posed and posed.camera.calibration
        image = images.decode_grey(self.memory.image(row))
        return DescribedView.of(View(image, posed.camera.calibration, posed.pose))
