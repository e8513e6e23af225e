"""From features of a match to the probability that it is right.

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


class Confidence(NamedTuple):
    """Probabilities."""

    right: float  # of being within RIGHT_RADIUS of the truth
    safe: float  # of being within SAFE_RADIUS
    still_on_track: float  # of that, if the track was real up to this frame


def confidence_of(features: Features, regressions: Regressions) -> Confidence:
    is_real = _predict(regressions["track"], features.track)
    still_on_track = _predict(regressions["frame"], features.frame)
    safe = is_real * still_on_track
    return Confidence(safe * _predict(regressions["peak"], features.peak), safe, still_on_track)


def _predict(
    regression: Regression, features: TrackFeatures | FrameFeatures | PeakFeatures
) -> float:
    weights = [regression[name] for name in features._fields]
    return probability(float(np.dot(weights, features)) + regression["intercept"])
