"""Each frame on its own."""

import numpy as np

from vpr_ros.common.arrays import Arrays, top, zscore
from vpr_ros.matching.base import Ranking, RankingMatcher


class Single(RankingMatcher):
    def rank(self, scores: Arrays) -> Ranking:
        z = {name: zscore(vector) for name, vector in scores.items()}
        fused = zscore(np.sum(list(z.values()), axis=0))
        places = top(fused, self.settings.candidates)
        best = places[0]
        technique = max(z, key=lambda name: z[name][best])
        # One technique's own similarity is what benchmarks threshold.
        score = scores[technique][best] if len(scores) == 1 else fused[best]
        return Ranking(places, fused[places], float(score), technique)
