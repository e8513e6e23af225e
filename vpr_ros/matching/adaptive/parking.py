"""A parked robot keeps its match for as long as it sees the view that was accepted.

Otherwise noise, vibration and passers-by would make the match flicker.
"""

from typing import NamedTuple

from vpr_ros.common.arrays import Arrays, unit
from vpr_ros.matching.adaptive.calibration import Verdict
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS

MIN_CORRELATION = 0.9  # of score vectors. A camera that shakes by a few pixels keeps more
MIN_SAFE_TO_HOLD = 0.7  # on a map of a few places, any two score vectors may correlate


class View(NamedTuple):
    position: int  # of its match on the route's axis
    z: Arrays  # (W,) of each technique

    def repeats(self, other: "View") -> bool:
        if abs(self.position - other.position) > RIGHT_RADIUS:
            return False
        shared = self.z.keys() & other.z.keys()
        correlations = [unit(self.z[name]) @ unit(other.z[name]) for name in shared]
        return bool(correlations and sum(correlations) / len(correlations) > MIN_CORRELATION)


class Parking:
    def __init__(self) -> None:
        self.accepted: View | None = None

    def hold(self, view: View, verdict: Verdict) -> Verdict:
        """The verdict, but accepted if it is fairly safe and the view has been accepted before."""
        if verdict.accepted:
            self.accepted = view
        elif self.accepted and verdict.safe >= MIN_SAFE_TO_HOLD and view.repeats(self.accepted):
            return verdict._replace(accepted=True)
        return verdict
