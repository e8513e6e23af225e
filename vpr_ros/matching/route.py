"""The graph of a map's places, as far as matching needs it.

A waypoint is a place, or the run of places that were recorded while standing still. Waypoints lie
along one axis, a step apart. Where one does not lead to the next, the axis has a gap. Waypoints
that show the same location are revisits of each other, and the robot may pass from one to the
other. That makes loops and junctions.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.scores import PlaceScores, selected
from vpr_ros.maps.map import Map

GROUP = "route"  # of the map's arrays
MAX_REVISITS = 3  # other passes that are kept for each waypoint
GAP = 8  # steps on the axis. No robot crosses it in a frame, and no tolerance spans it
NONE = -1  # in place of a waypoint
# Of the waypoints that lead on. A few frames in a row do not put unrelated pictures in order.
MIN_ORDERED_SHARE = 0.25


class Branches(NamedTuple):
    """N ways to leave the axis for a revisit, from near some waypoints."""

    row: Array  # (N,) which of those waypoints
    steps: Array  # (N,) from it along the axis, to where the branch leaves
    entry: Array  # (N,) the position on the axis at which the branch goes on


def is_in_order(leads_on: Array) -> bool:
    return bool(len(leads_on) and leads_on.mean() >= MIN_ORDERED_SHARE)


def middle_places(order: Array, first_row: Array) -> Array:
    """The place in the middle of each waypoint (W,). The arguments are those of `Route`."""
    return np.asarray(order[(first_row[:-1] + first_row[1:] - 1) // 2])


def stored_order(stored: Arrays) -> Array:
    """A map of format 1 has none, as its places are in the order of their numbers."""
    return np.asarray(stored["order"]) if "order" in stored else np.arange(stored["first_row"][-1])


@dataclass(frozen=True)
class Route:
    """W is the number of waypoints."""

    places: int  # of the map, with those that were removed. Each has a score
    order: Array  # the places that were not removed, recording by recording
    first_row: Array  # (W + 1,) of each waypoint in `order`, then the length of `order`
    leads_on: Array  # (W,) whether a waypoint leads to the next
    continuity: Array  # (W,) how much it resembles the next: 1 as usual, 0 not at all
    revisits: Array  # (W, MAX_REVISITS) waypoints of other passes by the same location, or NONE
    spacing: float  # the usual metres between waypoints, or NaN

    @staticmethod
    def of(map: Map) -> "Route":
        """From the arrays that each survey of the map has appended to."""
        stored = map.arrays(GROUP)
        spacings = stored["spacing"][np.isfinite(stored["spacing"])]  # one for each survey
        return Route(
            places=len(map),
            order=stored_order(stored),
            first_row=np.asarray(stored["first_row"]),
            leads_on=np.asarray(stored["leads_on"]),
            continuity=np.asarray(stored["continuity"]),
            revisits=with_pairs(stored["revisits"], stored.get("revisit_pairs", np.zeros((0, 2)))),
            spacing=float(np.median(spacings)) if len(spacings) else np.nan,
        )

    @staticmethod
    def straight(places: int) -> "Route":
        """One recording with no stops and no poses."""
        leads_on = np.arange(places) < places - 1
        revisits = np.full((places, MAX_REVISITS), NONE, np.int32)
        order, first_row = np.arange(places), np.arange(places + 1)
        return Route(places, order, first_row, leads_on, leads_on * 1.0, revisits, np.nan)

    def __len__(self) -> int:
        return len(self.leads_on)

    @cached_property
    def ordered(self) -> bool:
        """False for a collection of unrelated pictures."""
        return is_in_order(self.leads_on)

    @cached_property
    def middle_place(self) -> Array:
        """(W,) the place that stands for each waypoint."""
        return middle_places(self.order, self.first_row)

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

    def part(self, waypoints: Array) -> "Route":
        """Only these waypoints, which ascend. They are numbered anew, and their places are not."""
        numbers = np.full(len(self) + 1, NONE)  # the last entry is the one for NONE
        numbers[waypoints] = np.arange(len(waypoints))
        leads_on = self.leads_on[waypoints] & np.append(np.diff(waypoints) == 1, False)
        return Route(
            places=self.places,
            order=self.middle_place[waypoints],
            first_row=np.arange(len(waypoints) + 1),
            leads_on=leads_on,
            continuity=self.continuity[waypoints] * leads_on,
            revisits=numbers[self.revisits[waypoints]],
            spacing=self.spacing,
        )

    def extends(self, other: "Route") -> bool:
        """Whether it only has more waypoints, at the end."""
        pairs = (self.middle_place, other.middle_place), (self.position, other.position)
        return all(np.array_equal(ours[: len(theirs)], theirs) for ours, theirs in pairs)

    def waypoint_of(self, places: Array | int) -> Array:
        """NONE for a place that was removed."""
        return np.asarray(self._waypoint_of_place[places])

    def places_of(self, waypoint: int) -> Array:
        return self.order[self.first_row[waypoint] : self.first_row[waypoint + 1]]

    def by_waypoint(self, scores: PlaceScores) -> PlaceScores:
        """From a score for each place to (W,)."""
        return selected(scores, self.middle_place, lambda p: self.waypoint_of(p[p < self.places]))

    def by_row(self, scores: PlaceScores) -> PlaceScores:
        """From a score for each place to one for each of `order`."""
        return selected(scores, self.order, lambda p: self._row_of_place[p[p < self.places]])

    def branches(self, waypoints: Array, reach: int) -> Branches:
        """Those within `reach` steps of `waypoints`. It must be less than GAP."""
        steps = np.arange(-reach, reach + 1)
        near = self.waypoint_at[self.position[waypoints, None] + steps]
        revisits = self.revisits[near]
        row, column, rank = np.nonzero((revisits != NONE) & (near != NONE)[..., None])
        return Branches(row, steps[column], self.position[revisits[row, column, rank]])

    def steps_to(self, waypoint: int, others: Array | int) -> Array:
        """To each of `others`, along the axis or by a branch nearby. Backwards is negative."""
        branches = self.branches(np.array([waypoint]), GAP - 1)
        before = np.append(0, branches.steps)
        entries = np.append(self.position[waypoint], branches.entry)
        after = self.position[others][..., None] - entries
        lengths = np.abs(before) + np.abs(after)
        shortest = lengths.argmin(axis=-1, keepdims=True)
        signed = np.where(before + after < 0, -lengths, lengths)
        return np.take_along_axis(signed, shortest, axis=-1)[..., 0]

    def distance(self, waypoint: int, other: int) -> int:
        """In steps."""
        return abs(int(self.steps_to(waypoint, other)))

    @cached_property
    def _row_of_place(self) -> Array:
        rows = np.full(self.places, NONE)
        rows[self.order] = np.arange(len(self.order))
        return rows

    @cached_property
    def _waypoint_of_place(self) -> Array:
        waypoints = np.full(self.places, NONE)
        waypoints[self.order] = np.repeat(np.arange(len(self)), np.diff(self.first_row))
        return waypoints


def with_pairs(revisits: Array, pairs: Array) -> Array:
    """A copy of `Route.revisits`, in which the waypoints of `pairs` (N, 2) revisit each other."""
    revisits = np.array(revisits)
    for waypoint, other in (*pairs, *pairs[:, ::-1]):
        if other not in revisits[waypoint]:
            free = np.flatnonzero(revisits[waypoint] == NONE)
            revisits[waypoint, free[:1]] = other
    return revisits
