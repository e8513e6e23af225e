"""Recall on a large map, by its index and by exact search."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from vpr_ros.benchmarks.inputs import Inputs
from vpr_ros.benchmarks.timing import Row
from vpr_ros.common.arrays import Array, Arrays, gather
from vpr_ros.common.parallel import ordered_map
from vpr_ros.localizer import Localizer
from vpr_ros.localizer.localizer import Scored
from vpr_ros.localizer.pipeline import Pipeline
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.route import Route
from vpr_ros.networks.codes import products, to_codes
from vpr_ros.settings import cores
from vpr_ros.sources.keyframes import Motion

TOLERANCE = 2  # frames. Query and reference are taken to pair by index
BLOCK = 1000  # places


def rows(inputs: Inputs) -> Iterator[Row]:
    map = inputs.map(inputs.sizes[-1])
    localizer = Localizer(map, compute=inputs.compute.side_by_side())
    assert localizer.reranker and localizer.local
    frames = [map.prepare(frame) for frame in inputs.frames]
    seen = {
        name: list(ordered_map(retriever.observe, frames, cores()))
        for name, retriever in localizer.retrievers.items()
    }
    tables = {n: exact_scores(map.arrays(n), [o.vector for o in seen[n]]) for n in seen}
    by_index, exact = [], []
    for frame, observation in enumerate(seen[localizer.local]):
        assert observation.local is not None
        consensus = partial(localizer.reranker.score, observation.local)
        by_index.append(Scored({name: seen[name][frame].scores for name in seen}, consensus))
        exact.append(Scored({name: tables[name][frame] for name in seen}, consensus))

    def recall(matcher: str, drive: list[Scored]) -> float:
        settings = MatchSettings.parse({"matcher": matcher})
        pipeline = Pipeline(map, Route.of(map), list(seen), settings)
        places = [pipeline.locate_now(scored, Motion()).place for scored in drive]
        return 100 * float(np.mean(np.abs(places - np.arange(len(places))) <= TOLERANCE))

    for matcher in ("single", "adaptive"):
        ours, theirs = recall(matcher, by_index), recall(matcher, exact)
        yield Row(f"recall of {matcher}, {len(map):,} places", ours, "%", "exact search", theirs)


def exact_scores(stored: Arrays, vectors: Sequence[Array]) -> Array:
    """(len(vectors), places), in one pass over the map."""
    (codes, scales), count = to_codes(np.array(vectors)), len(stored["codes"])

    def score(start: int) -> Array:
        places = np.arange(start, min(start + BLOCK, count))
        table = products(gather(stored["codes"], places), codes).T.astype(np.float32)
        return np.asarray(table * stored["scales"][places] * scales[:, None])

    return np.hstack(list(ordered_map(score, range(0, count, BLOCK), cores())))
