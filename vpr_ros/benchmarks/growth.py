"""What it costs to build and to extend a map, as it grows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from vpr_ros.benchmarks.inputs import Inputs
from vpr_ros.benchmarks.timing import Row, times
from vpr_ros.mapping.build import build_map, extend_map
from vpr_ros.mapping.similarities import compare
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import Route
from vpr_ros.networks.hardware import CPU
from vpr_ros.retrieval.index import CosineIndex
from vpr_ros.retrieval.indexes import stored_indexes
from vpr_ros.sources.opening import open_source

SURVEYED, ADDED = 1000, 100  # places


def building(inputs: Inputs) -> Iterator[Row]:
    """Images are read and described for the real places. The rest is timed on the large map."""
    build = partial(build_map, open_source(inputs.reference), inputs.scratch / "built")
    whole = times(partial(build, compute=inputs.compute), 1)[0] / len(inputs.real)
    describing = whole - _indexing(inputs.real) - _surveying(inputs.real)
    smallest = None
    for places in inputs.sizes:
        indexing, surveying = (cost(inputs.map(places)) for cost in (_indexing, _surveying))
        total = describing + indexing + surveying
        smallest = smallest or (f"{places:,} places", total)
        yield Row(f"building {places:,} places, for each", total, "ms", *smallest)
        yield Row("  of which the index", indexing, "ms")
        yield Row("  of which the survey", surveying, "ms")


def extension(inputs: Inputs) -> Iterator[Row]:
    source, smallest = open_source(inputs.query), None
    more = replace(source, frames=list(islice(source.frames, ADDED)), count=None)
    for places in inputs.sizes:
        extend = partial(extend_map, inputs.map_to_change(places), more, compute=inputs.compute)
        seconds = times(extend, 1)[0] / 1000
        smallest = smallest or (f"to {places:,}", seconds)
        yield Row(f"adding {len([*more.frames])} places to {places:,}", seconds, "s", *smallest)


def _indexing(map: Map) -> float:
    """Milliseconds for each place."""

    def derive() -> None:
        for name in map.techniques:
            for _ in CosineIndex.derive(
                {key: map.arrays(name)[key] for key in ("codes", "scales")}
            ):
                pass

    return float(times(derive, 1)[0] / len(map))


def _surveying(map: Map) -> float:
    """Milliseconds for each of the last places, against the whole map."""
    indexes, route = list(stored_indexes(map, map.arrays, CPU).values()), Route.of(map)
    last = np.arange(len(route))[-SURVEYED:]
    compare(indexes, route, last[-1:])  # this loads the indexes, which is done once
    return float(times(partial(compare, indexes, route, last), 1)[0] / len(last))
