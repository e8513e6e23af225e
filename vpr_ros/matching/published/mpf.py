"""Multi-Process Fusion (Hausler, Jacobson and Milford, 2019), online."""

from collections import deque

import numpy as np

from vpr_ros.common.arrays import Array, Arrays, top, zscore
from vpr_ros.common.scores import Scores
from vpr_ros.matching.base import Ranking, RankingMatcher
from vpr_ros.matching.history import History

# The paper's values.
EPSILON = 0.001  # the probability of a poor observation, and of a jump
MIN_OBSERVATION = 0.5  # of a technique's range of scores. Anything lower is a poor observation
WINDOW = 20  # places, within which two hypotheses agree
MAX_SPEED = 5  # places per frame
MIN_FRAMES, MAX_FRAMES = 5, 20  # of the sequence
IMPROVEMENT = 0.1  # of quality from one frame to the next, at which the sequence starts


def observation(scores: Array) -> Array:
    """From a score for each place to a likelihood, between EPSILON and 1."""
    scaled = (scores - scores.min()) / max(np.ptp(scores), 1e-12) * (1 - EPSILON)
    return np.where(scaled < MIN_OBSERVATION, EPSILON, scaled)


def vote(observations: Arrays) -> Arrays:
    """Drop the technique that least supports the favourite place, unless none or all agree."""
    votes = np.array([vector.argmax() for vector in observations.values()])
    support = (np.abs(votes - votes[:, None]) <= WINDOW).sum(1)
    if support.max() in (1, len(votes)):
        return observations
    favourite = votes[support.argmax()]
    worst = min(observations, key=lambda name: observations[name][favourite])
    return {name: vector for name, vector in observations.items() if name != worst}


def quality(emission: Array, place: int) -> float:
    """The log-emission of a place over that of the best one elsewhere: near 0 is distinct."""
    elsewhere = np.concatenate([emission[: max(place - WINDOW, 0)], emission[place + WINDOW + 1 :]])
    return float(emission[place] / elsewhere.max()) if len(elsewhere) else 1.0


class Mpf(RankingMatcher):
    def reset(self) -> None:
        self.emissions = History(MAX_FRAMES, len(self.route.order))
        self.qualities: deque[float] = deque(maxlen=MAX_FRAMES)

    def rank(self, by_place: Scores) -> Ranking:
        kept = vote({name: observation(vector) for name, vector in self.in_order(by_place).items()})
        emission = np.log(list(kept.values())).sum(0)
        self.emissions.push(emission)
        self.qualities.append(quality(emission, int(emission.argmax())))
        emissions = [self.emissions.frame(age) for age in reversed(range(self._length()))]
        totals = _viterbi(emissions)
        places = top(totals[-1], self.settings.candidates)
        path = _backtrack(totals, int(places[0]))
        score = -np.mean([quality(*step) for step in zip(emissions, path, strict=True)])
        technique = max(kept, key=lambda name: kept[name][places[0]])
        return Ranking(places, zscore(totals[-1])[places], float(score), technique)

    def _length(self) -> int:
        """The sequence starts at the sharpest improvement of quality."""
        gains = -np.diff(self.qualities)[: max(len(self.qualities) - MIN_FRAMES, 0)]
        start = int(gains.argmax()) + 1 if gains.max(initial=0) >= IMPROVEMENT else 0
        return len(self.qualities) - start


def _viterbi(emissions: list[Array]) -> list[Array]:
    totals = emissions[:1]
    for emission in emissions[1:]:
        last = totals[-1]
        best = np.maximum(last, last.max() + np.float32(np.log(EPSILON)))
        for speed in range(1, MAX_SPEED + 1):
            np.maximum(best[speed:], last[:-speed], out=best[speed:])
        totals.append(best + emission)
    return totals


def _backtrack(totals: list[Array], place: int) -> list[int]:
    path = [place]
    for total in totals[-2::-1]:
        start = max(path[0] - MAX_SPEED, 0)
        driven = start + int(total[start : path[0] + 1].argmax())
        jumped = total.max() + np.log(EPSILON) > total[driven]
        path.insert(0, int(total.argmax()) if jumped else driven)
    return path
