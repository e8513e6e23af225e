"""Align each pass of a map with the part of the route that earlier passes have covered.

A pass is a recording, or one lap of it. W is the number of the map's waypoints.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import NONE, Route
from vpr_ros.settings import Compute
from vpr_ros.training.alignment.by_matcher import MIN_POSED_PAIRS, MatcherAlignment
from vpr_ros.training.alignment.by_poses import align_by_poses

# Fewer unaligned waypoints in a row are more likely missed than a new part of the route.
MIN_NEW_WAYPOINTS = 10


class Alignment(NamedTuple):
    position: Array  # (W,) on the route's axis: its own, that of an earlier pass, or NaN
    pass_number: Array  # (W,) the number of its pass
    is_repeat: Array  # (W,) whether the position is that of an earlier pass


def align(map: Map, route: Route, compute: Compute, report: Callable[[str], None]) -> Alignment:
    places = map.places()
    waypoints = [places[index] for index in route.middle_place]
    pass_number = passes_of(route, np.array([place.recording for place in waypoints]))
    position = np.where(pass_number == 0, route.position, np.nan)
    is_repeat = np.zeros(len(route), bool)
    matcher = MatcherAlignment(map, route, compute)
    for number in range(1, pass_number[-1] + 1):
        own = np.flatnonzero(pass_number == number)
        # One waypoint for each location that earlier passes have been to.
        covered = np.flatnonzero(np.isfinite(position) & ~is_repeat)
        found, method = align_by_poses(map, route, waypoints, own, covered), "their poses"
        if not matcher.confirms(own, found, covered):
            if np.isfinite(found).sum() >= MIN_POSED_PAIRS:
                report("the poses of the next pass pair pictures that do not look alike")
            found, method = matcher.align(own, covered), "the matcher"
        is_repeat[own] = np.isfinite(found)
        position[own] = np.where(_is_new(is_repeat[own]), route.position[own], found)
        first, last = waypoints[own[0]], waypoints[own[-1]]
        report(
            f"recording {first.recording}, places {first.id} to {last.id}: "
            f"{is_repeat[own].sum()} align with an earlier pass, by {method}"
        )
    return Alignment(position, pass_number, is_repeat)


def passes_of(route: Route, recording: Array) -> Array:
    """(W,) A new pass begins with a recording, and where a pass comes back to where it has been."""
    pass_number, first = np.zeros(len(route), int), 0
    for waypoint in range(1, len(route)):
        revisits = route.revisits[waypoint]
        is_back = ((revisits != NONE) & (revisits >= first) & (revisits < waypoint)).any()
        is_next_lap = is_back and route.leads_on[waypoint - 1]
        if is_next_lap or recording[waypoint] != recording[waypoint - 1]:
            first = waypoint
        pass_number[waypoint] = pass_number[waypoint - 1] + (first == waypoint)
    return pass_number


def _is_new(is_repeat: Array) -> Array:
    """Which waypoints of a pass lie in a long run that repeats nothing."""
    run = np.cumsum(is_repeat)
    return np.asarray(~is_repeat & (np.bincount(run, ~is_repeat)[run] >= MIN_NEW_WAYPOINTS))
