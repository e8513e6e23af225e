"""What geometry and the track make of a frame together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vpr_ros.common.geometry import Pose
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import NEAR, Decision
from vpr_ros.matching.route import NONE, Route
from vpr_ros.verification.solution import Solution

GEOMETRY_CONFIDENCE = 0.99  # of a strong pose with no rival
GEOMETRY_SCORE = float(np.log(GEOMETRY_CONFIDENCE / (1 - GEOMETRY_CONFIDENCE)))
BY_GEOMETRY = "geometry"  # the technique of a match that the track did not have


class Agreement(NamedTuple):
    decision: Decision
    solutions: list[Solution]  # of the one location that the decision rests on; empty if coarse


def agree(map: Map, route: Route, decision: Decision, solutions: Sequence[Solution]) -> Agreement:
    """`solutions` come best first. A lone strong location decides. Else the track does."""
    locations = _by_location(solutions)
    if len(locations) == 1 and locations[0][0].is_strong:
        return Agreement(_decided_by(route, decision, locations[0][0]), locations[0])
    if not decision.accepted:
        return Agreement(decision, [])

    on_track = [each for each in locations if _is_on_track(map, route, decision.place, each[0])]
    rivals = [each[0] for each in locations if not on_track or each is not on_track[0]]
    if any(_is_twin(map, route, decision.place, rival) for rival in rivals):
        confidence = min(decision.confidence, 1 / max(len(locations), 2))
        return Agreement(replace(decision, accepted=False, confidence=confidence), [])
    return Agreement(decision, on_track[0] if len(on_track) == 1 else [])


def _by_location(solutions: Sequence[Solution]) -> list[list[Solution]]:
    locations: list[list[Solution]] = []
    for solution in solutions:
        same = next((each for each in locations if each[0].is_same_location(solution)), None)
        if same:
            same.append(solution)
        else:
            locations.append([solution])
    return locations


def _decided_by(route: Route, decision: Decision, solution: Solution) -> Decision:
    place = solution.place.id
    is_confirmed = decision.accepted and _steps_between(route, decision.place, place) <= NEAR
    others = decision.candidates != place
    return replace(
        decision,
        place=place,
        technique=decision.technique if is_confirmed else BY_GEOMETRY,
        score=max(decision.score, GEOMETRY_SCORE),
        confidence=max(decision.confidence, GEOMETRY_CONFIDENCE),
        accepted=True,
        tracking=True,
        offset=0.0,
        candidates=np.append(place, decision.candidates[others]),
        candidate_scores=np.append(decision.candidate_scores[0], decision.candidate_scores[others]),
    )


def _is_on_track(map: Map, route: Route, place: int, solution: Solution) -> bool:
    """Whether the solution rests on a place near the track's, along the route or in space."""
    if _steps_between(route, place, solution.place.id) <= NEAR:
        return True
    matched = map.place(place)
    if not (matched.pose and solution.place.pose and matched.shares_frame_with(solution.place)):
        return False
    metres, _ = Pose.of(matched.pose).separation(Pose.of(solution.place.pose))
    return metres <= NEAR * np.nan_to_num(route.spacing)


def _is_twin(map: Map, route: Route, place: int, rival: Solution) -> bool:
    """The track takes a look-alike for a second pass by one location, so it cannot part the two."""
    revisits = route.revisits[route.waypoint_of(place)]
    twins = route.middle_place[revisits[revisits != NONE]]
    looks_alike = any(_steps_between(route, int(twin), rival.place.id) <= NEAR for twin in twins)
    return looks_alike and map.place(place).shares_frame_with(rival.place)


def _steps_between(route: Route, place: int, other: int) -> int:
    first, second = route.position[route.waypoint_of(np.array([place, other]))]
    return int(abs(first - second))
