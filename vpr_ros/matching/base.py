"""The two steps of every matcher: propose candidates, then decide with or without re-ranking."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from vpr_ros.common.arrays import Array, Arrays, zscore
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.scores import Scores, everywhere
from vpr_ros.matching.route import Route
from vpr_ros.settings import MAX_CANDIDATES, Settings

GLOBAL_WEIGHT = 0.8  # of the global evidence beside the consensus, both as z-scores
NEAR = 5  # places, within which a candidate is no rival
MIN_CONFIDENCE = 0.9  # for a published matcher to accept: a lead of 2.3 standard deviations


class MatchSettings(Settings):
    matcher: Literal["adaptive", "music", "single", "seqslam", "mpf"] = Field(
        "adaptive", description="How score vectors become a place."
    )
    techniques: str = Field("", description="Some of the map's techniques, as a,b; empty is all.")
    rerank: bool = Field(True, description="Re-rank with NCGM if the map has local features.")
    metric: bool = Field(True, description="Take poses from geometry if the map has points.")
    candidates: int = Field(100, ge=1, le=MAX_CANDIDATES, description="Places to re-rank.")
    top_k: int = Field(200, ge=1, le=100_000, description="K of music: places that SIC weighs.")
    history: int = Field(20, ge=0, le=200, description="F of music and seqslam: past frames.")
    window: int = Field(1, ge=0, le=50, description="W of music: drift that SIC allows.")


@dataclass(frozen=True)
class Decision:
    place: int = -1  # the best guess; -1 for a frame with nothing in it
    technique: str = ""  # the one that speaks most for it
    score: float = 0.0  # the matcher's own measure; higher is better
    confidence: float = 0.0  # the probability of being within 2 places of the truth
    accepted: bool = False  # safe to act on
    tracking: bool = False  # false while the robot is lost
    speed: float = 0.0  # places per frame
    offset: float = 0.0  # from `place` to the robot, in places
    spread: float = 0.5  # the standard deviation of that
    candidates: Array = field(default_factory=lambda: np.zeros(0, int))  # best first
    candidate_scores: Array = field(default_factory=lambda: np.zeros(0))


class Matcher(ABC):
    def __init__(self, route: Route, techniques: Sequence[str], settings: MatchSettings) -> None:
        self.route, self.techniques, self.settings = route, list(techniques), settings
        self.reset()

    def reset(self) -> None:  # noqa: B027
        """Forget every frame."""

    def grow(self, route: Route) -> None:
        """Go over to a route that has more waypoints at its end. By default, the past is lost."""
        self.route = route
        self.reset()

    @abstractmethod
    def propose(self, scores: Scores, travel: float | None = None) -> Array:
        """Take a score for each place from some or all techniques; return places (K,) to re-rank.

        `travel` is the odometry's metres since the last frame.
        """

    @abstractmethod
    def decide(self, consensus: Consensus | None = None) -> Decision:
        """Take NCGM's consensus (K,) for the proposed places, if there is one."""

    def relocate(self, place: int) -> None:  # noqa: B027
        """Geometry has shown that the frame which was just decided is at `place`."""

    def skip(self, travel: float | None = None) -> Decision:
        """Let a frame with nothing in it pass."""
        self.propose({name: np.zeros(self.route.places, np.float32) for name in self.techniques})
        return Decision()


class Ranking(NamedTuple):
    places: Array  # best first
    evidence: Array  # for each, a sum of z-scores
    score: float  # of the best, in the method's own measure
    technique: str
    frames: int = 1  # in that sum


def combine(evidence: Array, consensus: Array) -> Array:
    """Scores (K,) for candidates, from their global z-scores and their consensus."""
    return zscore(consensus) + GLOBAL_WEIGHT * evidence


class RankingMatcher(Matcher):
    """A published method, which ranks places and has no notion of being lost.

    Its confidence is only a measure of the lead over the best place elsewhere. It sees the places
    as one sequence, and so `rank` returns rows of the route's `order`.
    """

    @abstractmethod
    def rank(self, by_place: Scores) -> Ranking: ...

    def propose(self, scores: Scores, travel: float | None = None) -> Array:
        self.ranking = self.rank(scores)
        return np.asarray(self.route.order[self.ranking.places[: self.settings.candidates]])

    def in_order(self, scores: Scores) -> Arrays:
        """A score for every row."""
        return {name: everywhere(each).take(self.route.order) for name, each in scores.items()}

    def decide(self, consensus: Consensus | None = None) -> Decision:
        places, evidence, score, technique, frames = self.ranking
        if consensus is not None:
            evidence = combine(evidence[: len(consensus.score)], consensus.score)
            order = np.argsort(-evidence, kind="stable")
            places, evidence = places[order], evidence[order]
            score = float(evidence[0])
        lead = evidence[0] - evidence[np.abs(places - places[0]) > NEAR].max(initial=0)
        confidence = float(1 - np.exp(-max(lead, 0) / np.sqrt(frames)))
        places = self.route.order[places]
        return Decision(
            int(places[0]),
            technique,
            score,
            confidence,
            accepted=confidence >= MIN_CONFIDENCE,
            tracking=confidence >= MIN_CONFIDENCE,
            candidates=places[: self.settings.candidates],
            candidate_scores=evidence[: self.settings.candidates],
        )
