"""Which places of a drive join the route, and when.

A place waits until the robot has left it, or else every frame would close a loop with the one
before. A few unrecognised frames between two loops are no new stretch, and never join.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.consensus import Consensus
from vpr_ros.matching.adaptive.consensus_levels import IDENTICAL_CONSENSUS, LOOK_ALIKE_CONSENSUS
from vpr_ros.matching.route import MAX_REVISITS, NONE, Route, with_pairs

MIN_STRETCH = 8  # places. By night, a known route has shorter runs that are not recognised
MAX_WAIT = 5  # times the least wait, for a place that stays in sight
MAX_JOINING = 3  # with each view, so that the route catches up
# Where all views look alike, a place has been left once a much later one looks hardly more alike.
LEVEL_RATIO = 1.2
# The last waypoints of a route that follows the robot. They always look more like the current view
# than the others do, and move along with it as a second pass would.
TRAILING = 8


@dataclass(frozen=True)
class Waiting:
    row: int
    view: int  # counted along the drive
    follows: bool  # whether it comes straight after the place before it
    junctions: list[int]  # the waypoints of the loops just before and after it


class RouteGrowth:
    def __init__(self, route: Route, recent: int) -> None:
        """A place waits for at least `recent` views, before it joins `route`."""
        self.route, self.recent = route, recent
        self.waiting: deque[Waiting] = deque()
        self.views = 0
        self.stretch = 0  # places since the last loop
        self.left_at: list[int] = []  # the waypoint of that loop, until a place follows it

    def next_view(self, consensus: Callable[[Array], Consensus] | None) -> None:
        """`consensus` is that of the view with some rows."""
        self.views += 1
        for _ in range(MAX_JOINING):
            if not (self.waiting and self._has_left_oldest(consensus)):
                break
            self._join(self.waiting.popleft())

    def end_drive(self) -> None:
        self._drop_short_stretch()
        while self.waiting:
            self._join(self.waiting.popleft())

    def is_open(self) -> bool:
        """Whether the last stretch of the route will go on."""
        return bool(self.waiting) and self.waiting[0].follows

    def is_trailing(self, row: int) -> bool:
        position = self.route.position
        return self.is_open() and position[-1] - position[self.route.waypoint_of(row)] < TRAILING

    def on_new_place(self, row: int) -> None:
        self.waiting.append(Waiting(row, self.views, self.stretch > 0, self.left_at))
        self.stretch, self.left_at = self.stretch + 1, []

    def on_loop(self, row: int) -> None:
        waypoint = int(self.route.waypoint_of(row))
        self._drop_short_stretch()
        if self.stretch and self.waiting:
            self.waiting[-1].junctions.append(waypoint)
        self.stretch, self.left_at = 0, [waypoint]

    def _drop_short_stretch(self) -> None:
        if self.stretch < MIN_STRETCH:
            for _ in range(min(self.stretch, len(self.waiting))):
                self.waiting.pop()
            self.stretch = 0

    def _has_left_oldest(self, consensus: Callable[[Array], Consensus] | None) -> bool:
        oldest, halfway = self.waiting[0], self.waiting[len(self.waiting) // 2]
        waited = self.views - oldest.view
        if waited < self.recent or waited >= MAX_WAIT * self.recent or not consensus:
            return waited >= self.recent
        score, halfway_score = consensus(np.array([oldest.row, halfway.row])).score
        has_levelled_off = halfway_score < LEVEL_RATIO * score and score < IDENTICAL_CONSENSUS[0]
        return bool(score < LOOK_ALIKE_CONSENSUS or has_levelled_off)

    def _join(self, place: Waiting) -> None:
        route, waypoint = self.route, len(self.route)
        leads_on = np.append(route.leads_on, False)
        if place.follows and waypoint:
            leads_on[waypoint - 1] = True
        revisits = np.vstack([route.revisits, np.full(MAX_REVISITS, NONE, np.int32)])
        pairs = np.array([(waypoint, other) for other in place.junctions]).reshape(-1, 2)
        self.route = replace(
            route,
            places=place.row + 1,
            order=np.append(route.order, place.row),
            first_row=np.append(route.first_row, len(route.order) + 1),
            leads_on=leads_on,
            continuity=np.append(route.continuity, np.ones(1, np.float32)),
            revisits=with_pairs(revisits, pairs),
        )
