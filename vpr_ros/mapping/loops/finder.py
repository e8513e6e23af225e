"""Find loops online: localise each frame on the places before it, and remember it if it is new.

Three kinds of number occur here. A *row* counts the places of the `Memory`: those of the stored map
under their own numbers, and then the new ones. A *waypoint* counts those that have joined the
route. A place's `id` is whatever the caller gave it, and comes back in each `Loop`.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vpr_ros.common.parallel import ordered_map
from vpr_ros.localizer.localizer import Scored
from vpr_ros.localizer.match import Match
from vpr_ros.localizer.pipeline import Pipeline
from vpr_ros.localizer.positioning import Estimate
from vpr_ros.mapping.loops.confirmation import Confirmation
from vpr_ros.mapping.loops.memory import Memory, Picture
from vpr_ros.mapping.loops.relative_pose import RelativePoses
from vpr_ros.mapping.loops.route_growth import RouteGrowth
from vpr_ros.mapping.loops.settings import LoopSettings
from vpr_ros.mapping.recording import as_place
from vpr_ros.mapping.waypoints import STANDING_CORRELATION
from vpr_ros.maps.database import Place
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.route import Route
from vpr_ros.settings import Compute, Sections
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.keyframes import Motion, Odometer
from vpr_ros.techniques import registry


class Loop(NamedTuple):
    """The `id` of each end is its place on the map, or else its number in the drive."""

    frame: Place
    earlier: Place
    confidence: float
    relative: Estimate | None  # the robot's base, in its own axes at `earlier`


class LoopFinder:
    def __init__(
        self,
        map: Map | None = None,
        settings: LoopSettings | None = None,
        recipe: Sections | None = None,
        compute: Compute | None = None,
        with_poses: bool = True,
    ) -> None:
        """Loops lead to `map` too. Its techniques are used then, and `recipe` only adds to them."""
        recipe = recipe or ({} if map else registry.recipe())
        self.memory = Memory(map, recipe, compute or Compute().side_by_side())
        route = Route.of(map) if map else Route.straight(0)
        self.growth = RouteGrowth(route, (settings or LoopSettings()).recent)
        self.pipeline = self._new_pipeline() if map else None
        self.confirmation = Confirmation(self.memory, self.growth)
        self.relative_poses = RelativePoses(self.memory) if with_poses else None
        self.odometer = Odometer()
        self.last_view: Picture | None = None  # the first picture of where the robot stands

    def run(self, source: Source) -> Iterator[Loop | None]:
        """For each frame, while the next few are being decoded and described."""
        for number, (frame, picture) in enumerate(self._look_ahead(source.frames)):
            yield self.add(as_place(frame, number, source.frame_id), frame, picture)

    def add(self, place: Place, frame: Frame, picture: Picture | None = None) -> Loop | None:
        """The next frame of the drive. `picture` is what `memory.look` has made of it."""
        memory, growth = self.memory, self.growth
        if not picture or picture.mask is not memory.mask:
            picture = memory.look(frame.load())
        described = memory.describe(picture)
        scored = memory.score(described)
        is_new_view = self._is_new_view(picture)
        if is_new_view:
            growth.next_view(scored.consensus)

        match = self._locate(scored, self.odometer.step(frame.stamp, frame.odometry))
        confirmed = self.confirmation.judge(match, scored, picture)
        if not confirmed:
            if self.pipeline and match.accepted and growth.is_trailing(match.place):
                self.pipeline.reset()
            if is_new_view:
                growth.on_new_place(memory.add(place, frame.camera, picture, described))
            return None

        row, confidence = confirmed
        if self.pipeline and not match.accepted:
            self.pipeline.matcher.relocate(row)
        growth.on_loop(row)
        relative = (
            self.relative_poses.of(picture, frame.camera, row) if self.relative_poses else None
        )
        return Loop(place, memory.place(row), confidence, relative)

    def _look_ahead(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Picture]]:
        def look(frame: Frame) -> tuple[Frame, Picture]:
            return frame, self.memory.look(frame.load())

        return ordered_map(look, frames, self.memory.compute.workers)

    def _is_new_view(self, picture: Picture) -> bool:
        """A stop is one place, however long it lasts."""
        last = self.last_view
        is_same = last and last.thumbnail @ picture.thumbnail >= STANDING_CORRELATION
        if is_same or not picture.features:
            return False
        self.last_view = picture
        return True

    def _locate(self, scored: Scored, motion: Motion) -> Match:
        if not len(self.growth.route):
            return Match()
        self.pipeline = self.pipeline or self._new_pipeline()
        if self.pipeline.route is not self.growth.route:
            self.pipeline.grow(self.growth.route)
        return self.pipeline.locate_now(scored, motion)

    def _new_pipeline(self) -> Pipeline:
        return Pipeline(None, self.growth.route, list(self.memory.techniques), MatchSettings())
