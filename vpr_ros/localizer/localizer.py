"""The pipeline with all its stages in this process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.camera import Camera
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.errors import VprError
from vpr_ros.common.parallel import ordered_map
from vpr_ros.common.scores import Scores
from vpr_ros.localizer.geometry_stage import BLIND, Sight
from vpr_ros.localizer.match import Match
from vpr_ros.localizer.pipeline import Pipeline
from vpr_ros.localizer.stages import CameraView
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.route import Route
from vpr_ros.retrieval.retriever import Retriever
from vpr_ros.settings import Compute, Sections, names
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.keyframes import Motion, Odometer
from vpr_ros.verification.reranker import Reranker


@dataclass
class Scored:
    """The `Stages` of a frame that has been scored already."""

    scores: Scores  # empty for a frame with nothing in it
    consensus: Callable[[Array], Consensus] | None = None  # NCGM, for some places
    sight: Sight = BLIND
    last_reranked: tuple[Array, Consensus] | None = None  # the candidates, and the answer

    async def retrieve(self) -> Scores:
        return self.scores

    async def rerank(self, candidates: Array) -> Consensus | None:
        if not self.consensus:
            return None
        self.last_reranked = candidates, self.consensus(candidates)
        return self.last_reranked[1]


class ScoredFrame(NamedTuple):
    frame: Frame
    scored: Scored
    motion: Motion
    others: list[CameraView]  # of the robot's other cameras


class Localizer:
    def __init__(
        self,
        map: Map,
        settings: MatchSettings | None = None,
        compute: Compute | None = None,
        sections: Sections | None = None,
    ) -> None:
        """`sections` hold settings of techniques, such as where their weights are."""
        settings, self.compute = settings or MatchSettings(), compute or Compute()
        self.map, self.techniques = map, map.select(names(settings.techniques))
        self.retrievers = {
            name: Retriever(map, name, self.compute, sections or {}) for name in self.techniques
        }
        self.local = map.local_technique(self.techniques) if settings.rerank else None
        self.reranker = None
        if self.local:
            self.reranker = Reranker([map.arrays(self.local)["local"]], self.compute)
        self.pipeline = Pipeline(map, Route.of(map), self.techniques, settings)

    def localize(
        self, image: Array, travel: float | None = None, camera: Camera | None = None
    ) -> Match:
        """Place an 8-bit BGR image (H, W, 3). `travel` is the odometry's metres since the last.

        `camera` is by default that of the map.
        """
        scored = self.score(image, camera)
        return self.pipeline.locate_now(scored, Motion(travel), scored.sight)

    def localize_all(
        self, views: Sequence[tuple[Array | None, Camera]], travel: float | None = None
    ) -> Match:
        """As `localize`, for an image and the camera of each of a robot's cameras.

        They come in the same order each time. One that has no frame now has the image None.
        """
        if not views or not all(camera.mounting for _, camera in views):
            raise VprError("give at least one camera, and each with its mounting")
        first, *others = (
            Scored({}) if image is None else self.score(image, camera) for image, camera in views
        )
        rest = [CameraView(scored, scored.sight) for scored in others]
        return self.pipeline.locate_now(first, Motion(travel), first.sight, rest)

    def run(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Match]]:
        """Place each frame, while the next few are being decoded and scored."""
        for frame, scored, motion, others in self.score_all(frames):
            yield frame, self.pipeline.locate_now(scored, motion, scored.sight, others)

    def reset(self) -> None:
        """Forget the frames so far, as after the robot was carried."""
        self.pipeline.reset()

    def score(self, image: Array, camera: Camera | None = None) -> Scored:
        """Describe the image and score it against the map. This is safe on several threads."""
        original = images.as_bgr(image)
        image = self.map.prepare(original)
        if images.is_blank(image):
            return Scored({}, sight=Sight(camera or Camera()))
        observed = {name: retriever.observe(image) for name, retriever in self.retrievers.items()}
        scored = Scored({name: observation.scores for name, observation in observed.items()})
        if self.reranker and self.local and (features := observed[self.local].local) is not None:
            scored.consensus = partial(self.reranker.score, features)
        grey = images.grey_keyframe(original) if self.map.points else None
        scored.sight = Sight((camera or Camera()).for_image(images.size(original)), grey)
        return scored

    def score_all(self, frames: Iterable[Frame]) -> Iterator[ScoredFrame]:
        odometer = Odometer()

        def score(frame: Frame) -> tuple[Frame, list[Scored]]:
            each = (frame, *frame.others)
            return frame, [self.score(f.load(), f.camera) if f else Scored({}) for f in each]

        for frame, (first, *others) in ordered_map(score, frames, self.compute.workers):
            rest = [CameraView(scored, scored.sight) for scored in others]
            yield ScoredFrame(frame, first, odometer.step(frame.stamp, frame.odometry), rest)
