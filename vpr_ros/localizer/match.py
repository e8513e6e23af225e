"""What the pipeline makes of one frame."""

from collections.abc import Sequence
from dataclasses import dataclass

from vpr_ros.localizer.positioning import Estimate
from vpr_ros.matching.base import Decision


@dataclass(frozen=True)
class Match(Decision):
    techniques: Sequence[str] = ()  # those whose scores arrived in time
    reranked: bool = False
    estimate: Estimate | None = None  # pose and covariance; only if accepted, on a map with poses

    @staticmethod
    def of(
        decision: Decision,
        techniques: Sequence[str] = (),
        reranked: bool = False,
        estimate: Estimate | None = None,
    ) -> "Match":
        return Match(**vars(decision), techniques=techniques, reranked=reranked, estimate=estimate)
