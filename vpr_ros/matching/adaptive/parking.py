"""A parked robot keeps its match for as long as it sees the view that was accepted.

Otherwise noise, vibration and passers-by would make the match flicker.
"""

from typing import NamedTuple

from vpr_ros.common.arrays import Arrays, unit
from vpr_ros.matching.adaptive.calibration import Verdict
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS, SAFE_RADIUS

MIN_CORRELATION = 0.9  # of score vectors. A camera that shakes by a few pixels keeps more
MIN_SAFE_TO_HOLD = 0.7  # on a map of a few places, any two score vectors may correlate
MIN_SAFE_TO_PARK = 0.85  # just after an accepted match. A stopped robot gets no better view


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

    def hold(self, view: View, verdict: Verdict, has_stopped: bool) -> Verdict:
        """The verdict, with lower limits for a robot that is where it was last accepted.

        `has_stopped`: the frame repeats the one before, and confirms the match.
        """
        if not verdict.accepted and self.accepted:
            is_held = verdict.safe >= MIN_SAFE_TO_HOLD and view.repeats(self.accepted)
            if is_held:
                return verdict._replace(accepted=True)
            is_near = abs(view.position - self.accepted.position) <= SAFE_RADIUS
            has_parked = has_stopped and is_near and verdict.safe >= MIN_SAFE_TO_PARK
            verdict = verdict._replace(accepted=bool(has_parked))
        if verdict.accepted:
            self.accepted = view
        return verdict
