"""Replay a traverse through matchers, and measure each."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vpr_ros.arrays import Array
from vpr_ros.errors import VprError
from vpr_ros.evaluation import metrics
from vpr_ros.evaluation.traverse import Traverse
from vpr_ros.evaluation.truth import Truth
from vpr_ros.files import atomically
from vpr_ros.geometry import Pose
from vpr_ros.matching.base import Decision, MatchSettings
from vpr_ros.matching.registry import create_matcher


class Method(NamedTuple):
    settings: MatchSettings
    techniques: list[str]

    @property
    def name(self) -> str:
        matcher: str = self.settings.matcher
        if len(self.techniques) == 1:
            suffix = {"single": "", "music": "+sic"}.get(matcher, f"+{matcher}")
            matcher = self.techniques[0] + suffix
        return matcher + "+ncgm" * self.settings.rerank


def choose(
    traverse: Traverse, matchers: list[str], paper: bool, base: MatchSettings
) -> list[Method]:
    """Each technique alone, then each matcher on all; or the rows of MuSIC's Table II."""
    everything = traverse.techniques
    alone = ("single", "seqslam", "music") if paper else ("single",)
    rows = [(matcher, [name], False) for matcher in alone for name in everything]
    rerank = bool(base.rerank and traverse.local and not paper)
    together = matchers or (["mpf", "music"] if paper else ["single", "music", "adaptive"])
    rows += [(matcher, everything, rerank) for matcher in together]
    methods = [
        Method(MatchSettings.parse(base.model_dump() | {"matcher": matcher, "rerank": on}), names)
        for matcher, names, on in rows
    ]
    return list({method.name: method for method in methods}.values())


@dataclass
class Result:
    method: Method
    decisions: list[Decision]
    right: Array
    curve: tuple[Array, Array]
    figures: dict[str, float]


def replay(traverse: Traverse, method: Method) -> list[Decision]:
    matcher, decisions = create_matcher(traverse.route, method.techniques, method.settings), []
    for query in traverse.queries:
        if query.motion.restarted:
            matcher.reset()
        scores = {name: query.scores[name] for name in method.techniques if query.scores}
        weigh = query.weigh if method.settings.rerank else None
        decisions.append(matcher.step(scores, query.motion.travel, weigh))
    return decisions


def measure(traverse: Traverse, method: Method, truth: Truth) -> Result:
    start = time.perf_counter()
    decisions = replay(traverse, method)
    seconds = (time.perf_counter() - start) / len(decisions)
    right = np.array([d.place in places for d, places in zip(decisions, truth, strict=True)])
    answered = np.array([decision.place >= 0 for decision in decisions])
    curve = metrics.curve(right[answered], np.array([d.score for d in decisions])[answered])
    ranked = [np.append(d.place, d.candidates[1:]) for d in decisions]
    figures = {f"recall@{n}": metrics.recall_at(n, ranked, truth) for n in (1, 5, 10)}
    figures |= metrics.summary(*curve) | {"ms/frame": 1000 * seconds}
    poses = zip(best_poses(traverse, decisions), (q.pose for q in traverse.queries), strict=True)
    pairs = [(found, true) for found, true in poses if true]
    if any(found for found, _ in pairs):
        figures |= metrics.pose_recalls(pairs)
    return Result(method, decisions, right, curve, figures)


def as_json(traverse: Traverse, results: list[Result]) -> dict[str, object]:
    methods = {
        result.method.name: result.figures
        | {"precision": result.curve[0].tolist(), "recall": result.curve[1].tolist()}
        for result in results
    }
    sizes = {"queries": len(traverse.queries), "places": traverse.route.places}
    return {**sizes, "describing_ms": 1000 * traverse.seconds, "methods": methods}


def best_poses(traverse: Traverse, decisions: list[Decision]) -> list[Pose | None]:
    map = traverse.map
    poses = [map.place(d.place).pose if map and d.place >= 0 else None for d in decisions]
    return [Pose.of(values) if values else None for values in poses]


def write_submission(
    file: Path, traverse: Traverse, decisions: list[Decision], prefix: str
) -> None:
    """The format of RobotCar and CMU Seasons: name qw qx qy qz tx ty tz, from world to camera."""
    lines = []
    for query, pose in zip(traverse.queries, best_poses(traverse, decisions), strict=True):
        if pose:
            *shift, qx, qy, qz, qw = pose.inverse().values()
            lines.append(
                " ".join([prefix + query.name, *map(str, [qw, qx, qy, qz, *shift])]) + "\n"
            )
    if not lines:
        raise VprError("a submission needs the poses of the reference; give --poses")
    with atomically(file) as path:
        path.write_text("".join(lines), "utf-8", "replace")
