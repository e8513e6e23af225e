"""What a track has seen so far. Only new ground adds to it.

A look-alike can hold the belief for many frames, but it cannot lead it along the route. So a frame
counts in so far as it shows a new view, and takes the track beyond where it has just been. A robot
that stands still neither gains certainty nor loses it.
"""

from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.matching.adaptive.constants import SAFE_RADIUS
from vpr_ros.matching.adaptive.support import LOOK_ALIKE_LEAD, Support

FORGETTING = 0.9  # of the sums, for each new view
SLOW_STEP = 0.5  # of new ground in a frame. A track that makes less has stalled
ENDING_STALL = 5  # with more, the robot has left the track, and its past no longer counts
COVERED_STEPS = 5.0  # back along the track, within which ground is not new


class TrackHistory(NamedTuple):
    position: float = 0.0  # of the current frame on the route's axis
    current: Support = Support()  # of that frame
    earlier: Support = Support()  # summed over the views before it
    views: float = 0.0  # in that sum
    covered_below: float = 0.0  # steps on the axis, from `position`
    covered_above: float = 0.0
    standing: float = 0.0  # the probability that the track stood still while the view changed
    stall: float = 0.0  # new views in a row that brought no new ground, nor a clear match

    def summed(self) -> Support:
        """With the current frame."""
        return _support(np.add(self.earlier, self.current))

    def mean(self) -> Support:
        return _support(np.divide(self.summed(), self.views + 1))

    def advanced(
        self, position: float, support: Support, novelty: float, standing: float
    ) -> "TrackHistory":
        """One frame later. `novelty` is how much its view differs, from 0 to 1."""
        step = position - self.position
        if abs(step) > SAFE_RADIUS:  # a jump covers no ground
            step = 0.0
        new_ground = max(step - self.covered_above, -step - self.covered_below, 0)
        share = min(new_ground, 1) * novelty  # to which the last frame becomes an earlier view
        has_ended = self.stall > ENDING_STALL
        kept = 0.0 if has_ended else FORGETTING**share
        earlier = kept * (np.array(self.earlier) + share * np.array(self.current))
        # Past the map's end, the last place is no better than a look-alike.
        stall = self.stall + (novelty if support.lead < LOOK_ALIKE_LEAD else 0)
        return TrackHistory(
            position,
            current=support,
            earlier=_support(earlier),
            views=kept * (self.views + share),
            covered_below=min(max(self.covered_below + step, 0), COVERED_STEPS),
            covered_above=min(max(self.covered_above - step, 0), COVERED_STEPS),
            standing=self.standing + novelty * (standing - self.standing),
            stall=stall * max(1 - new_ground / SLOW_STEP, 0),
        )

    def scaled(self, same_track: float) -> "TrackHistory":
        """The past counts only in so far as it is that of the `same_track`, from 0 to 1."""
        return self._replace(
            earlier=_support(same_track * np.array(self.earlier)),
            views=same_track * self.views,
            covered_below=same_track * self.covered_below,
            covered_above=same_track * self.covered_above,
            standing=same_track * self.standing,
            stall=same_track * self.stall,
        )


def _support(values: Array) -> Support:
    return Support(*values.tolist())
