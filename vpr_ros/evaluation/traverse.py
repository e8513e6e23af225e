"""A query traverse, scored once so that any number of matchers can replay it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import Camera
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose
from vpr_ros.common.progress import progress
from vpr_ros.common.scores import everywhere
from vpr_ros.localizer import Localizer
from vpr_ros.localizer.geometry_stage import BLIND, Sight
from vpr_ros.localizer.localizer import Scored
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import Route
from vpr_ros.sources.frames import Source
from vpr_ros.sources.keyframes import Motion
from vpr_ros.sources.tables import read_matrix


@dataclass
class Query:
    name: str
    scored: Scored
    motion: Motion = field(default_factory=Motion)
    pose: Pose | None = None
    jpeg: bytes = b""
    camera: Camera = field(default_factory=Camera)
    grey_png: bytes = b""  # on a map with points. Decoded, a long traverse would fill the memory

    def sight(self) -> Sight:
        return Sight(self.camera, images.decode_grey(self.grey_png) if self.grey_png else None)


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
    queries: list[Query] = []
    fixes, start = {}, time.perf_counter()
    for frame, scored, motion, others in progress(
        localizer.score_all(source.frames), "scoring", source.count
    ):
        if others:
            raise VprError(
                "`vpr eval` takes the queries of one camera; choose it with --query-topic"
            )
        (camera, grey), scored.sight = scored.sight, BLIND
        pictures = thumbnail(frame.load()), camera, b"" if grey is None else images.encode_png(grey)
        if frame.fix and not frame.pose:
            fixes[len(queries)] = frame.fix
        queries.append(Query(frame.name, scored, motion, frame.pose, *pictures))
    seconds, map = (time.perf_counter() - start) / max(len(queries), 1), localizer.map
    if fixes and map.projection:
        for index, pose in zip(fixes, map.projection.poses([*fixes.values()]), strict=True):
            queries[index].pose = pose
    return Traverse(queries, localizer.techniques, Route.of(map), map, localizer.local, seconds)


def from_matrices(files: list[Path]) -> Traverse:
    """Scores from elsewhere: a row for each query, a column for each place, higher is better."""
    matrices = {file.stem: read_matrix(file).astype(np.float32) for file in files}
    if len(matrices) < len(files):
        raise VprError("score files name their techniques, so they need different names")
    if len(shapes := {matrix.shape for matrix in matrices.values()}) > 1:
        raise VprError(f"the score matrices differ in shape: {sorted(shapes)}")
    count, places = shapes.pop()
    queries = [
        Query(str(i), Scored({name: m[i] for name, m in matrices.items()})) for i in range(count)
    ]
    return Traverse(queries, list(matrices), Route.straight(places))


def exclude_recent(traverse: Traverse, recent: int) -> None:
    """For loop closure within one route: a frame sees only the places well before it."""
    for index, query in enumerate(traverse.queries):
        known, scored = index - recent + 1, query.scored
        query.grey_png = b""  # the map's points include those of the frame itself
        if known < 2:
            scored.scores = {}
        for name, each in scored.scores.items():  # later places get the poorer half of the scores
            scored.scores[name] = scores = everywhere(each)
            poor = np.sort(scores[:known])[: (known + 1) // 2]
            scores[known:] = np.resize(poor, len(scores) - known)
        if scored.consensus:
            scored.consensus = partial(_consensus_before, known, scored.consensus)


def _consensus_before(known: int, rerank: Callable[[Array], Consensus], places: Array) -> Consensus:
    return Consensus(*(np.where(places < known, each, each.min()) for each in rerank(places)))
