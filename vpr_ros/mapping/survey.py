"""Localise new places against their map, to learn the shape of the route and its revisits.

W is the number of waypoints of the map, and N that of the new ones, which come last.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays, robust_zscore
from vpr_ros.common.geometry import Pose
from vpr_ros.common.masking import Mask, without
from vpr_ros.common.parallel import ordered_map
from vpr_ros.common.progress import progress
from vpr_ros.maps.database import Database, Place
from vpr_ros.matching.route import MAX_REVISITS, NONE, middle_places
from vpr_ros.retrieval.index import Index
from vpr_ros.settings import cores

# Consecutive places are one waypoint if their pictures correlate so well, and their poses agree.
STANDING_CORRELATION, STANDING_METRES = 0.98, 0.25
NEIGHBOURHOOD = 5  # waypoints along the route, within which a similar view is no revisit

MIN_PAIRS_FOR_ORDER = 8  # with fewer, a recording is taken to be in order, as most are
USUAL_QUANTILE = 0.6  # of the z-scores between neighbours, from which their continuity is 1
MIN_USUAL_Z = 0.1  # among a few places, a neighbour may well score the median

# A revisit scores this share of what the waypoint's neighbours do, and this z-score at least.
REVISIT_SHARE, MIN_REVISIT_Z = 0.6, 4
DUPLICATE_SHARE = 0.9  # on a map in no order: of what the waypoint scores against itself
RUN = 3  # waypoints on either side, of which as many must be revisited too
MIN_PACE, MAX_PACE = 0.3, 3  # of the other pass, in its waypoints for each of ours


class NewWaypoints(NamedTuple):
    first_place: Array  # (N,)
    recording: Array  # (N,)
    position: Array  # (N, 3) in metres, or NaN


class Similarities(NamedTuple):
    """Z-scores of each new waypoint's descriptors against the map."""

    own: Array  # (N,) against itself
    following: Array  # (N,) against the next waypoint
    rivals: Array  # (N, MAX_REVISITS) the best waypoints beyond its neighbourhood
    rival_z: Array  # (N, MAX_REVISITS)


def survey(
    database: Database, indexes: Sequence[Index], mask: Mask | None, known: Arrays
) -> Arrays:
    """The rows to append to the `known` arrays of the route. See `Route.of`."""
    known_first_places = known.get("first_place", np.zeros(1, int))
    start_place, start = int(known_first_places[-1]), len(known_first_places) - 1  # and waypoint
    new = NewWaypoints(*map(np.array, zip(*_waypoints(database, mask, start_place), strict=True)))
    first_place = np.concatenate([known_first_places[:-1], new.first_place, [len(database)]])
    similarities = _compare(indexes, first_place, start)

    driven = np.isin(first_place[start + 1 :] - 1, database.driven_from(start_place))
    leads_on, continuity = _links(driven, new.recording, similarities.following)
    spacing = _spacing(new.position, leads_on)
    is_ordered = leads_on.any() or np.any(known.get("leads_on", False))
    is_revisit = _in_sequence(similarities) if is_ordered else _are_duplicates(similarities)
    is_revisit &= ~_contradicted_by_poses(new, similarities.rivals - start, spacing)
    revisits = np.where(is_revisit, similarities.rivals, NONE).astype(np.int32)

    rows = {
        "first_place": first_place[start + 1 if known else 0 :],
        "leads_on": leads_on,
        "continuity": continuity.astype(np.float32),
        "revisits": revisits,
        "spacing": np.array([spacing]),
    }
    # The rows of old waypoints are written, so their revisits by new ones go into a list.
    visitors, columns = np.nonzero((revisits != NONE) & (revisits < start))
    if len(visitors):
        rows["later_revisits"] = np.column_stack([revisits[visitors, columns], visitors + start])
    return rows


def _waypoints(
    database: Database, mask: Mask | None, start: int
) -> Iterator[tuple[int, int, Array]]:
    """The fields of `NewWaypoints` for each, from the place `start` on. A stop is one waypoint."""

    def look(index: int) -> tuple[Place, Array]:
        picture = images.thumbnail(without(mask, database.pixels(index)))
        return database.places(index, index + 1)[0], picture

    anchor: tuple[Place, Array] | None = None
    for place, picture in ordered_map(look, range(start, len(database)), cores()):
        if not (anchor and _stands(*anchor, place, picture)):
            anchor = place, picture
            position = np.array(place.pose[:3] if place.pose else [np.nan] * 3)
            yield place.id, place.recording, position


