"""What a true match scores in today's light and season, learned from the accepted ones.

By night a true match scores no more than a look-alike does by day. Once the robot has been
tracked, it knows which of the two it is dealing with.
"""

import math
from typing import NamedTuple

from vpr_ros.matching.adaptive.consensus_levels import CONSENSUS_FLOOR
from vpr_ros.matching.adaptive.support import Support

FORGETTING = 0.97  # for each new view. The light may change while the robot is off the map
KNOWN_VIEWS = 5  # accepted ones, from which the conditions count in full
TOLERANCE = 0.5  # of a log-ratio. True matches often score that far below their mean


class Conditions(NamedTuple):
    views: float = 0.0  # accepted ones, over which these two are the means
    consensus: float = 0.0
    usual_consensus: float = 0.0

    def updated(self, novelty: float, accepted: Support | None) -> "Conditions":
        """After a frame, whose support is given if it was `accepted`. `novelty` is from 0 to 1."""
        views = self.views * FORGETTING**novelty
        if not (accepted and accepted.consensus and novelty):
            return self._replace(views=views)
        share = novelty / (views + novelty)
        return Conditions(
            views + novelty,
            (1 - share) * self.consensus + share * accepted.consensus,
            (1 - share) * self.usual_consensus + share * accepted.usual_consensus,
        )

    def certainty(self) -> float:
        """From 0, before any accepted match, to 1."""
        return min(self.views / KNOWN_VIEWS, 1)

    def margin(self, track: Support) -> float:
        """Positive if a track's mean consensus is that of a true one, and negative if lower."""
        gain = _log_ratio(track.consensus, self.consensus)
        # Better light raises the score of every waypoint, and that of a look-alike with them.
        gain_of_all = max(_log_ratio(track.usual_consensus, self.usual_consensus), 0)
        return gain - gain_of_all + TOLERANCE


def _log_ratio(first: float, second: float) -> float:
    return math.log((first + CONSENSUS_FLOOR) / (second + CONSENSUS_FLOOR))
