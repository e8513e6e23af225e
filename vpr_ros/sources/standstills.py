"""Notice poses that stand still while the picture moves on, as when odometry is stuck."""

import math

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.sources.frames import Frame, PoseOrigin

STILL_METRES, STILL_RADIANS = 0.1, math.radians(10)  # too little for several different views
SAME_VIEW = 0.6  # a correlation of thumbnails. Somebody who walks past leaves more
# Different views in one standstill. A parked robot sees a few, as lights go out or doors open.
MAX_VIEWS = 7
MAX_VIEWS_OF_A_DRIVE = 3  # if that standstill has most views of the whole drive


class Standstills:
    def __init__(self, source: str, origin: PoseOrigin) -> None:
        self.source, self.origin = source, origin
        self.start: Frame | None = None  # of the present standstill
        self.views: list[Array] = []  # in it
        self.has_moved_on = False  # whether its last picture is unlike its first
        self.all_views = 0
        self.worst = 0, ""  # the most views in a standstill, and its first frame

    def add(self, frame: Frame, thumbnail: Array) -> None:
        if not frame.pose or self.origin.is_trusted:
            return
        if not self._is_still(frame):
            self._end_standstill()
            self.start, self.views = frame, []
        likeness = np.reshape(self.views, (-1, len(thumbnail))) @ thumbnail
        if not (likeness >= SAME_VIEW).any():
            self.views.append(thumbnail)
            self.all_views += 1
        self.has_moved_on = len(likeness) > 0 and likeness[0] < SAME_VIEW

    def check(self) -> None:
        """After the last frame."""
        self._end_standstill()
        views, name = self.worst
        is_most = views > MAX_VIEWS_OF_A_DRIVE and 2 * views > self.all_views
        # Without headings, a turn on the spot is a standstill with many views.
        if is_most or (self.origin.has_headings and views > MAX_VIEWS):
            raise VprError(
                f"{self.source}: from {name} on, the picture moves through {views} different views "
                "while the pose does not move. The odometry or localiser is stuck, or the poses "
                "are not in metres. Give other poses or --no-poses, or "
                "--trust-poses if these are right"
            )

    def _is_still(self, frame: Frame) -> bool:
        start = self.start
        if not (start and start.pose and frame.pose):
            return False
        metres, radians = (start.pose @ start.camera.in_base).separation(
            frame.pose @ frame.camera.in_base
        )
        return metres < STILL_METRES and radians < STILL_RADIANS

    def _end_standstill(self) -> None:
        if self.start and self.has_moved_on and len(self.views) > self.worst[0]:
            self.worst = len(self.views), self.start.name
