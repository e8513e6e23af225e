"""SIC and MuSIC, exactly as equations 1 to 3 of Arcanjo et al."""

import numpy as np

from vpr_ros.common.arrays import Array, top, zscore
from vpr_ros.common.scores import Scores
from vpr_ros.matching.base import Ranking, RankingMatcher
from vpr_ros.matching.history import History


class Sic:
    """Sequential Information Consistency of one technique."""

    def __init__(self, places: int, past: int, window: int) -> None:
        self.history = History(past + 1, places, margin=past + window, fill=-np.inf)
        self.drifts = np.arange(-window, window + 1)[:, None, None]

    def push(self, scores: Array) -> None:
        self.history.push(zscore(scores))  # (3)

    def consistency(self, candidates: Array) -> Array:
        """Theta of each candidate. A window that lies wholly before the map adds nothing."""
        f = np.arange(len(self.history))[:, None]
        best = self.history.at(f, candidates - f + self.drifts).max(0)  # (F + 1, K)
        return np.where(best == -np.inf, 0, best).sum(0)  # (1)


class Music(RankingMatcher):
    def reset(self) -> None:
        shape = len(self.route.order), self.settings.history, self.settings.window
        self.sic = {name: Sic(*shape) for name in self.techniques}

    def rank(self, by_place: Scores) -> Ranking:
        scores, rankings = self.in_order(by_place), []
        for name, sic in self.sic.items():
            if name not in scores:
                sic.history.push(0)
                continue
            sic.push(scores[name])
            candidates = top(scores[name], self.settings.top_k)
            theta = sic.consistency(candidates)
            order = np.argsort(-theta, kind="stable")  # (2)
            theta, frames = theta[order], len(sic.history)
            rankings.append(Ranking(candidates[order], theta, float(theta[0]), name, frames))
        return max(rankings, key=lambda ranking: ranking.score)
