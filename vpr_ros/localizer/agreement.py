"""What geometry and the track make of a frame together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vpr_ros.common.geometry import Pose, is_odometry_frame
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import NEAR, Decision
from vpr_ros.matching.route import Route
from vpr_ros.verification.solution import Solution

GEOMETRY_CONFIDENCE = 0.99  # of a strong pose with no rival
GEOMETRY_SCORE = float(np.log(GEOMETRY_CONFIDENCE / (1 - GEOMETRY_CONFIDENCE)))
BY_GEOMETRY = "geometry"  # the technique of a match that the track did not have

Location = list[Solution]  # that about agree, the best first


class Agreement(NamedTuple):
    decision: Decision
    solutions: Location  # that the decision rests on; empty if coarse


def agree(
    map: Map,
    route: Route,
    decision: Decision,
    solutions: Sequence[Solution],
    recent: Solution | None,
) -> Agreement:
    """`solutions` come best first. `recent` is the last pose, if it is only a few frames old."""
    locations = _by_location(solutions)
    if len(locations) > 1 and recent:
        locations = _continuing(locations, recent)
    if len(locations) == 1 and locations[0][0].is_strong:
        return Agreement(_decided_by(route, decision, locations[0][0]), locations[0])
    if not decision.accepted:
        return Agreement(decision, [])
    if _are_twins(locations):
        confidence = min(decision.confidence, 1 / len(locations))
        return Agreement(replace(decision, accepted=False, confidence=confidence), [])
    on_track = (each for each in locations if _is_on_track(map, route, decision.place, each[0]))
    return Agreement(decision, next((each for each in on_track if each[0].is_verified), []))


def _continuing(locations: list[Location], recent: Solution) -> list[Location]:
    """The one that the robot has just been near, or else all."""
    near = [each for each in locations if recent.is_same_location(each[0])]
    return near if len(near) == 1 else locations


def _are_twins(locations: list[Location]) -> bool:
    """Two poses in a frame that does not drift. What fools geometry fools the track too."""
    frames = [each[0].place.frame_id for each in locations]
    return any(frames.count(frame) > 1 and not is_odometry_frame(frame) for frame in frames)


def _by_location(solutions: Sequence[Solution]) -> list[Location]:
    locations: list[Location] = []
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


def _steps_between(route: Route, place: int, other: int) -> int:
    return route.distance(int(route.waypoint_of(place)), int(route.waypoint_of(other)))
