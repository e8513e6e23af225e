"""From the signs that a match is right to the probability that it is.

The filter takes frames as independent, which they are not, so its posterior is too sure of itself.
Logistic regressions, fitted by tools/calibrate.py, weigh it against the other signs. No weight is
negative, so they cannot learn to tell one data set from another.
"""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Signs(NamedTuple):
    near: float  # log-odds of the belief within 2 spots
    wide: float  # and within 5
    moving: float  # the belief that the robot moves: a view that stays proves little
    steady: float  # the belief that it holds its speed
    linked: float  # how well the map hangs together here
    unrivalled: float  # by how much this frame alone rules out all other spots
    # The rest are means along the track.
    evidence: float
    plausible: float  # by how much NCGM's raw score falls short of any true match's
    contrast: float  # that score over the other candidates' median
    lead: float  # and over the best spot elsewhere


Heads = dict[str, list[float]]
FILE = Path(__file__).with_suffix(".json")
WEIGHTS: dict[str, Heads] = json.loads(FILE.read_text())
MIN_SAFE = {"reranked": 2.8, "plain": 4.5}  # log-odds of being within 5 spots, to be accepted
UNMISTAKABLE = 0.75  # a frame this unrivalled needs no NCGM, so a robot at rest is found without it


class Verdict(NamedTuple):
    right: float  # log-odds of being within 2 spots of the truth
    safe: float  # and within 5
    accepted: bool


def judge(signs: Signs, confirmed: bool, mode: str, heads: Heads | None = None) -> Verdict:
    heads = heads or WEIGHTS[mode]
    right, safe = (np.array([heads["right"], heads["safe"]]) @ (*signs, 1)).tolist()
    least = min(MIN_SAFE.values()) if signs.unrivalled > UNMISTAKABLE else MIN_SAFE[mode]
    return Verdict(right, safe, bool(confirmed) and right >= 0 and safe >= least)


def log_odds(probability: float) -> float:
    return math.log((probability + 1e-3) / (1 - probability + 1e-3))


def probability(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
