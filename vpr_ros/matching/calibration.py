"""From what the filter believes to the probability that it is right.

The filter takes frames as independent, which they are not, so its posterior is too sure of itself.
Logistic regressions, fitted by tools/calibrate.py, weigh it against the other signs.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Signs(NamedTuple):
    near: float  # log-odds of the belief within 2 spots
    wide: float  # and within 5
    expected: float  # log-odds that the robot would be here, before this frame
    evidence: float  # this frame's, here
    lead: float  # and over the best spot elsewhere
    run: float  # the recent evidence along the track
    seam: float  # how weakly the map hangs together here
    consensus: float  # log of NCGM's raw score here; 0 without re-ranking
    consensus_lead: float  # and over that of the best spot elsewhere


Weights = dict[str, dict[str, list[float]]]
FILE = Path(__file__).with_suffix(".json")
WEIGHTS: Weights = json.loads(FILE.read_text())


def log_odds(signs: Signs, reranked: bool, weights: Weights = WEIGHTS) -> tuple[float, float]:
    """Of being within 2 spots of the truth, and within 5."""
    heads = weights["reranked" if reranked else "plain"]
    right, safe = np.array([heads["right"], heads["safe"]]) @ (*signs, 1)
    return float(right), float(safe)
