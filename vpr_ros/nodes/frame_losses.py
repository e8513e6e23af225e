"""The share of a camera's frames that DDS has lost lately."""

from collections import deque
from typing import NamedTuple

WINDOW = 5.0  # seconds
MIN_LOST = 5  # frames. Any subscription may lose a few while it connects


class Count(NamedTuple):
    time: float
    received: int
    lost: int


class FrameLosses:
    def __init__(self) -> None:
        self.counts: deque[Count] = deque()

    def count(self, now: float, received: int = 0, lost: int = 0) -> None:
        self.counts.append(Count(now, received, lost))
        self._expire(now)

    def share(self, now: float) -> float:
        self._expire(now)
        lost = sum(count.lost for count in self.counts)
        received = sum(count.received for count in self.counts)
        return lost / (lost + received) if lost >= MIN_LOST else 0.0

    def _expire(self, now: float) -> None:
        while self.counts and now - self.counts[0].time > WINDOW:
            self.counts.popleft()
