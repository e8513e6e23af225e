"""SeqSLAM (Milford and Wyeth, 2012), online: every sequence ends at the current frame."""

import numpy as np

from vpr_ros.common.arrays import Array, top
from vpr_ros.common.scores import Scores
from vpr_ros.matching.base import Ranking, RankingMatcher
from vpr_ros.matching.history import History

SLOPES = (0.8, 0.9, 1.0, 1.1, 1.2)  # places per frame, as in the paper
RADIUS = 5  # of the neighbourhood for contrast, and of the window in which no rival counts


def enhance(scores: Array) -> Array:
    """Z-score each value among its neighbours."""
    box, centred = np.ones(2 * RADIUS + 1), scores - scores.mean(dtype=float)
    count, total, squares = (np.convolve(centred**k, box)[RADIUS:-RADIUS] for k in range(3))
    mean = total / count
    return (centred - mean) / np.sqrt(np.maximum(squares / count - mean**2, 1e-12))


class Seqslam(RankingMatcher):
    def reset(self) -> None:
        frames = max(self.settings.history, 1)
        self.history = History(frames, len(self.route.order), margin=2 * frames)

    def rank(self, by_place: Scores) -> Ranking:
        enhanced = {name: enhance(vector) for name, vector in self.in_order(by_place).items()}
        history, places = self.history, len(self.route.order)
        history.push(np.mean(list(enhanced.values()), axis=0))
        sums = np.zeros((len(SLOPES), places), np.float32)
        for age, row in enumerate(history.rows(np.arange(len(history)))):
            for line, slope in zip(sums, SLOPES, strict=True):
                start = history.margin - round(slope * age)
                line += history.buffer[row, start : start + places]
        best = sums.max(0)
        ranked = top(best, self.settings.candidates + 2 * RADIUS + 1)
        # The original divides sums of differences, which are positive; no value exceeds the bound.
        difference = len(history) * np.sqrt(2 * RADIUS + 1) - best[ranked]
        rivals = difference[np.abs(ranked - ranked[0]) > RADIUS]
        score = 1 - difference[0] / rivals[0] if len(rivals) else 0
        technique = max(enhanced, key=lambda name: enhanced[name][ranked[0]])
        return Ranking(ranked, best[ranked], float(score), technique, len(history))
