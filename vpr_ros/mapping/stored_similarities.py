"""Keep what a survey has compared, so that an edit compares only the waypoints that it changes.

The rows name places, as an edit numbers the waypoints anew. W is the number of waypoints.
"""

import numpy as np

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.mapping.similarities import SLOPE_REACH, Similarities
from vpr_ros.matching.route import NONE, Route


def as_arrays(
    similarities: Similarities, route: Route, waypoints: Array, places_then: Array
) -> Arrays:
    """A row for each of `waypoints`, to append to the arrays of the route."""
    rivals = similarities.rivals
    return {
        "compared_place": route.middle_place[waypoints],
        "following_place": _following_places(route)[waypoints],
        "rival_places": np.where(rivals == NONE, NONE, route.middle_place[rivals]),
        "own_z": similarities.own.astype(np.float32),
        "following_z": similarities.following.astype(np.float32),
        "rival_z": similarities.rival_z.astype(np.float32),
        "places_then": places_then,
    }


def places_then(stored: Arrays, route: Route) -> Array:
    """(W,) how many places the map had when each waypoint was first surveyed."""
    counts = np.full(route.places, route.places)
    if "compared_place" in stored:
        counts[stored["compared_place"]] = stored["places_then"]
    return np.asarray(counts[route.middle_place])


def still_holding(stored: Arrays, route: Route) -> tuple[Array, Similarities]:
    """The waypoints of `route` whose `stored` similarities are still right, and those."""
    if "compared_place" not in stored:  # as in a map of format 1
        return np.zeros(0, int), Similarities.empty()
    row_of_place = np.full(route.places, NONE)
    row_of_place[stored["compared_place"]] = np.arange(len(stored["compared_place"]))
    rows = row_of_place[route.middle_place]  # (W,). What is read at NONE is not used

    follows_as_before = stored["following_place"][rows] == _following_places(route)
    is_changed = (rows == NONE) | ~follows_as_before
    rival_places = stored["rival_places"][rows]
    rivals = np.where(rival_places == NONE, NONE, route.waypoint_of(rival_places))
    is_rival_changed = (rival_places != NONE) & ((rivals == NONE) | is_changed[rivals])
    holds = ~_widened(is_changed, SLOPE_REACH) & ~is_rival_changed.any(axis=1)

    own, following, rival_z = (stored[z][rows[holds]] for z in ("own_z", "following_z", "rival_z"))
    return np.flatnonzero(holds), Similarities(own, following, rivals[holds], rival_z)


def _following_places(route: Route) -> Array:
    return np.roll(route.middle_place, -1)


def _widened(marks: Array, reach: int) -> Array:
    """Whether each is within `reach` of one that is marked."""
    counts = np.convolve(marks.astype(int), np.ones(2 * reach + 1, int))
    return np.asarray(counts[reach:-reach] > 0)
