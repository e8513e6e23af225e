"""The order of the stages. The library, the commands and the music node all run this one object.

    frame ─▶ describe ─▶ retrieve ─▶ propose ─▶ re-rank ─▶ decide ─▶ match, pose

`locate` is a coroutine, so that a node can do other work while it waits for another process.
"""

from collections.abc import Coroutine, Sequence
from typing import Any, Protocol

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.localizer.match import Match
from vpr_ros.localizer.positioning import estimate
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.registry import create_matcher
from vpr_ros.matching.route import Route
from vpr_ros.sources.keyframes import Motion


class Stages(Protocol):
    """The stages that look at one frame. They may answer at once, late or never."""

    async def retrieve(self) -> Arrays:
        """For each technique that describes the frame in time, a score for every place."""

    async def rerank(self, candidates: Array) -> Array | None:
        """NCGM's consensus (K,) for the places `candidates` (K,), if it is to be had."""


class Pipeline:
    def __init__(
        self, map: Map | None, route: Route, techniques: Sequence[str], settings: MatchSettings
    ) -> None:
        """Without a `map`, as for score matrices from elsewhere, matches have no poses."""
        self.map, self.route = map, route
        self.matcher = create_matcher(route, techniques, settings)

    async def locate(self, stages: Stages, motion: Motion) -> Match:
        if motion.restarted:
            self.matcher.reset()

        scores = await stages.retrieve()
        if not scores:
            return Match.of(self.matcher.skip(motion.travel))

        candidates = self.matcher.propose(scores, motion.travel)
        consensus = await stages.rerank(candidates) if self.matcher.settings.rerank else None
        decision = self.matcher.decide(consensus)

        pose = estimate(self.map, self.route, decision) if self.map and decision.accepted else None
        return Match.of(decision, list(scores), reranked=consensus is not None, estimate=pose)

    def locate_now(self, stages: Stages, motion: Motion) -> Match:
        """For stages that never wait."""
        match = resume(self.locate(stages, motion))
        assert match, "a stage is waiting"
        return match


def resume(locating: Coroutine[Any, Any, Match]) -> Match | None:
    """Run `Pipeline.locate` until it has its match, or until a stage has to wait."""
    try:
        locating.send(None)
    except StopIteration as finished:
        match: Match = finished.value
        return match
    return None
