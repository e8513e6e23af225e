"""Each frame on its own."""

import numpy as np

from vpr_ros.common.arrays import top, zscore
from vpr_ros.common.scores import Scores, sample_of, usual, worth_scoring
from vpr_ros.matching.base import Ranking, RankingMatcher


class Single(RankingMatcher):
    def rank(self, by_place: Scores) -> Ranking:
        scores = {name: self.route.by_row(each) for name, each in by_place.items()}
        sample = sample_of(len(self.route.order))
        rows = worth_scoring(scores.values(), sample)
        z = {name: zscore(each[rows], among=usual(each)) for name, each in scores.items()}
        total = np.sum(list(z.values()), axis=0)
        fused = zscore(total, among=total[rows.searchsorted(sample)])
        ranked = top(fused, self.settings.candidates)
        best = ranked[0]
        technique = max(z, key=lambda name: z[name][best])
        # One technique's own similarity is what benchmarks threshold.
        score = scores[technique][rows][best] if len(scores) == 1 else fused[best]
        return Ranking(rows[ranked], fused[ranked], float(score), technique)
