"""When the robot's own localiser, such as AMCL, should be given our pose.

It throws its own estimate away for ours. So it gets one only while it has none, or once it has
been wrong for several frames. Times are in seconds of the monotonic clock.
"""

import math
from collections.abc import Hashable, Sequence, Set
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import Pose
from vpr_ros.localizer.positioning import Estimate

# Two poses disagree beyond these margins plus three of our standard deviations. The margins cover
# the age of AMCL's last report, and a robot that is beside the route or turned, which a match
# cannot see.
MARGIN_METRES, MARGIN_RADIANS = 2.0, math.radians(30)
SIGMAS = 3
DISAGREEING_FRAMES = 3  # accepted ones in a row

# A new listener needs this long to discover us, and to report a pose if it has one.
DISCOVERY_TIME = 1.0
# AMCL's subscription is best-effort, so a pose that it does not act on may have been lost. But it
# may also know better, so each further try waits twice as long.
FIRST_RETRY_TIME, MAX_RETRY_TIME = 30.0, 480.0


class Comparison(NamedTuple):
    ours: Pose
    theirs: Pose


class Seeding:
    def __init__(self) -> None:
        self.listeners: Set[Hashable] = set()
        self.joined_at = -math.inf  # when the newest listener came
        self.sent_at = -math.inf  # when the last pose went out
        self.assumed: Pose | None = None  # where a localiser that reports nothing is taken to be
        self.last: Comparison | None = None
        self.disagreeing_frames = 0
        self.corrections = 0  # of a wrong pose, since our own pose last jumped

    def set_listeners(self, listeners: Set[Hashable], now: float) -> None:
        if listeners - self.listeners:
            self.joined_at = now
            self.disagreeing_frames = self.corrections = 0
        self.listeners = listeners

    def compare(self, ours: Estimate, reports: Sequence[Pose]) -> None:
        """Take an accepted match, and the poses that the localiser reports for that moment."""
        if not reports and self.assumed:
            reports = [self.assumed]
        if not reports:
            return
        if self._has_jumped(ours, reports[0]):  # unrelated wrong matches must not add up
            self.disagreeing_frames = self.corrections = 0
        self.last = Comparison(ours.pose, reports[0])
        if any(agrees(ours, theirs) for theirs in reports):
            self.assumed, self.disagreeing_frames = ours.pose, 0
        else:
            self.disagreeing_frames += 1

    def is_due(self, now: float, *, has_pose: bool, can_report: bool) -> bool:
        """`has_pose`: the localiser reports one. `can_report`: it would, if it had one."""
        if not self.listeners or now - self.joined_at < DISCOVERY_TIME:
            return False
        if self.disagreeing_frames >= DISAGREEING_FRAMES:
            return now - self.sent_at >= self._time_between_corrections()
        if has_pose:
            return False
        has_new_listener = self.sent_at < self.joined_at
        return has_new_listener or (can_report and now - self.sent_at >= FIRST_RETRY_TIME)

    def sent(self, pose: Pose, now: float) -> None:
        if self.disagreeing_frames >= DISAGREEING_FRAMES:
            self.corrections += 1
        self.assumed, self.sent_at, self.disagreeing_frames = pose, now, 0

    def _has_jumped(self, ours: Estimate, theirs: Pose) -> bool:
        """Even a localiser in the wrong place knows how the robot has moved since last time."""
        if not self.last:
            return False
        motion = self.last.theirs.inverse() @ theirs
        return not (agrees(ours, self.last.ours @ motion) or agrees(ours, self.last.ours))

    def _time_between_corrections(self) -> float:
        if not self.corrections:
            return 0.0
        return min(FIRST_RETRY_TIME * 2.0 ** (self.corrections - 1), MAX_RETRY_TIME)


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
