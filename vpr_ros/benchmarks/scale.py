"""Time and memory as the map grows, through the library."""

import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vpr_ros.benchmarks.inputs import Inputs
from vpr_ros.benchmarks.timing import Row, times
from vpr_ros.common.arrays import Array
from vpr_ros.localizer import Localizer
from vpr_ros.maps.map import Map
from vpr_ros.settings import Compute

ROUND = 50  # frames


class Cost(NamedTuple):
    milliseconds: float  # the median for a frame
    megabytes: float  # at the peak


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def library(inputs: Inputs) -> Iterator[Row]:
    """The sizes take turns, so a busy machine slows them alike. Each round has other frames."""
    parts = [slice(start, start + ROUND) for start in range(0, len(inputs.frames), ROUND)]
    rounds = np.array([[in_new_process(inputs, n, part) for n in inputs.sizes] for part in parts])
    measured = list(map(Cost, np.median(rounds[..., 0], axis=0), rounds[..., 1].max(axis=0)))
    smallest = f"{inputs.sizes[0]:,} places", measured[0].milliseconds
    for places, cost in zip(inputs.sizes, measured, strict=True):
        yield Row(f"library, {places:,} places", cost.milliseconds, "ms", *smallest)
        yield Row("  peak memory", cost.megabytes, "MB")


def in_new_process(inputs: Inputs, places: int, part: slice = slice(None)) -> Cost:
    """For that `part` of the frames."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        arguments = inputs.map(places).path, inputs.frames[part], inputs.compute
        return pool.submit(_localize, *arguments).result()


def _localize(map: Path, frames: list[Array], compute: Compute) -> Cost:
    localizer, remaining = Localizer(Map(map), compute=compute), iter(frames)
    latencies = times(lambda: localizer.localize(next(remaining)), len(frames))
    return Cost(float(np.median(latencies)), peak_megabytes())
