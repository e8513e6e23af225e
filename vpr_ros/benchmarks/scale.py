"""Time and memory as the map grows, through the library."""

import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vpr_ros.benchmarks.inputs import Inputs, camera_frames
from vpr_ros.benchmarks.timing import Row, times
from vpr_ros.localizer import Localizer
from vpr_ros.maps.map import Map
from vpr_ros.settings import Compute

FRAMES = 200


class Cost(NamedTuple):
    milliseconds: float  # the median for a frame
    megabytes: float  # at the peak


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def library(inputs: Inputs) -> Iterator[Row]:
    measured = [in_new_process(inputs, places) for places in inputs.sizes]
    smallest = f"{inputs.sizes[0]:,} places", measured[0].milliseconds
    for places, cost in zip(inputs.sizes, measured, strict=True):
        yield Row(f"library, {places:,} places", cost.milliseconds, "ms", *smallest)
        yield Row("  peak memory", cost.megabytes, "MB")


def in_new_process(inputs: Inputs, places: int) -> Cost:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(
            _localize, inputs.map(places).path, inputs.query, inputs.compute
        ).result()


def _localize(map: Path, query: Path, compute: Compute) -> Cost:
    localizer, frames = Localizer(Map(map), compute=compute), cycle(camera_frames(query))
    latencies = times(lambda: localizer.localize(next(frames)), FRAMES)
    return Cost(float(np.median(latencies)), peak_megabytes())
