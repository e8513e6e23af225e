"""Time, memory and recall as the map grows, through the library and through topics."""

import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from vpr_ros.arrays import Array
from vpr_ros.benchmarks.timing import Row, times
from vpr_ros.benchmarks.workshop import Workshop, camera_frames
from vpr_ros.localizer import Localizer
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.settings import Compute
from vpr_ros.sources.opening import open_source
from vpr_ros.techniques.index import CosineIndex

FRAMES = 400


def peak_megabytes(process: int | str = "self") -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1000


def library(shop: Workshop) -> Iterator[Row]:
    measured = [_in_new_process(shop, places) for places in shop.sizes]
    for places, (latencies, memory) in zip(shop.sizes, measured, strict=True):
        smallest = f"{shop.sizes[0]:,} places", float(np.median(measured[0][0]))
        yield Row(f"library, {places:,} places", float(np.median(latencies)), "ms", *smallest)
        yield Row("  peak memory", memory, "MB")


def topics(shop: Workshop) -> Iterator[Row]:
    from vpr_ros.nodes.runner import ros

    for places in shop.sizes:
        call = float(np.median(_in_new_process(shop, places)[0]))
        with ros():
            from vpr_ros.nodes.latency import measure

            first, latencies, memory = measure(
                shop.map(places), shop.frames, FRAMES, peak_megabytes
            )
        median = float(np.median(latencies))
        yield Row(f"topics, {places:,} places", median, "ms", "the library call", call)
        yield Row(
            "  99th percentile", float(np.quantile(latencies, 0.99)), "ms", "the median", median
        )
        yield Row("  peak memory of all nodes", memory, "MB")
        yield Row("  first match after start", first, "s")


def recall(shop: Workshop) -> Iterator[Row]:
    """Within 2 frames, taking query and reference to pair by index."""
    map = shop.map(shop.sizes[-1])
    for matcher in ("single", "adaptive"):
        figures = []
        for exact in (False, True):
            settings = MatchSettings.parse({"matcher": matcher})
            localizer = Localizer(map, settings, shop.compute.side_by_side())
            for retriever in localizer.retrievers.values():
                assert isinstance(retriever.index, CosineIndex)
                retriever.index.sketched &= not exact
            places = [d.place for _, d in localizer.run(open_source(shop.query).frames)]
            figures.append(100 * float(np.mean(np.abs(places - np.arange(len(places))) <= 2)))
        yield Row(
            f"recall of {matcher}, {len(map):,} places", figures[0], "%", "exact search", figures[1]
        )


def _in_new_process(shop: Workshop, places: int) -> tuple[Array, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_localize, shop.map(places).path, shop.query, shop.compute).result()


def _localize(map: Path, query: Path, compute: Compute) -> tuple[Array, float]:
    localizer, frames = Localizer(Map(map), compute=compute), cycle(camera_frames(query))
    return times(lambda: localizer.localize(next(frames)), FRAMES), peak_megabytes()
