"""Which similar waypoints are other passes by the same location, and which only look alike.

N is the number of new waypoints, which come last.
"""

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import is_odometry_frame
from vpr_ros.common.gps import ENU
from vpr_ros.mapping.similarities import NEIGHBOURHOOD, Similarities
from vpr_ros.maps.database import Database, Place
from vpr_ros.matching.route import NONE, Route

# A revisit scores this share of what the waypoint's neighbours do, and this z-score at least.
REVISIT_SHARE, MIN_REVISIT_Z = 0.6, 4
DUPLICATE_SHARE = 0.9  # on a map in no order: of what the waypoint scores against itself
RUN = 3  # waypoints on either side, of which as many must be revisited too
MIN_PACE, MAX_PACE = 0.3, 3  # of the other pass, in its waypoints for each of ours
FIX_SIGMAS = 2  # by which a pose from GPS may be off
DRIFT = 0.05  # of the distance driven, by which odometry may be off


def revisits_of(database: Database, route: Route, similarities: Similarities) -> Array:
    """The new rows of `route.revisits`, which is not known yet."""
    is_revisit = _in_sequence(similarities) if route.ordered else _are_duplicates(similarities)
    revisits = np.where(is_revisit, similarities.rivals, NONE)
    own_places = route.middle_place[len(route) - len(revisits) :]
    for row, rank in np.argwhere(revisits != NONE):
        places = own_places[row], route.middle_place[revisits[row, rank]]
        own, other = (database.place(int(place)) for place in places)
        if are_far_apart(own, other, route.spacing):
            revisits[row, rank] = NONE
    return revisits


def are_far_apart(first: Place, second: Place, spacing: float) -> bool:
    """By their poses, if those can be compared. `spacing` is that of the route, or NaN."""
    if not (first.pose and second.pose and first.shares_frame_with(second)):
        return False
    distance = np.linalg.norm(np.subtract(first.pose[:3], second.pose[:3]))
    sigmas = [place.fix.sigma for place in (first, second) if place.fix and place.frame_id == ENU]
    drift = DRIFT * abs(first.id - second.id) if is_odometry_frame(first.frame_id) else 0
    return bool(distance > (NEIGHBOURHOOD + drift) * spacing + FIX_SIGMAS * sum(sigmas))


def _are_duplicates(similarities: Similarities) -> Array:
    return np.asarray(similarities.rival_z > DUPLICATE_SHARE * similarities.own[:, None])


def _in_sequence(similarities: Similarities) -> Array:
    """Which rivals are similar enough, and move along with the route as a second pass does."""
    neighbours = np.minimum(similarities.following, np.roll(similarities.following, 1))
    min_z = np.maximum(REVISIT_SHARE * neighbours, MIN_REVISIT_Z)
    rivals = np.where(similarities.rival_z > min_z[:, None], similarities.rivals, NONE)
    # A rear camera on the way back passes the same views in the opposite order.
    return np.asarray(_move_along(rivals, direction=1) | _move_along(rivals, direction=-1))


def _move_along(rivals: Array, direction: int) -> Array:
    votes = np.zeros(rivals.shape)
    for step in (*range(-RUN, 0), *range(1, RUN + 1)):
        theirs = np.roll(rivals, -step, axis=0)[:, None]  # of the waypoint `step` further on
        pace = direction * (theirs - rivals[..., None]) / step
        votes += ((theirs != NONE) & (pace >= MIN_PACE) & (pace <= MAX_PACE)).any(axis=2)
    return np.asarray((rivals != NONE) & (votes >= RUN))
