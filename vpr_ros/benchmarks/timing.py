"""Time things fairly."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array


class Row(NamedTuple):
    work: str
    ours: float
    unit: str
    baseline: str = ""
    theirs: float | None = None


def times(work: Callable[[], object], repeats: int) -> Array:
    """Milliseconds of each call."""
    marks = [time.perf_counter()]
    for _ in range(repeats):
        work()
        marks.append(time.perf_counter())
    return 1000 * np.diff(marks)


def side_by_side(*works: Callable[[], object], repeats: int = 20, rounds: int = 5) -> list[float]:
    """Median milliseconds. The works take turns, so a busy machine slows them alike."""
    samples = [[times(work, repeats + 1)[1:] for work in works] for _ in range(rounds)]
    return np.median(samples, axis=(0, 2)).tolist()
