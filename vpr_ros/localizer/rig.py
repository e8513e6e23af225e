"""One belief from a robot's several cameras.

The belief is over the place that one camera sees, the leader. Each other camera adds its evidence
for the sibling of that place. Where the map has no siblings, the camera that sees something known
takes the lead, as a rear camera does on the way back along a route of a front camera.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array, robust_zscore
from vpr_ros.common.camera import Camera
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.scores import (
    SMALL_MAP,
    PlaceScores,
    Scores,
    Shortlist,
    best_of,
    everywhere,
    usual,
    worth_scoring,
)
from vpr_ros.localizer.frozen import FrozenPicture
from vpr_ros.localizer.geometry_stage import Sight
from vpr_ros.localizer.siblings import Siblings
from vpr_ros.localizer.stages import CameraView
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import NONE, Route

MAX_BLIND_FRAMES = 2  # of the leader. Until then the others carry the belief for it
PEAK_FORGETTING = 0.6  # of a camera's running mean of its best z-score, for each frame
PEAK_MARGIN = 1.15  # by which that must exceed the leader's, so that the lead does not flicker


class Contribution(NamedTuple):
    view: CameraView
    scores: Scores
    seen: Array | None  # for each place of the leader: the one of this camera. None for itself
    best: Array  # of another camera: the leader's places for those that it scores best


class Rig:
    def __init__(self, map: Map | None, route: Route) -> None:
        self.route, self.siblings = route, Siblings(map, route) if map else None
        self.reset()

    def reset(self) -> None:
        self.leader = self.blind_frames = 0
        self.cameras: dict[int, Camera] = {}  # the last that was known of each
        self.pictures: dict[int, FrozenPicture] = defaultdict(
            lambda: FrozenPicture(self.route.spacing)
        )
        self.peaks: dict[int, float] = defaultdict(float)
        self.views: Sequence[CameraView] = ()
        self.scores: dict[int, Scores] = {}  # of the cameras that show something

    async def look(self, views: Sequence[CameraView], travel: float | None) -> None:
        self.views, self.scores = views, {}
        for index, view in enumerate(views):
            scores = await view.stages.retrieve()
            if scores and not self.pictures[index].is_frozen(scores, travel):
                self.cameras[index] = view.sight.camera
                if index == 0 or view.sight.camera.mounting:
                    self.scores[index] = scores
        self.blind_frames = 0 if self.leader in self.scores else self.blind_frames + 1

    def better_leader(self, is_tracking: bool) -> int | None:
        others = [index for index in self.scores if index != self.leader]
        if not others:
            return None
        best_places = {index: self._update_peak(index) for index in self.scores}
        best = max(others, key=self.peaks.__getitem__)
        if self.blind_frames > MAX_BLIND_FRAMES or self.leader not in self.cameras:
            return best
        if is_tracking or self.peaks[best] < PEAK_MARGIN * self.peaks[self.leader]:
            return None
        return None if best_places[best] in self.seen_by(best) else best

    def hand_over(self, leader: int, place: int) -> int:
        """From the `place` of the old leader to that of the new one. Either may be NONE."""
        is_known = place != NONE and self.leader in self.cameras
        sibling = int(self.seen_by(leader)[place]) if is_known else NONE
        self.leader, self.blind_frames = leader, 0
        return sibling

    def leaders_sight(self) -> Sight:
        """While the leader is blind, that is its camera alone."""
        is_blind = self.leader not in self.scores
        return Sight(self.cameras[self.leader]) if is_blind else self.views[self.leader].sight

    def first_camera(self) -> Camera | None:
        """Unless it leads."""
        return self.cameras.get(0, self.views[0].sight.camera) if self.leader else None

    def seen_by(self, camera: int) -> Array:
        if not self.siblings:
            return np.full(self.route.places, NONE)
        return self.siblings.of(self.cameras[self.leader], self.cameras[camera])

    def fused_scores(self) -> Scores:
        """For each technique and each place of the leader. With several cameras, as z-scores."""
        contributions = self._contributions()
        if len(contributions) == 1 and contributions[0].seen is None:
            return contributions[0].scores
        names = dict.fromkeys(name for each in contributions for name in each.scores)
        return {name: _fused(name, contributions) for name in names}

    async def rerank(self, candidates: Array) -> Consensus | None:
        """The mean over the cameras that have a place for each candidate."""
        sums, counts = (
            np.zeros((2, len(candidates)), np.float32),
            np.zeros(len(candidates), np.float32),
        )
        for view, _, seen, _ in self._contributions():
            places = candidates if seen is None else seen[candidates]
            (rows,) = np.nonzero(places != NONE)
            if len(rows) and (consensus := await view.stages.rerank(places[rows])) is not None:
                sums[:, rows] += consensus
                counts[rows] += 1
        return Consensus(*(sums / counts.clip(1))) if counts.any() else None

    def _contributions(self) -> list[Contribution]:
        contributions = []
        for camera, scores in self.scores.items():
            seen, best = None, np.zeros(0, int)
            if camera != self.leader:
                seen, best = self.seen_by(camera), self._leaders_places(camera)
            if seen is None or (seen != NONE).any():
                contributions.append(Contribution(self.views[camera], scores, seen, best))
        return contributions

    def _leaders_places(self, camera: int) -> Array:
        """Only a large map needs them, as a small one scores all places."""
        if not self.siblings or self.route.places <= SMALL_MAP:
            return np.zeros(0, int)
        own = np.concatenate([best_of(each) for each in self.scores[camera].values()])
        places = self.siblings.of(self.cameras[camera], self.cameras[self.leader])[own]
        return np.asarray(places[places != NONE])

    def _update_peak(self, camera: int) -> int:
        """Returns the camera's best place."""
        scores = self.scores[camera].values()
        places = worth_scoring(scores)
        places = places[self.route.waypoint_of(places) != NONE]
        z = np.mean([robust_zscore(each[places], among=usual(each)) for each in scores], axis=0)
        best = places[z.argmax()]
        self.peaks[camera] += (1 - PEAK_FORGETTING) * (z.max() - self.peaks[camera])
        return int(best)


def _fused(technique: str, contributions: list[Contribution]) -> PlaceScores:
    """A sum of z-scores, scaled so that it is one again."""
    contributions = [each for each in contributions if technique in each.scores]

    own = [each.scores[technique] for each in contributions]
    count = len(own[0])

    def fused(of_each: Sequence[PlaceScores], places: Array) -> Array:
        total, counts = np.zeros((2, len(places)), np.float32)
        for scores, contribution in zip(of_each, contributions, strict=True):
            seen = places if contribution.seen is None else contribution.seen[places]
            total[seen != NONE] += robust_zscore(scores[seen[seen != NONE]], among=usual(scores))
            counts += seen != NONE
        return np.asarray(total / np.sqrt(counts.clip(1)))

    def estimate() -> Array:
        return fused([everywhere(scores) for scores in own], np.arange(count))

    if count <= SMALL_MAP:
        return estimate()  # which is exact there
    best = [best_of(c.scores[technique]) if c.seen is None else c.best for c in contributions]
    return Shortlist(count, np.unique(np.hstack(best)), partial(fused, own), estimate)
