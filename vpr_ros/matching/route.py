"""The shape of a map, as far as matching needs it.

A waypoint is a place, or the run of places that were recorded while standing still. Waypoints lie
along one axis, a step apart. Where one does not lead to the next, the axis has a gap.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.maps.map import Map

MAX_REVISITS = 3  # other passes that are kept for each waypoint
GAP = 8  # steps on the axis. No robot crosses it in a frame, and no tolerance spans it
NONE = -1  # in place of a waypoint


def middle_places(first_place: Array) -> Array:
    """From `Route.first_place` (W + 1,) to the place in the middle of each waypoint (W,)."""
    return np.asarray((first_place[:-1] + first_place[1:] - 1) // 2)


@dataclass(frozen=True)
class Route:
    """W is the number of waypoints."""

    first_place: Array  # (W + 1,) of each waypoint, then the number of places
    leads_on: Array  # (W,) whether a waypoint leads to the next
    continuity: Array  # (W,) how much it resembles the next: 1 as usual, 0 not at all
    revisits: Array  # (W, MAX_REVISITS) waypoints of other passes by the same location, or NONE
    spacing: float  # the usual metres between waypoints, or NaN

    @staticmethod
    def of(map: Map) -> "Route":
        """From the arrays that each survey of the map has appended to."""
        stored = map.arrays("route")
        revisits = np.array(stored["revisits"])
        for waypoint, visitor in stored.get("later_revisits", ()):
            free = np.flatnonzero(revisits[waypoint] == NONE)
            revisits[waypoint, free[:1]] = visitor
        spacings = stored["spacing"][np.isfinite(stored["spacing"])]  # one for each survey
        return Route(
            first_place=np.asarray(stored["first_place"]),
            leads_on=np.asarray(stored["leads_on"]),
            continuity=np.asarray(stored["continuity"]),
            revisits=revisits,
            spacing=float(np.median(spacings)) if len(spacings) else np.nan,
        )

    @staticmethod
    def straight(places: int) -> "Route":
        """One recording with no stops and no poses."""
        leads_on = np.arange(places) < places - 1
        revisits = np.full((places, MAX_REVISITS), NONE, np.int32)
        return Route(np.arange(places + 1), leads_on, leads_on * 1.0, revisits, np.nan)

    def __len__(self) -> int:
        return len(self.leads_on)

    @property
    def places(self) -> int:
        return int(self.first_place[-1])

    @cached_property
    def ordered(self) -> bool:
        """False for a collection of unrelated pictures."""
        return bool(self.leads_on.any())

    @cached_property
    def middle_place(self) -> Array:
        """(W,) the place that stands for each waypoint."""
        return middle_places(self.first_place)

    @cached_property
    def position(self) -> Array:
        """(W,) where each waypoint lies on the axis, in steps."""
        steps = np.where(self.leads_on, 1, GAP)
        return np.asarray(GAP + np.concatenate([[0], np.cumsum(steps)[:-1]]))

    @cached_property
    def waypoint_at(self) -> Array:
        """The inverse of `position`, with NONE in the gaps."""
        waypoints = np.full(self.position[-1] + GAP + 1, NONE)
        waypoints[self.position] = np.arange(len(self))
        return waypoints

    def waypoint_of(self, places: Array | int) -> Array:
        return np.asarray(self.first_place.searchsorted(places, "right") - 1)

    def places_of(self, waypoint: int) -> slice:
        return slice(self.first_place[waypoint], self.first_place[waypoint + 1])

    def by_waypoint(self, scores: Array) -> Array:
        """From a value for each place to (W,)."""
        return scores if len(scores) == len(self) else scores.take(self.middle_place)
