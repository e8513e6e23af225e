"""Poses over time, interpolated on request."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from vpr_ros.common.geometry import SECOND, Pose

MAX_GAP = 2 * SECOND  # across a longer silence the pose is unknown
MAX_OVERHANG = SECOND // 20  # a pose holds for about one camera frame around its sample
# One sample from before the history is a stray. This many in a row mean that time has jumped back.
RESTART_SAMPLES = 3

BY_STAMP = attrgetter("stamp")


class Sample(NamedTuple):
    stamp: int
    values: Sequence[float]  # x, y, z, qx, qy, qz, qw
    frame_id: str


@dataclass
class Trajectory:
    keep: int | None = None  # nanoseconds of history; None keeps everything
    max_gap: int = MAX_GAP
    samples: list[Sample] = field(default_factory=list)
    too_old: list[Sample] = field(default_factory=list)  # the latest ones, if they came in a row

    def add(self, stamp: int, values: Sequence[float], frame_id: str = "") -> None:
        """Samples may come in any order, as long as they fall within the history."""
        sample = Sample(stamp, values, frame_id)
        if self.keep is None:
            insort(self.samples, sample, key=BY_STAMP)
        elif not self.reaches(stamp + self.keep + 1):
            insort(self.samples, sample, key=BY_STAMP)
            del self.samples[: self._index(stamp - self.keep)]
            self.too_old = []
        elif len(self.too_old) + 1 < RESTART_SAMPLES:
            self.too_old.append(sample)
        else:
            self.samples, self.too_old = sorted([*self.too_old, sample], key=BY_STAMP), []

    def hold(self, until: int) -> None:
        """Let each pose last through a silence after it, and the last one `until` then."""
        held = [
            before._replace(stamp=after.stamp - 1)
            for before, after in pairwise(self.samples)
            if after.stamp - before.stamp > self.max_gap
        ]
        if not self.reaches(until):
            held.append(self.samples[-1]._replace(stamp=until))
        self.samples = sorted(self.samples + held, key=BY_STAMP)
        self.max_gap = self.samples[-1].stamp - self.samples[0].stamp

    def at(self, stamp: int, overhang: int = MAX_OVERHANG) -> Pose | None:
        """The pose between two samples, or that of one sample at most `overhang` away."""
        match self._around(stamp, overhang):
            case [before, after]:
                start, end = Pose.of(before.values), Pose.of(after.values)
                share = (stamp - before.stamp) / (after.stamp - before.stamp)
                return start.moved(share * start.offset(end))
            case [sample]:
                return Pose.of(sample.values)
        return None

    def frame_at(self, stamp: int, overhang: int = MAX_OVERHANG) -> str | None:
        """The frame in which `at` gives its pose."""
        return next((sample.frame_id for sample in self._around(stamp, overhang)), None)

    def reaches(self, stamp: int) -> bool:
        """Whether waiting for more samples can no longer improve the pose at `stamp`."""
        return bool(self.samples) and self.samples[-1].stamp >= stamp

    def _around(self, stamp: int, overhang: int) -> list[Sample]:
        """The two samples to interpolate between, the one that holds, or none."""
        index = self._index(stamp)
        around = self.samples[max(index - 1, 0) : index + 1]
        if around and around[-1].stamp == stamp:
            return around[-1:]
        if len(around) == 2 and around[1].stamp - around[0].stamp <= self.max_gap:
            same_frame = around[0].frame_id == around[1].frame_id
            return around if same_frame else around[:1]
        return [sample for sample in around if abs(sample.stamp - stamp) <= overhang][:1]

    def _index(self, stamp: int) -> int:
        return bisect_left(self.samples, stamp, key=BY_STAMP)
