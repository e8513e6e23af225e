"""What the confidence is computed from. More of each feature speaks for the match."""

import math
from typing import NamedTuple

import numpy as np

from vpr_ros.common.probability import log_odds
from vpr_ros.matching.adaptive.belief import Belief
from vpr_ros.matching.adaptive.conditions import Conditions
from vpr_ros.matching.adaptive.consensus_levels import (
    CROWDED_CONSENSUS,
    IDENTICAL_CONSENSUS,
    LOOK_ALIKE_CONSENSUS,
)
from vpr_ros.matching.adaptive.constants import TINY
from vpr_ros.matching.adaptive.support import FLOOR, LOOK_ALIKE_LEAD, Support, Zones
from vpr_ros.matching.adaptive.track_history import TrackHistory

CHANCE_LEAD = 0.5  # of compressed evidence, which counts for nothing
MAX_MARGIN = 0.8  # see `Conditions.margin`. A track that scores even more is in other conditions


class TrackFeatures(NamedTuple):
    """Whether the track is real, or follows a look-alike. `Support` explains the first five."""

    summed_evidence: float
    summed_evidence_sharpness: float
    summed_sharpness: float
    mean_consensus: float  # its logarithm
    mean_lead: float
    odds_of_safe: float  # the filter's log-odds of being within SAFE_RADIUS
    as_high_as_accepted: float  # positive if the track scores what accepted matches did today
    # These three are of the current frame alone.
    clear_evidence: float  # by how much it rules out all other waypoints
    clear_lead: float  # the same by NCGM
    clear_consensus: float  # its lead, in so far as it scores more than look-alikes do
    # These three are at most zero.
    not_below_accepted: float  # negative if the track scores far less than they did
    uncrowded: float  # negative if the frame matches the whole map well
    moving: float  # negative if the track stands still while the view changes

    @staticmethod
    def of(history: TrackHistory, conditions: Conditions, posterior_safe: float) -> "TrackFeatures":
        frame, summed, mean = history.current, history.summed(), history.mean()
        beyond_look_alikes = min(_log_excess(frame.consensus, LOOK_ALIKE_CONSENSUS), 1)
        could_be_alike = float(np.interp(frame.consensus, IDENTICAL_CONSENSUS, (1, 0)))
        margin = min(conditions.margin(mean), MAX_MARGIN) if frame.consensus else 0.0
        # One view may score high by chance, so it gets half of what two do.
        margin *= conditions.certainty() * min(history.views + 1, 2) / 2
        return TrackFeatures(
            summed_evidence=summed.evidence,
            summed_evidence_sharpness=summed.evidence_sharpness,
            summed_sharpness=summed.sharpness,
            mean_consensus=_log_excess(mean.consensus, FLOOR),
            mean_lead=mean.lead,
            odds_of_safe=log_odds(posterior_safe),
            as_high_as_accepted=max(margin, 0),
            clear_evidence=max(frame.evidence_lead - CHANCE_LEAD, 0),
            clear_lead=max(frame.lead - LOOK_ALIKE_LEAD, 0),
            clear_consensus=beyond_look_alikes * max(frame.lead, 0),
            not_below_accepted=min(margin, 0),
            uncrowded=-could_be_alike * _log_excess(frame.usual_consensus, CROWDED_CONSENSUS),
            moving=-history.standing,
        )


class FrameFeatures(NamedTuple):
    """Whether the robot is still on the track. A change is a drop below the track's mean."""

    evidence_change: float
    evidence_lead_change: float
    lead_change: float
    consensus_change: float
    advancing: float  # negative if the view is new, and its place is not
    log_safe: float  # the logarithm of the filter's probability of being within SAFE_RADIUS

    @staticmethod
    def of(history: TrackHistory, posterior_safe: float) -> "FrameFeatures":
        frame, mean = history.current, history.mean()
        return FrameFeatures(
            evidence_change=min(frame.evidence - mean.evidence, 0),
            evidence_lead_change=min(frame.evidence_lead - mean.evidence_lead, 0),
            lead_change=min(frame.lead - mean.lead, 0),
            consensus_change=-_log_excess(mean.consensus, frame.consensus + FLOOR),
            advancing=-min(history.stall, 1),
            log_safe=math.log(posterior_safe + FLOOR),
        )


class PeakFeatures(NamedTuple):
    """Whether a match within SAFE_RADIUS of the truth is within RIGHT_RADIUS too."""

    odds_of_right: float  # the filter's log-odds of that
    evidence_sharpness: float
    sharpness: float

    @staticmethod
    def of(frame: Support, posterior: Belief, zones: Zones) -> "PeakFeatures":
        near = posterior.mass[zones.near].sum() + TINY
        beside = posterior.mass[zones.beside].sum()
        return PeakFeatures(
            log_odds(near / (near + beside)), frame.evidence_sharpness, frame.sharpness
        )


class Features(NamedTuple):
    """These names label the regressions in calibration.json, and those within label the weights."""

    track: TrackFeatures
    frame: FrameFeatures
    peak: PeakFeatures


def _log_excess(value: float, level: float) -> float:
    """The logarithm of their ratio, and zero up to `level`."""
    return math.log(max(value / level, 1))
