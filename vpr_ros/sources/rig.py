"""The frames of a robot's several cameras, as one source."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise, repeat

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND
from vpr_ros.sources.frames import Frame, Source

MAX_SKEW = SECOND // 4  # between frames that count as one moment. A slow camera has 2 Hz
NO_MOUNTING = (
    "each of several cameras needs its mounting, from TF or as "
    "'x y z roll pitch yaw; x y z roll pitch yaw'"
)


def by_time(sources: Sequence[Source]) -> Source:
    """Each frame of the first camera, with the nearest one of each other."""
    first, *others = sources

    def frames() -> Iterator[Frame]:
        streams = [_Nearest(source.frames) for source in others]
        for frame in first.frames:
            yield _together(frame, [stream.at(frame.moment) for stream in streams])

    return replace(first, frames=frames())


def in_order(sources: Sequence[Source]) -> Source:
    first, *others = sources

    def frames() -> Iterator[Frame]:
        streams = [chain(source.frames, repeat(None)) for source in sources]
        for frame, *rest in zip(*streams, strict=True):
            if not (frame or any(rest)):
                return
            if not (frame and all(rest)):
                names = " and ".join(source.name for source in (first, *others))
                raise VprError(f"{names} differ in their number of frames, so they do not pair")
            yield _together(frame, rest)

    return replace(first, frames=frames())


def _together(frame: Frame, others: Sequence[Frame | None]) -> Frame:
    if not all(each.camera.mounting for each in (frame, *others) if each):
        raise VprError(NO_MOUNTING)
    return replace(frame, others=tuple(others))


class _Nearest:
    """Asked for in the order of time."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self.pairs = pairwise(chain(frames, [None]))
        self.current, self.following = next(self.pairs, (None, None))

    def at(self, moment: int) -> Frame | None:
        def skew(frame: Frame) -> int:
            return abs(frame.moment - moment)

        while self.current and self.following and skew(self.following) <= skew(self.current):
            self.current, self.following = next(self.pairs)
        return self.current if self.current and skew(self.current) <= MAX_SKEW else None
