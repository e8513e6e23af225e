"""The order of the stages. The library, the commands and the music node all run this one object.

    frame ─▶ describe ─▶ retrieve ─▶ propose ─▶ re-rank ─▶ verify ─▶ decide ─▶ match, pose

`locate` is a coroutine, so that a node can do other work while it waits for another process.
"""

from collections.abc import Coroutine, Sequence
from dataclasses import replace
from typing import Any, Protocol

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.consensus import Consensus
from vpr_ros.localizer.agreement import BY_GEOMETRY, agree
from vpr_ros.localizer.frozen import FrozenPicture
from vpr_ros.localizer.geolocation import with_fix
from vpr_ros.localizer.geometry_stage import BLIND, GeometryStage, Sight, Verified, by_similarity
from vpr_ros.localizer.match import Match
from vpr_ros.localizer.positioning import coarse_estimate, metric_estimate
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import Decision, MatchSettings
from vpr_ros.matching.registry import create_matcher
from vpr_ros.matching.route import Route
from vpr_ros.sources.keyframes import Motion


class Stages(Protocol):
    """The stages that look at one frame. They may answer at once, late or never."""

    async def retrieve(self) -> Arrays:
        """For each technique that describes the frame in time, a score for every place."""

    async def rerank(self, candidates: Array) -> Consensus | None:
        """NCGM's consensus (K,) for the places `candidates` (K,), if it is to be had."""


class Pipeline:
    def __init__(
        self, map: Map | None, route: Route, techniques: Sequence[str], settings: MatchSettings
    ) -> None:
        """Without a `map`, as for score matrices from elsewhere, matches have no poses."""
        self.map, self.route = map, route
        self.matcher = create_matcher(route, techniques, settings)
        self.picture = FrozenPicture(route.spacing)
        self.geometry = GeometryStage(map, route) if map and map.points else None

    def reset(self) -> None:
        """Forget the frames so far."""
        self.matcher.reset()
        self.picture.reset()
        if self.geometry:
            self.geometry.reset()

    def grow(self, route: Route) -> None:
        """Carry on along a route that has more waypoints at its end, as when finding loops."""
        self.route = route
        self.matcher.grow(route)

    async def locate(self, stages: Stages, motion: Motion, sight: Sight = BLIND) -> Match:
        if motion.restarted:
            self.reset()

        scores = await stages.retrieve()
        if not scores or self.picture.is_frozen(scores, motion.travel):
            return Match(**vars(self.matcher.skip(motion.travel)))

        candidates = self.matcher.propose(scores, motion.travel)
        consensus = await stages.rerank(candidates) if self.matcher.settings.rerank else None
        verified = Verified()
        if self.geometry and self.matcher.settings.metric:
            verified = self.geometry.verify(sight, by_similarity(scores, candidates, consensus))
        decision = self.matcher.decide(consensus)

        match = self._with_pose(decision, verified, sight)
        if match.accepted and self.map:
            is_removed = self.map.place(match.place).removed  # since our revision of the map
            match = Match() if is_removed else with_fix(self.map, match, self.route.ordered)
        return replace(match, techniques=list(scores), reranked=consensus is not None)

    def locate_now(self, stages: Stages, motion: Motion, sight: Sight = BLIND) -> Match:
        """For stages that never wait."""
        match = resume(self.locate(stages, motion, sight))
        assert match, "a stage is waiting"
        return match

    def _with_pose(self, tracked: Decision, verified: Verified, sight: Sight) -> Match:
        if not self.map:
            return Match(**vars(tracked))
        decision, solutions = agree(
            self.map, self.route, tracked, verified.solutions, verified.recent
        )
        if self.geometry and solutions:
            self.geometry.use(solutions[0])
            if decision.technique == BY_GEOMETRY:
                self.matcher.relocate(decision.place)
            estimate = metric_estimate(self.map, solutions, verified.camera)
            return Match(**vars(decision), estimate=estimate, inliers=solutions[0].points)
        if not decision.accepted:
            return Match(**vars(decision))
        coarse = coarse_estimate(self.map, self.route, decision, sight.camera)
        return Match(**vars(decision), estimate=coarse)


def resume(locating: Coroutine[Any, Any, Match]) -> Match | None:
    """Run `Pipeline.locate` until it has its match, or until a stage has to wait."""
    try:
        locating.send(None)
    except StopIteration as finished:
        match: Match = finished.value
        return match
    return None
