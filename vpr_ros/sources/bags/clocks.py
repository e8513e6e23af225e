"""One time line for the images and the poses of a bag, also where their stamps are at fault."""

from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import SECOND
from vpr_ros.sources.keyframes import MAX_DISORDER

MAX_DELAY = SECOND  # by which images may arrive later than poses of the same stamp, or earlier
OWN_CLOCK = 10 * SECOND  # no transport explains such a delay
MIN_OVERLAP = 0.9  # of the images' stamps, that lie among those of poses on the same clock
MIN_DISTINCT = 0.1  # of a topic's stamps. Even whole seconds give a tenth, at 10 Hz
MIN_MESSAGES = 3
STRAY_SHARE = 0.05  # of the images, that may be held up for long
BETWEEN_RUNS = 10**10 * SECOND  # longer than from 1970 until now, so that runs never overlap


@dataclass
class Timing:
    """Of the messages of one topic or one TF link, in the order of their arrival."""

    arrivals: list[int] = field(default_factory=list)
    stamps: list[int] = field(default_factory=list)

    def add(self, arrival: int, stamp: int) -> None:
        self.arrivals.append(arrival)
        self.stamps.append(stamp)

    def is_stuck(self) -> bool:
        count = len(self.stamps)
        return count >= MIN_MESSAGES and len(set(self.stamps)) <= max(1, MIN_DISTINCT * count / 2)

    def restarts(self) -> list[int]:
        """The messages from which time starts again. One stray stamp is not that."""
        stamps = np.array(self.stamps)
        is_back = stamps[1:] < stamps[:-1] - MAX_DISORDER
        stays_back = np.append(stamps[2:] < stamps[:-2], True)[: len(is_back)]
        return list(np.flatnonzero(is_back & stays_back) + 1)


class Clock:
    """Takes the stamps as they are."""

    warning = fault = ""
    changes_stamps = False

    def moment(self, arrival: int, stamp: int) -> int:
        return stamp or arrival


class ByArrival(Clock):
    changes_stamps = True

    def __init__(self, cause: str = "") -> None:
        if cause:
            self.warning = f"{cause}, so images pair with poses by their times of arrival"

    def moment(self, arrival: int, stamp: int) -> int:
        return arrival


class InRuns(Clock):
    """For stamps that start again, as when a simulation is reset. The runs follow each other."""

    changes_stamps = True

    def __init__(self, camera: Timing) -> None:
        self.camera = camera
        self.starts = [0, *camera.restarts()]
        self.ends = [*self.starts[1:], len(camera.stamps)]
        self.warning = f"the stamps start again, so it is read as {len(self.starts)} runs in a row"

    def moment(self, arrival: int, stamp: int) -> int:
        """Around a restart, a message is of the run whose images have stamps like its own."""
        mismatches = {}
        for delay in (0, -MAX_DELAY, MAX_DELAY):
            image = max(bisect_right(self.camera.arrivals, arrival + delay) - 1, 0)
            run = bisect_right(self.starts, image) - 1
            mismatches[run] = abs(self.camera.stamps[self._nearest_image(run, arrival)] - stamp)
        return stamp + BETWEEN_RUNS * min(mismatches, key=mismatches.__getitem__)

    def _nearest_image(self, run: int, arrival: int) -> int:
        start, end = self.starts[run], self.ends[run]
        return max(bisect_right(self.camera.arrivals, arrival, start, end) - 1, start)


class Doubtful(Clock):
    def __init__(self, delay: float) -> None:
        self.fault = (
            f"images are stamped {abs(delay) / SECOND:.1f} s {'earlier' if delay > 0 else 'later'} "
            "than the poses that arrive with them. Give --clock stamps if that is a delay, or "
            "--clock arrival if the camera's clock is off"
        )


def choose_clock(
    camera: Timing, poses: Timing | None, corrections: list[Timing], wanted: str
) -> Clock:
    """`poses` is the timing of the most frequent source of poses.

    `corrections` are TF links such as `map` to `odom`, which a localiser may date ahead or behind.
    """
    sources = [poses, *corrections] if poses else corrections
    if wanted == "arrival":
        return ByArrival()
    if camera.is_stuck():
        return ByArrival("the camera's stamp never changes")
    if any(source.is_stuck() for source in sources):
        return ByArrival("the stamp of the poses never changes")
    if wanted == "stamps" or not poses:
        return InRuns(camera) if camera.restarts() else Clock()
    if any(_has_another_clock(camera, source) for source in sources):
        return ByArrival("the camera and the poses have different clocks")
    if camera.restarts():
        return InRuns(camera) if poses.restarts() else ByArrival("the camera's clock jumps back")
    delay = _delay(camera, poses)
    return Doubtful(delay) if abs(delay) > MAX_DELAY else Clock()


def _has_another_clock(camera: Timing, poses: Timing) -> bool:
    is_far = abs(_delay(camera, poses)) > OWN_CLOCK
    return is_far and bool(_overlap(camera.stamps, poses.stamps).mean() < MIN_OVERLAP)


def _delay(camera: Timing, poses: Timing) -> float:
    """By how much later images arrive than poses of the same stamp."""
    is_amid_poses = _overlap(camera.arrivals, poses.arrivals)
    if is_amid_poses.mean() < 0.5:  # as when a script has written one topic after the other
        return 0.0
    arrivals = np.array(camera.arrivals, float)[is_amid_poses]
    stamps = np.array(camera.stamps, float)[is_amid_poses]
    delays = np.interp(arrivals, poses.arrivals, poses.stamps) - stamps
    # A clock may be set or stop during a recording, so all but a few images count.
    return float(max(np.quantile(delays, [STRAY_SHARE, 1 - STRAY_SHARE]), key=abs))


def _overlap(times: list[int], others: list[int]) -> Array:
    return (np.array(times) >= min(others)) & (np.array(times) <= max(others))
