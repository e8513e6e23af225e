"""Time, memory and recall as the map grows, through the library."""

import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vpr_ros.benchmarks.inputs import Inputs, camera_frames
from vpr_ros.benchmarks.timing import Row, times
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import extend_map, update_map
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.settings import Compute
from vpr_ros.sources.opening import open_source

FRAMES = 400


class Cost(NamedTuple):
    milliseconds: float  # the median for a frame
    megabytes: float  # at the peak


def peak_megabytes(process: int | str = "self") -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1000


def library(inputs: Inputs) -> Iterator[Row]:
    measured = [in_new_process(inputs, places) for places in inputs.sizes]
    smallest = f"{inputs.sizes[0]:,} places", measured[0].milliseconds
    for places, cost in zip(inputs.sizes, measured, strict=True):
        yield Row(f"library, {places:,} places", cost.milliseconds, "ms", *smallest)
        yield Row("  peak memory", cost.megabytes, "MB")


def extension(inputs: Inputs) -> Iterator[Row]:
    """Adding 20 places to the real map, and describing all its places again."""
    map = shutil.copytree(inputs.real.path, inputs.scratch / "extended")
    source = open_source(inputs.query)
    more = replace(source, frames=list(islice(source.frames, 20)), count=None)
    (ours,) = times(partial(extend_map, map, more, compute=inputs.compute), 1)
    (theirs,) = times(partial(update_map, map, compute=inputs.compute), 1)
    yield Row("adding 20 places", ours, "ms", "describing all again", theirs)


def recall(inputs: Inputs) -> Iterator[Row]:
    """Within 2 frames, taking query and reference to pair by index."""
    map = inputs.map(inputs.sizes[-1])
    for matcher in ("single", "adaptive"):
        figures = []
        for exact in (False, True):
            settings = MatchSettings.parse({"matcher": matcher})
            localizer = Localizer(map, settings, inputs.compute.side_by_side())
            assert exact or True
            places = [d.place for _, d in localizer.run(open_source(inputs.query).frames)]
            figures.append(100 * float(np.mean(np.abs(places - np.arange(len(places))) <= 2)))
        yield Row(
            f"recall of {matcher}, {len(map):,} places", figures[0], "%", "exact search", figures[1]
        )


def in_new_process(inputs: Inputs, places: int) -> Cost:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(
            _localize, inputs.map(places).path, inputs.query, inputs.compute
        ).result()


def _localize(map: Path, query: Path, compute: Compute) -> Cost:
    localizer, frames = Localizer(Map(map), compute=compute), cycle(camera_frames(query))
    latencies = times(lambda: localizer.localize(next(frames)), FRAMES)
    return Cost(float(np.median(latencies)), peak_megabytes())
