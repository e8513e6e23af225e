"""When the robot's own localiser, such as AMCL, should be given our pose.

It throws its own estimate away for ours, which is coarser. So it gets one only while it has none,
or once it has been wrong for several frames. Times are in seconds of the monotonic clock.
"""

import math
from collections.abc import Hashable, Sequence, Set
from typing import NamedTuple

import numpy as np

from vpr_ros.arrays import Array
from vpr_ros.geometry import Pose
from vpr_ros.positioning import Estimate

# Two poses disagree beyond these margins plus three of our standard deviations. The margins cover
# the age of AMCL's last report, and a match that is a place or half a field of view aside.
MARGIN_METRES, MARGIN_RADIANS = 1.0, math.radians(30)
SIGMAS = 3
DISAGREEING_FRAMES = 3  # accepted ones, in a row, that agree among themselves

# A new listener needs this long to discover us, and to report a pose if it has one.
DISCOVERY_TIME = 1.0
# AMCL takes up a pose with its next scan, and dates its transforms a second ahead.
UPTAKE_TIME = 3.0
# AMCL's subscription is best-effort, so a pose that it never acts on may have been lost.
RESEND_TIME = 30.0


class Disagreement(NamedTuple):
    ours: Pose
    theirs: Pose
    frames: int


class Seeding:
    def __init__(self) -> None:
        self.listeners: Set[Hashable] = set()
        self.joined_at = self.sent_at = -math.inf
        self.all_served = False
        self.taken_up = True  # whether the localiser has agreed since the last pose was sent
        self.assumed: Pose | None = None  # for a localiser that reports nothing
        self.disagreement: Disagreement | None = None

    def set_listeners(self, listeners: Set[Hashable], now: float) -> None:
        if listeners - self.listeners:
            self.joined_at, self.all_served, self.disagreement = now, False, None
        self.listeners = listeners

    def compare(self, ours: Estimate, reports: Sequence[Pose], now: float) -> None:
        """Take an accepted match, and the poses that the localiser reports for that moment."""
        if not reports and self.assumed:
            reports = [self.assumed]
        if not reports:
            return
        if any(agrees(ours, theirs) for theirs in reports):
            self.assumed, self.disagreement, self.taken_up = ours.pose, None, True
        elif self.taken_up or now - self.sent_at > UPTAKE_TIME:
            self._count_disagreement(ours, reports[0])

    def is_due(self, has_pose: bool, can_report: bool, now: float) -> bool:
        """`has_pose`: the localiser reports one. `can_report`: it would, if it had one."""
        if not self.listeners or now - self.joined_at < DISCOVERY_TIME:
            return False
        if self.disagreement and self.disagreement.frames >= DISAGREEING_FRAMES:
            return True
        if has_pose:
            return False
        return not self.all_served or (can_report and now - self.sent_at > RESEND_TIME)

    def sent(self, pose: Pose, now: float) -> None:
        self.assumed, self.sent_at = pose, now
        self.all_served, self.taken_up, self.disagreement = True, False, None

    def _count_disagreement(self, ours: Estimate, theirs: Pose) -> None:
        """Even a localiser in the wrong place knows how the robot has moved in between."""
        frames = 1
        if last := self.disagreement:
            motion = last.theirs.inverse() @ theirs
            if agrees(ours, last.ours @ motion):
                frames += last.frames
        self.disagreement = Disagreement(ours.pose, theirs, frames)


def agrees(ours: Estimate, theirs: Pose) -> bool:
    """In the plane, since AMCL knows nothing of height and tilt."""
    x, y, _, _, _, yaw = ours.pose.offset(theirs)
    sigma_metres = math.sqrt(np.linalg.eigvalsh(ours.covariance[:2, :2]).max())
    sigma_radians = math.sqrt(ours.covariance[5, 5])
    is_near = math.hypot(x, y) <= MARGIN_METRES + SIGMAS * sigma_metres
    is_aligned = abs(yaw) <= MARGIN_RADIANS + SIGMAS * sigma_radians
    return bool(is_near and is_aligned)


def diagonal_bound(covariance: Array) -> Array:
    """A diagonal covariance that is nowhere narrower in position, nor in rotation. Both are (6, 6).

    Nav2 refuses a pose whose covariance has a negative element.
    """
    position, rotation = covariance[:3, :3], covariance[3:, 3:]
    return np.diag(np.concatenate([np.abs(position).sum(axis=1), np.abs(rotation).sum(axis=1)]))
