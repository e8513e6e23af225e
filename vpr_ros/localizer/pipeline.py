"""The order of the stages. The library, the commands and the music node all run this one object.

    frame ─▶ describe ─▶ retrieve ─▶ propose ─▶ re-rank ─▶ verify ─▶ decide ─▶ match, pose

`locate` is a coroutine, so that a node can do other work while it waits for another process.
"""

from collections.abc import Coroutine, Sequence
from dataclasses import replace
from typing import Any

from vpr_ros.localizer.agreement import BY_GEOMETRY, agree
from vpr_ros.localizer.geolocation import with_fix
from vpr_ros.localizer.geometry_stage import BLIND, GeometryStage, Sight, Verified, by_similarity
from vpr_ros.localizer.match import Match
from vpr_ros.localizer.positioning import coarse_estimate, metric_estimate
from vpr_ros.localizer.rig import Rig
from vpr_ros.localizer.stages import CameraView, Stages
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import Decision, MatchSettings
from vpr_ros.matching.registry import create_matcher
from vpr_ros.matching.route import NONE, Route
from vpr_ros.sources.keyframes import Motion


class Pipeline:
    def __init__(
        self, map: Map | None, route: Route, techniques: Sequence[str], settings: MatchSettings
    ) -> None:
        """Without a `map`, as for score matrices from elsewhere, matches have no poses."""
        self.map, self.route = map, route
        self.matcher = create_matcher(route, techniques, settings)
        self.rig = Rig(map, route)
        self.last = Match()
        self.geometry = GeometryStage(map, route) if map and map.points else None

    def reset(self) -> None:
        """Forget the frames so far."""
        self.matcher.reset()
        self.rig.reset()
        self.last = Match()
        if self.geometry:
            self.geometry.reset()

    def grow(self, route: Route) -> None:
        """Carry on along a route that has more waypoints at its end, as when finding loops."""
        self.route = self.rig.route = route
        self.matcher.grow(route)

    def take_over_from(self, earlier: "Pipeline") -> bool:
        """Keep the track of a pipeline on an earlier revision, if the map has only grown since."""
        if not self.route.extends(earlier.route):
            return False
        self.matcher, self.last, self.rig.leader = earlier.matcher, earlier.last, earlier.rig.leader
        self.matcher.grow(self.route)
        return True

    async def locate(self, views: Sequence[CameraView], motion: Motion) -> Match:
        """`views` are those of the robot's cameras at one moment, always in the same order."""
        if motion.restarted:
            self.reset()
        await self.rig.look(views, motion.travel)
        self._choose_leader()
        self.last = replace(await self._locate(motion), camera=self.rig.leader)
        return self.last

    async def _locate(self, motion: Motion) -> Match:
        scores = self.rig.fused_scores()
        if not scores:
            return Match(**vars(self.matcher.skip(motion.travel)))

        candidates = self.matcher.propose(scores, motion.travel)
        consensus = await self.rig.rerank(candidates) if self.matcher.settings.rerank else None
        verified = Verified()
        sight = self.rig.leaders_sight()
        if self.geometry and self.matcher.settings.metric:
            verified = self.geometry.verify(sight, by_similarity(scores, candidates, consensus))
        decision = self.matcher.decide(consensus)

        match = self._with_pose(decision, verified, sight)
        if match.accepted and self.map:
            is_removed = self.map.place(match.place).removed  # since our revision of the map
            match = Match() if is_removed else with_fix(self.map, match, self.route.ordered)
        return replace(match, techniques=list(scores), reranked=consensus is not None)

    def _choose_leader(self) -> None:
        leader = self.rig.better_leader(self.last.tracking)
        if leader is None:
            return
        place = self.rig.hand_over(leader, self.last.place if self.last.accepted else NONE)
        if place == NONE:
            self.matcher.reset()
        else:
            self.matcher.relocate(place)
        if self.geometry:
            self.geometry.reset()

    def locate_now(
        self,
        stages: Stages,
        motion: Motion,
        sight: Sight = BLIND,
        others: Sequence[CameraView] = (),
    ) -> Match:
        """For stages that never wait. `others` are of the robot's other cameras."""
        match = resume(self.locate([CameraView(stages, sight), *others], motion))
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
        coarse = coarse_estimate(
            self.map, self.route, decision, sight.camera, self.rig.first_camera()
        )
        return Match(**vars(decision), estimate=coarse)


def resume(locating: Coroutine[Any, Any, Match]) -> Match | None:
    """Run `Pipeline.locate` until it has its match, or until a stage has to wait."""
    try:
        locating.send(None)
    except StopIteration as finished:
        match: Match = finished.value
        return match
    return None