def _stands(first: Place, first_picture: Array, place: Place, picture: Array) -> bool:
    if first.recording != place.recording or first_picture @ picture < STANDING_CORRELATION:
        return False
    if not (first.pose and place.pose):
        return True
    return Pose.of(first.pose).travel(Pose.of(place.pose)) < STANDING_METRES


def _compare(indexes: Sequence[Index], first_place: Array, start: int) -> Similarities:
    middle_place = middle_places(first_place)
    total, count = len(middle_place), len(middle_place) - start
    own, following = np.zeros(count), np.zeros(count)
    rivals, rival_z = np.full((count, MAX_REVISITS), NONE), np.zeros((count, MAX_REVISITS))
    for row in progress(range(count), "surveying", unit="place"):
        waypoint = start + row
        scores = [index.scores(index.vector(middle_place[waypoint])) for index in indexes]
        z = np.mean([robust_zscore(s.cpu().numpy()[middle_place]) for s in scores], axis=0)
        own[row], following[row] = z[waypoint], z[(waypoint + 1) % total]
        peak = waypoint
        for rank in range(MAX_REVISITS):
            z[max(peak - NEIGHBOURHOOD, 0) : peak + NEIGHBOURHOOD + 1] = 0
            peak = int(z.argmax())
            rivals[row, rank], rival_z[row, rank] = peak, z[peak]
    return Similarities(own, following, rivals, rival_z)


def _links(driven: Array, recording: Array, following: Array) -> tuple[Array, Array]:
    """`leads_on` and `continuity`. `driven` (N,) says if the robot went on to the next waypoint."""
    leads_on, continuity = driven.copy(), np.zeros(len(driven))
    for index in np.unique(recording):
        pairs = driven & (recording == index)
        if _is_in_order(following[pairs]):
            usual = max(np.quantile(following[pairs], USUAL_QUANTILE), MIN_USUAL_Z)
            continuity[pairs] = (following[pairs] / usual).clip(0, 1)
        else:
            leads_on[pairs] = False
    return leads_on, continuity


def _is_in_order(following: Array) -> bool:
    """Whether consecutive waypoints resemble each other more than any two do."""
    if len(following) < MIN_PAIRS_FOR_ORDER:
        return bool(len(following))
    # In no order, half are above the median. The margin is three standard errors of that share.
    margin = min(1.5 / np.sqrt(len(following)), 0.3)
    return bool(np.mean(following > 0) > 0.5 + margin)


def _spacing(position: Array, leads_on: Array) -> float:
    steps = np.linalg.norm(np.diff(position, axis=0), axis=1)[leads_on[:-1]]
    steps = steps[np.isfinite(steps)]
    return float(np.median(steps)) if len(steps) else np.nan


def _are_duplicates(similarities: Similarities) -> Array:
    return np.asarray(similarities.rival_z > DUPLICATE_SHARE * similarities.own[:, None])


def _in_sequence(similarities: Similarities) -> Array:
    """Which rivals are similar enough, and move along with the route as a second pass does."""
    neighbours = np.minimum(similarities.following, np.roll(similarities.following, 1))
    min_z = np.maximum(REVISIT_SHARE * neighbours, MIN_REVISIT_Z)
    rivals = np.where(similarities.rival_z > min_z[:, None], similarities.rivals, NONE)
    votes = np.zeros(rivals.shape)
    for step in (*range(-RUN, 0), *range(1, RUN + 1)):
        theirs = np.roll(rivals, -step, axis=0)[:, None]  # of the waypoint `step` further on
        pace = (theirs - rivals[..., None]) / step
        votes += ((theirs != NONE) & (pace >= MIN_PACE) & (pace <= MAX_PACE)).any(axis=2)
    return np.asarray((rivals != NONE) & (votes >= RUN))


def _contradicted_by_poses(new: NewWaypoints, rivals: Array, spacing: float) -> Array:
    """Within one recording, poses tell a revisit from a look-alike. Old `rivals` are negative."""
    rows = rivals.clip(0)
    same_recording = (rivals >= 0) & (new.recording[rows] == new.recording[:, None])
    distance = np.linalg.norm(new.position[rows] - new.position[:, None], axis=2)
    return np.asarray(same_recording & (distance > NEIGHBOURHOOD * spacing))
