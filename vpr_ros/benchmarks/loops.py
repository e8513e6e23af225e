"""Finding loops beside localising, both on a folder and with all cores, as the commands do."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from vpr_ros.benchmarks.inputs import Inputs
from vpr_ros.benchmarks.timing import Row
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.loops.finder import LoopFinder
from vpr_ros.maps.map import Map
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.opening import open_source

LARGE = 10_000  # places
ROUNDS = 3


def frames(inputs: Inputs) -> Iterator[Row]:
    small = len(inputs.real)
    yield _compared(inputs, f"the first {small} places, with all fits", inputs.real, None)
    for places in (small, LARGE):
        map = inputs.map(places)
        yield _compared(inputs, f"on {len(map):,} places", map, map)


def _compared(inputs: Inputs, title: str, map: Map, known: Map | None) -> Row:
    """With a `known` map, half of the frames close loops, and the others are new places."""
    compute = inputs.compute.side_by_side()

    def drive() -> Source:
        if not known:
            return open_source(inputs.reference)
        source = open_source(inputs.query)
        return replace(source, frames=_half_unknown(source))

    def loops() -> Iterable[object]:
        return LoopFinder(known, compute=compute).run(drive())

    def localising() -> Iterable[object]:
        return Localizer(map, compute=compute).run(drive().frames)

    times = [[_per_frame(work) for work in (loops, localising)] for _ in range(ROUNDS)]
    ours, theirs = np.median(times, axis=0)
    return Row(f"loops, {title}", ours, "ms", "localising", theirs)


def _half_unknown(source: Source) -> list[Frame]:
    """Upside down, a frame is on no map."""

    def upside_down(frame: Frame) -> Frame:
        return replace(frame, load=lambda: cv2.flip(frame.load(), 0))

    frames = list(source.frames)
    half = len(frames) // 2
    return [*frames[:half], *map(upside_down, frames[half:])]


def _per_frame(start: Callable[[], Iterable[object]]) -> float:
    """The mean, in milliseconds. Loading the networks is left out."""
    results, started = start(), time.perf_counter()
    count = sum(1 for _ in results)
    return 1000 * (time.perf_counter() - started) / count
