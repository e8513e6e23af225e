"""The filter's measurement: from a frame's evidence to its likelihood at each waypoint."""

import math
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array, robust_zscore

# Evidence is a z-score among the waypoints.
NEUTRAL_EVIDENCE = 1.6  # speaks neither for a waypoint nor against it
EVIDENCE_GAIN = 1.3  # log-likelihood for each standard deviation beyond that
EVIDENCE_SATURATION = 3.5  # from here on, more evidence counts less and less

# NCGM's consensus runs from 0 to 1. Unlike a z-score, it says if even the best candidate is poor.
NEUTRAL_CONSENSUS = 0.05  # speaks neither for a waypoint nor against it
CONSENSUS_FLOOR = 0.005  # keeps its logarithm finite
CONSENSUS_GAIN = 1.5  # log-likelihood for each unit of that logarithm

# The view from a waypoint may match a neighbour's image instead, less so with each step.
NEIGHBOUR_DECAY = 0.55
NEIGHBOUR_WEIGHTS = NEIGHBOUR_DECAY ** np.abs(np.arange(-3, 4))


class Measurement(NamedTuple):
    """One frame, at each of the B waypoints of a belief."""

    evidence: Array  # (B,) z-scores
    log_consensus: Array  # (B,) log of the consensus over the neutral one; zeros if not re-ranked

    @staticmethod
    def of_appearance(evidence: Array) -> "Measurement":
        return Measurement(evidence.astype(float), np.zeros(len(evidence)))

    def with_consensus(self, rows: Array, consensus: Array) -> "Measurement":
        """NCGM has scored the waypoints `rows` (K,). The others count as a median candidate."""
        evidence = self.evidence.copy()
        evidence[rows] += robust_zscore(consensus)  # NCGM weighs as much as all techniques together
        median = np.sort(consensus)[(len(consensus) - 1) // 2]
        everywhere = np.full(len(evidence), median)
        everywhere[rows] = consensus
        log_consensus = np.log((everywhere + CONSENSUS_FLOOR) / NEUTRAL_CONSENSUS)
        return Measurement(evidence / math.sqrt(2), log_consensus)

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
