"""The whole pipeline for one frame. The nodes are shells over the same stages."""

from collections.abc import Iterable, Iterator
from functools import partial

from vpr_ros import images
from vpr_ros.arrays import Array
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import Decision, MatchSettings, Weigh
from vpr_ros.matching.registry import create_matcher
from vpr_ros.parallel import ordered_map
from vpr_ros.rerank import Reranker
from vpr_ros.retrieval import Observation, Retriever
from vpr_ros.settings import Compute, Sections, names
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.keyframes import Motion, Odometer

Observations = dict[str, Observation]


class Localizer:
    def __init__(
        self,
        map: Map,
        settings: MatchSettings | None = None,
        compute: Compute | None = None,
        sections: Sections | None = None,
    ) -> None:
        settings, self.compute = settings or MatchSettings(), compute or Compute()
        self.map, self.techniques = map, map.select(names(settings.techniques))
        self.retrievers = {
            n: Retriever(map, n, self.compute, sections or {}) for n in self.techniques
        }
        self.matcher = create_matcher(map.route, self.techniques, settings)
        self.local = map.local_technique(self.techniques) if settings.rerank else None
        self.reranker = Reranker(map, self.local, self.compute) if self.local else None

    def localize(self, image: Array, travel: float | None = None) -> Decision:
        """Place a BGR image. `travel` is the odometry's metres since the last one."""
        return self.match(self.observe(image), Motion(travel))

    def run(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Decision]]:
        """Place each frame, while the next few are being decoded and described."""
        for frame, observations, motion in self.observe_all(frames):
            yield frame, self.match(observations, motion)

    def observe(self, image: Array) -> Observations:
        """Each technique scores the image against the map, unless there is nothing in it."""
        image = images.shrink(image, self.map.size)
        if images.is_blank(image):
            return {}
        return {name: retriever.observe(image) for name, retriever in self.retrievers.items()}

    def observe_all(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Observations, Motion]]:
        odometer = Odometer()
        observed = ordered_map(lambda f: (f, self.observe(f.load())), frames, self.compute.workers)
        for frame, observations in observed:
            yield frame, observations, odometer.step(frame.stamp, frame.odometry)

    def match(self, observations: Observations, motion: Motion) -> Decision:
        """The matcher proposes candidates, NCGM weighs them, and the matcher decides."""
        if motion.restarted:
            self.matcher.reset()
        scores = {name: observation.scores for name, observation in observations.items()}
        return self.matcher.step(scores, motion.travel, self.weigher(observations))

    def weigher(self, observations: Observations) -> Weigh | None:
        local = observations[self.local].local if self.local in observations else None
        return partial(self.reranker.score, local) if self.reranker and local is not None else None
