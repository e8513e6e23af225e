"""A pipeline on a running robot: its map, its pause, and the keyframe that it is working on."""

import math
from collections.abc import Coroutine, Iterable, Sequence
from enum import Enum
from typing import Any

from vpr_ros.localizer.deadlines import Deadlines
from vpr_ros.localizer.geometry_stage import BLIND, Sight
from vpr_ros.localizer.match import Match
from vpr_ros.localizer.pipeline import Pipeline, resume
from vpr_ros.localizer.remote import Answer, RemoteStages, RerankService
from vpr_ros.localizer.stages import CameraView
from vpr_ros.maps.map import Map
from vpr_ros.maps.selection import MapSelection
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.route import Route
from vpr_ros.settings import names
from vpr_ros.sources.keyframes import Motion


class SessionState(Enum):
    STARTING = "starting"
    TRACKING = "tracking"
    LOST = "lost"
    PAUSED = "paused"


class Session:
    def __init__(
        self,
        maps: MapSelection,
        settings: MatchSettings,
        service: RerankService,
        deadlines: Deadlines,
        cameras: int = 1,
    ) -> None:
        self.maps, self.settings = maps, settings
        self.deadlines, self.clock = deadlines, deadlines.clock
        map = maps.open("")
        self.techniques = map.select(names(settings.techniques))
        self.stages = [RemoteStages(self.techniques, service, deadlines) for _ in range(cameras)]
        self.map_name = ""  # under maps_folder, after a switch
        self.ready = self.paused = False
        self.locating: Coroutine[Any, Any, Match] | None = None
        self.lost = True  # until a match is accepted, and from one that is not tracking
        self.next_within, self.next_keyframe_due = math.inf, math.inf
        self._use(map)

    @property
    def state(self) -> SessionState:
        if self.paused:
            return SessionState.PAUSED
        if not self.ready:
            return SessionState.STARTING
        is_lost = self.lost or self.keyframes_have_stopped()
        return SessionState.LOST if is_lost else SessionState.TRACKING

    def begin(self, absent: Iterable[str] = ()) -> None:
        """The other nodes have been heard of, but for those that are `absent`."""
        self.deadlines.leave_out(absent)
        self.deadlines.begin_discovery()
        self.ready = True

    def keyframes_have_stopped(self) -> bool:
        """Whether the camera or the keyframe node has died."""
        return not self.locating and self.clock() > self.next_keyframe_due

    def start(
        self, keyframe: int, sights: Sequence[Sight | None], motion: Motion, next_within: float
    ) -> None:
        """Begin on a keyframe, in place of any other. `next_within` is in seconds.

        `sights` has None for each camera that shows nothing.
        """
        self._abandon()
        self.lost |= motion.restarted or self.keyframes_have_stopped()
        self.next_within, views = next_within, []
        for stages, sight in zip(self.stages, sights, strict=True):
            stages.start(keyframe, is_blank=sight is None)
            views.append(CameraView(stages, sight or BLIND))
        self.locating = self.pipeline.locate(views, motion)

    def advance(self) -> Match | None:
        """Call this whenever a stage may have answered or run out of time."""
        match = resume(self.locating) if self.locating else None
        if match and match.techniques:
            self.deadlines.end_discovery()
        if match:
            self.locating, self.next_keyframe_due = None, self.clock() + self.next_within
            self.lost = not match.accepted and (self.lost or not match.tracking)
        return match

    def reset(self, paused: bool | None = None) -> None:
        """Start afresh, as the robot may have been moved. Pause or resume, if asked to."""
        self._abandon()
        self.pipeline.reset()
        self.lost, self.next_keyframe_due = True, math.inf
        self.paused = self.paused if paused is None else paused

    def switch(self, name: str) -> None:
        """Go over to a map under maps_folder, or raise and stay as before."""
        self._use(self.maps.open(name or "."))
        self.map_name = name

    def restore(self, map_name: str, paused: bool) -> None:
        """Carry on from a session that crashed. If its map does not open, raise and stay paused."""
        self.paused = True  # matches on the first map would mislead the robot
        if map_name:
            self.switch(map_name)
        self.paused = paused

    def follow_revision(self) -> bool:
        """Take up a revised map once all techniques that answered the last keyframe have."""
        answers = (answer for each in self.stages for answer in each.current_answers().values())
        revisions = [len(answer.history) for answer in answers]
        return min(revisions, default=0) > self.map.revision and self.reopen_map()

    def reopen_map(self) -> bool:
        """Take up the revision that the map's folder holds now, if it is another."""
        if not (revised := self.maps.revised(self.map)):
            return False
        due, pipeline, was_lost = self.next_keyframe_due, self.pipeline, self.lost
        is_later = revised.shares_places_with(self.map.history)
        self._use(revised)
        self.next_keyframe_due = due
        if is_later and self.pipeline.take_over_from(pipeline):
            self.lost = was_lost
        return True

    def can_use(self, answer: Answer) -> bool:
        """Whether it has a score for each of our places, under the same numbers."""
        return len(answer.scores) >= len(self.map) and self.map.shares_places_with(answer.history)

    def adjust(self, settings: MatchSettings) -> None:
        self.settings = self.pipeline.matcher.settings = settings

    def _use(self, map: Map) -> None:
        map.select(self.techniques)
        self.map, self.pipeline = map, Pipeline(map, Route.of(map), self.techniques, self.settings)
        for stages in self.stages:
            stages.use_map(len(map), map.local_technique(self.techniques))
        self.reset()

    def _abandon(self) -> None:
        if self.locating:
            self.locating.close()
        self.locating = None
