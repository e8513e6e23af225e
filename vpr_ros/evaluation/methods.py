"""Replay a traverse through matchers, and measure each."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.common.files import atomically
from vpr_ros.evaluation import metrics
from vpr_ros.evaluation.traverse import Traverse
from vpr_ros.evaluation.truth import Truth
from vpr_ros.localizer.geometry_stage import Sight
from vpr_ros.localizer.localizer import Scored
from vpr_ros.localizer.match import Match
from vpr_ros.localizer.pipeline import Pipeline
from vpr_ros.localizer.positioning import coarse_estimate
from vpr_ros.matching.base import MatchSettings


class Method(NamedTuple):
    settings: MatchSettings
    techniques: list[str]

    @property
    def name(self) -> str:
        matcher: str = self.settings.matcher
        if len(self.techniques) == 1:
            suffix = {"single": "", "music": "+sic"}.get(matcher, f"+{matcher}")
            matcher = self.techniques[0] + suffix
        return matcher + "+ncgm" * self.settings.rerank + "+pnp" * self.settings.metric


def choose(
    traverse: Traverse, matchers: list[str], paper: bool, base: MatchSettings
) -> list[Method]:
    """Each technique alone, then each matcher on all; or the rows of MuSIC's Table II."""
    everything = traverse.techniques
    alone = ("single", "seqslam", "music") if paper else ("single",)
    plain = {"rerank": False, "metric": False}
    rows = [(matcher, [name], plain) for matcher in alone for name in everything]
    has_points = any(query.grey_png for query in traverse.queries)
    full = {
        "rerank": bool(base.rerank and traverse.local and not paper),
        "metric": base.metric and has_points and not paper,
    }
    together = matchers or (["mpf", "music"] if paper else ["single", "music", "adaptive"])
    rows += [(matcher, everything, full) for matcher in together]
    methods = [
        Method(MatchSettings.parse(base.model_dump() | {"matcher": matcher} | stages), names)
        for matcher, names, stages in rows
    ]
    return list({method.name: method for method in methods}.values())


@dataclass
class Result:
    method: Method
    matches: list[Match]
    right: Array
    curve: tuple[Array, Array]
    figures: dict[str, float]


def replay(traverse: Traverse, method: Method) -> list[Match]:
    pipeline = Pipeline(traverse.map, traverse.route, method.techniques, method.settings)
    matches = []
    for query in traverse.queries:
        scores, consensus = query.scored.scores, query.scored.consensus
        own = Scored({name: scores[name] for name in method.techniques if scores}, consensus)
        sight = query.sight() if method.settings.metric else Sight(query.camera)
        matches.append(pipeline.locate_now(own, query.motion, sight))
    return matches


def measure(traverse: Traverse, method: Method, truth: Truth) -> Result:
    start = time.perf_counter()
    matches = replay(traverse, method)
    seconds = (time.perf_counter() - start) / len(matches)
    right = np.array([d.place in places for d, places in zip(matches, truth, strict=True)])
    answered = np.array([decision.place >= 0 for decision in matches])
    curve = metrics.curve(right[answered], np.array([d.score for d in matches])[answered])
    ranked = [np.append(d.place, d.candidates[1:]) for d in matches]
    figures = {f"recall@{n}": metrics.recall_at(n, ranked, truth) for n in (1, 5, 10)}
    figures |= metrics.summary(*curve) | {"ms/frame": 1000 * seconds}
    # The poses that a robot would get: none unless the match is accepted.
    poses = [match.estimate.pose if match.estimate else None for match in matches]
    pairs = [(pose, q.pose) for pose, q in zip(poses, traverse.queries, strict=True) if q.pose]
    if pairs and traverse.map and any(r.poses for r in traverse.map.database.recordings()):
        figures |= metrics.pose_recalls(pairs)
    return Result(method, matches, right, curve, figures)


def as_json(traverse: Traverse, results: list[Result]) -> dict[str, object]:
    methods = {
        result.method.name: result.figures
        | {"precision": result.curve[0].tolist(), "recall": result.curve[1].tolist()}
        for result in results
    }
    sizes = {"queries": len(traverse.queries), "places": traverse.route.places}
    return {**sizes, "describing_ms": 1000 * traverse.seconds, "methods": methods}


def write_submission(file: Path, traverse: Traverse, matches: list[Match], prefix: str) -> None:
    """For RobotCar and CMU Seasons: name qw qx qy qz tx ty tz, from the world to optical axes.

    They count a missing pose as a wrong one, so each best guess is given, accepted or not.
    """
    lines, map = [], traverse.map
    for query, match in zip(traverse.queries, matches, strict=True):
        if not map or match.place < 0:
            continue
        if found := match.estimate or coarse_estimate(map, traverse.route, match, query.camera):
            camera = query.camera.completed_by(map.camera(match.place))
            *shift, qx, qy, qz, qw = (found.pose @ camera.in_base).inverse().values()
            values = [str(value) for value in (qw, qx, qy, qz, *shift)]
            lines.append(" ".join([prefix + query.name, *values]) + "\n")
    if not lines:
        raise VprError("a submission needs the poses of the reference; give --poses")
    with atomically(file) as path:
        path.write_text("".join(lines), "utf-8", "replace")
