"""How well a waypoint is supported by the current frame, and by the track that led to it."""

import math
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.matching.adaptive.belief import SPEEDS, STEADY, Belief
from vpr_ros.matching.adaptive.calibration import Features, log_odds, probability
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS, SAFE_RADIUS, TINY
from vpr_ros.matching.adaptive.sensor_model import Measurement
from vpr_ros.matching.route import NONE, Route

FORGETTING = 0.88  # of the means along the track, for each frame
SAME_TRACK_LOG_ODDS = 2.0  # added to the prior's: from a prior of 0.12 on, the track likely goes on

# Evidence is compressed here, so that one very clear frame does not fill the means.
LINEAR_Z = 2.0  # up to about this z-score, it grows linearly
MIN_RIVAL_Z = 2.0  # some other waypoint scores this by chance, even if the belief has none
CHANCE_LEAD = 0.5  # of compressed evidence, which counts for nothing

# What it takes for a frame to confirm the match.
MIN_EVIDENCE = 0.9  # compressed; about two standard deviations
MIN_SHARE_OF_MEAN = 0.55  # of the track's mean evidence
MAX_CONSENSUS_DROP = 1.0  # in its logarithm. Further below today's usual, it is a look-alike
# How fast the usual consensus follows the frames. Slowly even while lost, as the light changes.
ACCEPTED_RATE, UNACCEPTED_RATE = 0.1, 0.01


class Support(NamedTuple):
    """For the matched waypoint, of one frame or as means along the track."""

    evidence: float = 0.0  # compressed
    log_consensus: float = 0.0
    consensus_contrast: float = 0.0  # `log_consensus` less that of the median candidate
    consensus_lead: float = 0.0  # over the best waypoint elsewhere, in neutral consensuses


class Assessment(NamedTuple):
    features: Features
    confirmed: bool  # the frame itself supports the waypoint
    prior: float  # the probability of being near it, before the frame
    means: Support  # along the track, with this frame


class Track:
    def __init__(self, route: Route) -> None:
        self.route = route
        self.means = Support()
        self.usual_log_consensus = 0.0  # of true matches, in today's conditions

    def assess(
        self, waypoint: int, prior: Belief, posterior: Belief, measurement: Measurement
    ) -> Assessment:
        """The two beliefs and the measurement are over the same waypoints."""
        distance = self._distances(waypoint, posterior.waypoints)
        near, elsewhere = distance <= RIGHT_RADIUS, distance > SAFE_RADIUS
        support = _support(measurement, near, elsewhere)
        prior_near = prior.mass[near].sum()
        means = self._means_with(support, prior_near)

        rival = _compressed(measurement.evidence[elsewhere].max(initial=MIN_RIVAL_Z))
        by_speed = posterior.mass[near].sum(axis=0) + TINY
        posterior_near = by_speed.sum()
        around = np.arange(waypoint - RIGHT_RADIUS, waypoint + RIGHT_RADIUS) % len(self.route)
        features = Features(
            posterior_right=log_odds(posterior_near),
            posterior_safe=log_odds(posterior.mass[~elsewhere].sum()),
            moving=by_speed[SPEEDS != 0].sum() / posterior_near,
            steady=by_speed[STEADY].sum() / posterior_near,
            continuity=self.route.continuity[around].min(),
            evidence_lead=max(support.evidence - rival - CHANCE_LEAD, 0),
            mean_evidence=means.evidence,
            mean_consensus=min(means.log_consensus, 0),
            mean_consensus_contrast=min(means.consensus_contrast, 1),
            mean_consensus_lead=min(means.consensus_lead, 1),
        )

        evidence_here = _compressed(measurement.evidence[distance <= 1].max())
        is_evident = evidence_here >= max(MIN_EVIDENCE, MIN_SHARE_OF_MEAN * means.evidence)
        is_reranked = measurement.log_consensus.any()
        is_usual = support.log_consensus >= self.usual_log_consensus - MAX_CONSENSUS_DROP
        confirmed = bool(is_evident and (is_usual or not is_reranked))
        return Assessment(features, confirmed, prior_near, means)

    def extend(self, assessment: Assessment, accepted: bool) -> None:
        """Let the frame count towards later ones."""
        self.means = assessment.means
        rate = ACCEPTED_RATE if accepted else UNACCEPTED_RATE
        self.usual_log_consensus += rate * (self.means.log_consensus - self.usual_log_consensus)

    def _distances(self, waypoint: int, others: Array) -> Array:
        """From each of `others` to `waypoint` or the nearest of its revisits, in steps."""
        revisits = self.route.revisits[waypoint]
        visits = self.route.position[[waypoint, *revisits[revisits != NONE]]]
        return np.asarray(np.abs(self.route.position[others] - visits[:, None]).min(axis=0))

    def _means_with(self, support: Support, prior: float) -> Support:
        """The means carry over only as far as this is the same track."""
        kept = FORGETTING * probability(log_odds(prior) + SAME_TRACK_LOG_ODDS)
        new, old = np.array(support), np.array(self.means)
        return Support(*(new + (old - new) * kept).tolist())


def _support(measurement: Measurement, near: Array, elsewhere: Array) -> Support:
    log_consensus = measurement.log_consensus
    best = log_consensus[near].max()
    rival = log_consensus[elsewhere].max(initial=log_consensus.min())
    median = np.sort(log_consensus)[len(log_consensus) // 2]
    return Support(
        evidence=_compressed(measurement.evidence[near].max()),
        log_consensus=best,
        consensus_contrast=best - median,
        consensus_lead=math.exp(best) - math.exp(rival),
    )


def _compressed(z: float) -> float:
    return math.asinh(z / LINEAR_Z)
