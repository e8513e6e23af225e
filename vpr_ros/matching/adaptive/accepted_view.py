"""The last view that was accepted. A parked robot keeps its match for as long as it sees that.

Otherwise noise, vibration and passers-by would make a match near the threshold flicker.
"""

from typing import NamedTuple

from vpr_ros.common.arrays import Arrays, unit
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS

MIN_CORRELATION = 0.9  # of score vectors. A camera that shakes by a few pixels keeps more


class AcceptedView(NamedTuple):
    position: int  # of its match on the route's axis
    z: Arrays  # (W,) of each technique

    def is_seen_again(self, position: int, z: Arrays) -> bool:
        if abs(position - self.position) > RIGHT_RADIUS:
            return False
        shared = z.keys() & self.z.keys()
        return any(unit(z[name]) @ unit(self.z[name]) > MIN_CORRELATION for name in shared)
