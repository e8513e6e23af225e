"""A query traverse, scored once so that any number of matchers can replay it."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vpr_ros import images
from vpr_ros.arrays import Array, Arrays
from vpr_ros.errors import VprError
from vpr_ros.geometry import Pose
from vpr_ros.localizer import Localizer
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import Weigh
from vpr_ros.matching.route import Route
from vpr_ros.progress import progress
from vpr_ros.sources.frames import Source
from vpr_ros.sources.keyframes import Motion
from vpr_ros.sources.tables import read_matrix


@dataclass
class Query:
    name: str
    scores: Arrays
    motion: Motion = field(default_factory=Motion)
    pose: Pose | None = None
    weigh: Weigh | None = None
    jpeg: bytes = b""


@dataclass
class Traverse:
    queries: list[Query]
    techniques: list[str]
    route: Route
    map: Map | None = None
    local: str | None = None  # the technique that can be re-ranked
    seconds: float = 0.0  # per frame, to decode it and run all techniques


def thumbnail(image: Array) -> bytes:
    return images.encode_jpeg(images.fit_within(image, 240), 80)


def observe(localizer: Localizer, source: Source) -> Traverse:
    queries, start = [], time.perf_counter()
    for frame, observed, motion in progress(
        localizer.observe_all(source.frames), "scoring", source.count
    ):
        scores = {name: observation.scores for name, observation in observed.items()}
        queries.append(Query(frame.name, scores, motion, frame.pose, localizer.weigher(observed)))
        queries[-1].jpeg = thumbnail(frame.load())
    seconds, map = (time.perf_counter() - start) / max(len(queries), 1), localizer.map
    return Traverse(queries, localizer.techniques, map.route, map, localizer.local, seconds)


def from_matrices(files: list[Path]) -> Traverse:
    """Scores from elsewhere: a row for each query, a column for each place, higher is better."""
    matrices = {file.stem: read_matrix(file).astype(np.float32) for file in files}
    if len(matrices) < len(files):
        raise VprError("score files name their techniques, so they need different names")
    if len(shapes := {matrix.shape for matrix in matrices.values()}) > 1:
        raise VprError(f"the score matrices differ in shape: {sorted(shapes)}")
    count, places = shapes.pop()
    queries = [Query(str(i), {name: m[i] for name, m in matrices.items()}) for i in range(count)]
    return Traverse(queries, list(matrices), Route.straight(places))


def hide_recent(traverse: Traverse, recent: int) -> None:
    """For loop closure within one route: a frame sees only the places well before it."""
    for index, query in enumerate(traverse.queries):
        known = index - recent + 1
        if known < 2:
            query.scores = {}
        for scores in query.scores.values():
            scores[known:] = np.resize(
                np.sort(scores[:known])[: (known + 1) // 2], len(scores) - known
            )
        if query.weigh:
            query.weigh = _before(known, query.weigh)


def _before(known: int, weigh: Weigh) -> Weigh:
    return lambda places: np.where(places < known, scores := weigh(places), scores.min())
