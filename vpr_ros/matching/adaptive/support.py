"""How much one frame speaks for one waypoint, and not for others.

Night and winter lower all scores of a frame, and a site of look-alikes raises them all. So the
match is measured against the same frame's scores elsewhere on the map.
"""

import math
from typing import NamedTuple

from vpr_ros.common.arrays import Array, median
from vpr_ros.common.consensus import Consensus
from vpr_ros.matching.adaptive.consensus_levels import RIVAL_CONSENSUS
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS, SAFE_RADIUS
from vpr_ros.matching.adaptive.sensor_model import Measurement

LINEAR_Z = 2.0  # evidence grows linearly up to about this z-score, so no one frame decides
MIN_RIVAL_Z = 1.0  # some other waypoint scores this by chance, even if the belief has none

# With fewer waypoints elsewhere, as on the map of a dock, z-scores mean little and are scaled down.
# A rival is then taken to score what the best one does on a larger map.
MIN_RIVALS = 10

FLOOR = 0.001  # keeps a logarithm finite; the distinctive consensus may be far below NCGM's
LOOK_ALIKE_LEAD = 0.7  # few wrong places have more
MAX_LEAD, MAX_SHARPNESS = 1.5, 1.5  # more than that adds no certainty


class Support(NamedTuple):
    """Of one frame, or summed along the track. Without re-ranking, the last four are zero."""

    evidence: float = 0.0  # the z-score, compressed
    evidence_lead: float = 0.0  # over the best waypoint elsewhere
    evidence_sharpness: float = 0.0  # over the waypoints a few steps away
    consensus: float = 0.0  # NCGM's score
    usual_consensus: float = 0.0  # and that of the median waypoint elsewhere
    # Logarithms of ratios.
    lead: float = 0.0  # of the distinctive consensus to the best one elsewhere
    sharpness: float = 0.0  # of NCGM's score to that a few steps away; a look-alike has little


class Zones(NamedTuple):
    """Which of the belief's B waypoints are how far from the match, (B,) each."""

    near: Array
    beside: Array
    elsewhere: Array

    @staticmethod
    def of(distance: Array) -> "Zones":
        near, elsewhere = distance <= RIGHT_RADIUS, distance > SAFE_RADIUS
        return Zones(near, ~near & ~elsewhere, elsewhere)

    def rivals_known(self) -> float:
        """From 0, with no waypoint elsewhere, to 1 with enough."""
        return min(float(self.elsewhere.sum()) / MIN_RIVALS, 1)


def support_of(measurement: Measurement, zones: Zones) -> Support:
    z = measurement.appearance * zones.rivals_known()
    evidence = compressed(z[zones.near].max())
    rival = compressed(z[zones.elsewhere].max(initial=MIN_RIVAL_Z))
    beside = compressed(z[zones.beside].max(initial=0))
    support = Support(evidence, evidence - rival, evidence - beside)
    if measurement.consensus is None:
        return support
    return _with_consensus(support, measurement.consensus, zones)


def compressed(z: float) -> float:
    return math.asinh(z / LINEAR_Z)


def _with_consensus(support: Support, consensus: Consensus, zones: Zones) -> Support:
    score, distinctive = consensus.score[zones.near].max(), consensus.distinctive[zones.near].max()
    has_rivals = zones.rivals_known() == 1
    assumed_rival = 0 if has_rivals else RIVAL_CONSENSUS
    rival = consensus.distinctive[zones.elsewhere].max(initial=assumed_rival)
    beside = consensus.score[zones.beside].max() if zones.beside.any() else score
    return support._replace(
        consensus=float(score),
        usual_consensus=median(consensus.score[zones.elsewhere]) if has_rivals else 0.0,
        lead=min(_log_ratio(distinctive, rival), MAX_LEAD),
        sharpness=min(_log_ratio(score, beside), MAX_SHARPNESS),
    )


def _log_ratio(first: float, second: float) -> float:
    return math.log((first + FLOOR) / (second + FLOOR))
