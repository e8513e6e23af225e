"""The filter's measurement: from a frame's evidence to its likelihood at each waypoint."""

import math
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array, median, robust_zscore
from vpr_ros.common.consensus import Consensus
from vpr_ros.matching.adaptive.consensus_levels import CONSENSUS_FLOOR, RIVAL_CONSENSUS

# Evidence is a z-score among the waypoints.
NEUTRAL_EVIDENCE = 1.6  # speaks neither for a waypoint nor against it
EVIDENCE_GAIN = 1.3  # log-likelihood for each standard deviation beyond that
EVIDENCE_SATURATION = 3.5  # from here on, more evidence counts less and less

# NCGM's score counts by its ratio to that of the median candidate, which shares today's conditions.
NEUTRAL_RATIO = 1.8  # speaks neither for a waypoint nor against it
CONSENSUS_GAIN = 3.0  # log-likelihood for each unit of that logarithm
# A few candidates are all neighbours of the match. For their median, they are filled up.
MIN_CANDIDATES = 20

# The view from a waypoint may match a neighbour's image instead, less so with each step.
NEIGHBOUR_DECAY = 0.55
NEIGHBOUR_WEIGHTS = NEIGHBOUR_DECAY ** np.abs(np.arange(-3, 4))


class Measurement(NamedTuple):
    """One frame, at each of the B waypoints of a belief."""

    appearance: Array  # (B,) the techniques' z-scores
    evidence: Array  # (B,) the same, with that of NCGM
    log_consensus: Array  # (B,) log of NCGM's score over the neutral one; zeros if not re-ranked
    consensus: Consensus | None = None  # (B,)

    @staticmethod
    def of_appearance(z: Array) -> "Measurement":
        return Measurement(z.astype(float), z.astype(float), np.zeros(len(z)))

    def with_consensus(self, rows: Array, candidates: Consensus) -> "Measurement":
        """NCGM has scored the waypoints `rows` (K,). The others count as a median candidate."""
        evidence = self.evidence.copy()
        evidence[rows] += robust_zscore(candidates.score)  # as much as all techniques together
        consensus = Consensus(*(_spread(values, rows, len(evidence)) for values in candidates))

        neutral = NEUTRAL_RATIO * (_usual(candidates.score) + CONSENSUS_FLOOR)
        log_consensus = np.log((consensus.score + CONSENSUS_FLOOR) / neutral)
        return Measurement(self.appearance, evidence / math.sqrt(2), log_consensus, consensus)

    def likelihood_ratio(self, positions: Array) -> Array:
        """(B,) over the likelihood off the map. `positions` (B,) are those on the route's axis."""
        log_ratio = log_likelihood(self.evidence) + CONSENSUS_GAIN * self.log_consensus
        weights = NEIGHBOUR_WEIGHTS / NEIGHBOUR_WEIGHTS.sum()
        return smoothed(positions, np.exp(log_ratio), weights)


def log_likelihood(evidence: Array) -> Array:
    """Of z-scores alone, over that off the map."""
    excess = (evidence - NEUTRAL_EVIDENCE) / EVIDENCE_SATURATION
    return np.asarray(EVIDENCE_GAIN * EVIDENCE_SATURATION * np.arcsinh(excess))


def smoothed(positions: Array, values: Array, kernel: Array) -> Array:
    """Convolve `values` (B,) at ascending integer `positions` (B,), with zeros in between."""
    gaps = np.diff(positions, prepend=positions[0])
    packed = np.cumsum(gaps.clip(max=len(kernel)))  # longer gaps make no difference
    dense = np.bincount(packed, values)
    return np.convolve(dense, kernel)[packed + len(kernel) // 2]


def _spread(values: Array, rows: Array, count: int) -> Array:
    """(count,) with `values` at `rows`, and their median elsewhere."""
    everywhere = np.full(count, _usual(values))
    everywhere[rows] = values
    return everywhere


def _usual(values: Array) -> float:
    filling = np.full(max(MIN_CANDIDATES - len(values), 0), RIVAL_CONSENSUS)
    return median(np.append(values, filling))
