"""Keep what a survey has compared, so that an edit compares only the waypoints that it changes.

The rows name places, as an edit numbers the waypoints anew. W is the number of waypoints.
"""

from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.mapping.similarities import SLOPE_REACH, Similarities
from vpr_ros.matching.route import NONE, Route


class Earlier(NamedTuple):
    """The similarities that still hold, for N of the route's waypoints."""

    waypoints: Array  # (N,)
    similarities: Similarities


def as_arrays(similarities: Similarities, route: Route, waypoints: Array) -> Arrays:
    rivals = similarities.rivals
    places = [
        route.middle_place[waypoints],
        _following_places(route)[waypoints],
        np.where(rivals == NONE, NONE, route.middle_place[rivals]),
    ]
    z = [similarities.own, similarities.following, similarities.rival_z]
    return {
        "compared_places": np.column_stack(places).astype(np.int32),
        "compared_z": np.column_stack(z).astype(np.float32),
        "compared_among": similarities.among.astype(np.int32),
    }


def still_holding(stored: Arrays, route: Route) -> Earlier:
    """Of the `stored` arrays of the route before an edit. A map of format 1 has none."""
    if "compared_places" not in stored:
        return Earlier(np.zeros(0, int), Similarities.empty())
    places, z = np.array(stored["compared_places"]), np.array(stored["compared_z"])
    row_of_place = np.full(route.places, NONE)
    row_of_place[places[:, 0]] = np.arange(len(places))
    rows = row_of_place[route.middle_place]  # (W,)

    is_changed = (rows == NONE) | (places[rows, 1] != _following_places(route))
    is_near_a_change = _widened(is_changed, SLOPE_REACH)
    has_rival = places[rows, 2:] != NONE
    rivals = np.where(has_rival, route.waypoint_of(places[rows, 2:]), NONE)
    has_changed_rival = (has_rival & ((rivals == NONE) | is_changed[rivals])).any(axis=1)

    waypoints = np.flatnonzero(~is_near_a_change & ~has_changed_rival)
    z, among = z[rows[waypoints]], stored["compared_among"][rows[waypoints]]
    return Earlier(waypoints, Similarities(z[:, 0], z[:, 1], rivals[waypoints], z[:, 2:], among))


def _following_places(route: Route) -> Array:
    return np.roll(route.middle_place, -1)


def _widened(marks: Array, reach: int) -> Array:
    """Whether each is within `reach` of one that is marked."""
    counts = np.convolve(marks.astype(int), np.ones(2 * reach + 1, int))
    return np.asarray(counts[reach:-reach] > 0)
