"""From features of a match to the probability that it is right, and whether to accept it.

The filter takes frames as independent, which they are not, so its posterior is too sure of itself.
Logistic regressions, fitted by tools/calibrate.py, weigh it against other features. No weight is
negative, so they cannot learn to tell one data set from another.
"""

import json
import math
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np


class Features(NamedTuple):
    """More of each speaks for the match. Their names label the weights in calibration.json."""

    posterior_right: float  # log-odds of the posterior within RIGHT_RADIUS
    posterior_safe: float  # and within SAFE_RADIUS
    moving: float  # the probability that the robot moves: a view that stays proves little
    steady: float  # the probability that it holds its speed
    continuity: float  # how well the map's waypoints follow one another here
    evidence_lead: float  # by how much this frame alone rules out all other waypoints
    # The rest are means along the track.
    mean_evidence: float
    mean_consensus: float  # its logarithm, as far as it falls short of the neutral consensus
    mean_consensus_contrast: float  # its logarithm over that of the median candidate
    mean_consensus_lead: float  # its lead over the best waypoint elsewhere


Mode = Literal["reranked", "plain"]  # whether NCGM has scored the frame
Regression = dict[str, float]  # a weight for each feature, and the "intercept"
Regressions = dict[str, Regression]  # "right" and "safe"

FILE = Path(__file__).with_suffix(".json")
REGRESSIONS: dict[Mode, Regressions] = json.loads(FILE.read_text())

# The log-odds of being within SAFE_RADIUS from which a match is accepted.
MIN_SAFE: dict[Mode, float] = {"reranked": 2.8, "plain": 4.5}
DECISIVE_LEAD = 0.75  # such an `evidence_lead` needs no NCGM, so a robot at rest is found without
PROBABILITY_FLOOR = 1e-3  # keeps log-odds within about 7


class Verdict(NamedTuple):
    log_odds_right: float  # of being within RIGHT_RADIUS of the truth
    log_odds_safe: float  # and within SAFE_RADIUS
    accepted: bool


def verdict(
    features: Features, confirmed: bool, mode: Mode, regressions: Regressions | None = None
) -> Verdict:
    """`confirmed`: the frame itself supports the match, and not only the track before it."""
    regressions = regressions or REGRESSIONS[mode]
    right, safe = (_predict(regressions[name], features) for name in ("right", "safe"))
    min_safe = MIN_SAFE["reranked" if features.evidence_lead > DECISIVE_LEAD else mode]
    return Verdict(right, safe, accepted=bool(confirmed) and right >= 0 and safe >= min_safe)


def _predict(regression: Regression, features: Features) -> float:
    weights = [regression[name] for name in Features._fields]
    return float(np.dot(weights, features) + regression["intercept"])


def log_odds(probability: float) -> float:
    return math.log((probability + PROBABILITY_FLOOR) / (1 - probability + PROBABILITY_FLOOR))


def probability(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
