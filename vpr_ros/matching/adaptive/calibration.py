"""From features of a match to the probability that it is right, and whether to accept it.

The filter takes frames as independent, which they are not, so its posterior is too sure of itself.
Three logistic regressions, fitted by tools/calibrate.py, take its place:

    safe  = P(the track is real) · P(this frame is still on it)
    right = safe · P(the match is at the track's peak)

No weight is negative, so better evidence never lowers the confidence.
"""

import json
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from vpr_ros.common.probability import probability
from vpr_ros.matching.adaptive.features import Features, FrameFeatures, PeakFeatures, TrackFeatures

Mode = Literal["reranked", "plain"]  # whether NCGM has scored the frame
Regression = dict[str, float]  # a weight for each feature, and the "intercept"
Regressions = dict[str, Regression]

FILE = Path(__file__).with_suffix(".json")
REGRESSIONS: dict[Mode, Regressions] = json.loads(FILE.read_text())

# The probability of being within SAFE_RADIUS from which a match is accepted.
MIN_SAFE: dict[Mode, float] = {"reranked": 0.93, "plain": 0.99}
# No wrong match in the fit has such `clear_evidence`. From here on, the lower limit holds.
DECISIVE_EVIDENCE = 1.2
MIN_STILL_ON_TRACK = 0.96  # by itself, since a strong track is no help just after a jump
MIN_RIGHT = 0.5


class Verdict(NamedTuple):
    right: float  # the probability of being within RIGHT_RADIUS of the truth
    safe: float  # and within SAFE_RADIUS
    accepted: bool


def verdict(
    features: Features, confirmed: bool, mode: Mode, regressions: Regressions | None = None
) -> Verdict:
    """`confirmed`: the frame itself supports the match, and not only the track before it."""
    regressions = regressions or REGRESSIONS[mode]
    is_real = _predict(regressions["track"], features.track)
    still_on_track = _predict(regressions["frame"], features.frame)
    safe = is_real * still_on_track
    right = safe * _predict(regressions["peak"], features.peak)

    is_decisive = features.track.clear_evidence > DECISIVE_EVIDENCE
    min_safe = min(MIN_SAFE.values()) if is_decisive else MIN_SAFE[mode]
    is_safe = safe >= min_safe and still_on_track >= MIN_STILL_ON_TRACK
    return Verdict(right, safe, accepted=bool(confirmed) and is_safe and right >= MIN_RIGHT)


def _predict(
    regression: Regression, features: TrackFeatures | FrameFeatures | PeakFeatures
) -> float:
    weights = [regression[name] for name in features._fields]
    return probability(float(np.dot(weights, features)) + regression["intercept"])
