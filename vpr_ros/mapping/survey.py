"""Localise new places against their map, to learn the shape of the route and its revisits.

N is the number of new waypoints, which come after those that are known.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.masking import Mask
from vpr_ros.mapping import stored_similarities
from vpr_ros.mapping.junctions import junctions_of
from vpr_ros.mapping.revisits import revisits_of
from vpr_ros.mapping.similarities import Similarities, compare
from vpr_ros.mapping.waypoints import waypoints_of
from vpr_ros.maps.database import Database
from vpr_ros.matching.route import NONE, Route, stored_order
from vpr_ros.retrieval.index import Index

MIN_PAIRS_FOR_ORDER = 8  # with fewer, a recording is taken to be in order, as most are
USUAL_QUANTILE = 0.6  # of the z-scores between neighbours, from which their continuity is 1
MIN_USUAL_Z = 0.1  # among a few places, a neighbour may well score the median


def survey(
    database: Database,
    indexes: Sequence[Index],
    mask: Mask | None,
    known: Arrays,
    places: range,
    *,
    in_order: Collection[int] = (),
    before_edit: Arrays | None = None,
) -> Arrays:
    """For `places`, the rows to append to the `known` arrays of the route. See `Route.of`.

    An edit has no `known` arrays, and surveys all places. It gives the arrays that the route had
    `before_edit`, and the recordings that were `in_order` then.
    """
    new = waypoints_of(database, mask, places)
    old_order = stored_order(known) if known else np.zeros(0, int)
    old_leads_on = np.asarray(known.get("leads_on", np.zeros(0, bool)))
    start = len(old_leads_on)
    order = np.append(old_order, new.order)
    old_first_rows = known["first_row"][:-1] if known else np.zeros(0, int)
    first_row = np.concatenate([old_first_rows, len(old_order) + new.first_row, [len(order)]])

    unknown = np.zeros(0)  # neither continuity nor revisits are needed to find the revisits
    driven = np.append(old_leads_on, new.driven)
    as_driven = Route(places.stop, order, first_row, driven, unknown, unknown, np.nan)
    waypoints = np.arange(start, len(as_driven))
    similarities = _similarities(indexes, as_driven, waypoints, before_edit or {})
    leads_on, continuity = _links(new.driven, new.recording, similarities.following, in_order)
    spacing = _spacing(new.position, leads_on)
    route = replace(as_driven, leads_on=np.append(old_leads_on, leads_on), spacing=spacing)
    revisits = revisits_of(database, route, similarities)
    places_then = stored_similarities.places_then(before_edit or {}, route)
    places_then[:start] = places.start

    rows = {
        "order": order[len(known.get("order", ())) :],
        "first_row": first_row[len(known.get("first_row", ())) :],
        "leads_on": leads_on,
        "continuity": continuity.astype(np.float32),
        "revisits": revisits.astype(np.int32),
        "spacing": np.array([spacing]),
        **stored_similarities.as_arrays(similarities, route, waypoints, places_then[start:]),
    }
    # A waypoint's first survey did not know the places that came later, so their visits go into a
    # list. So do junctions, and the loops that were found while recording.
    came_later = route.middle_place[waypoints, None] >= places_then[revisits]
    visitors, columns = np.nonzero((revisits != NONE) & came_later)
    of_old = np.column_stack([revisits[visitors, columns], visitors + start])
    junctions = junctions_of(database, mask, route, similarities)
    loops = route.waypoint_of(np.array(database.loops(places), int).reshape(-1, 2))
    pairs = np.concatenate([junctions, of_old, loops])
    return rows | {"revisit_pairs": pairs} if len(pairs) else rows


def _similarities(
    indexes: Sequence[Index], route: Route, waypoints: Array, before_edit: Arrays
) -> Similarities:
    """For `waypoints`. Only those that were not compared `before_edit` are compared now."""
    reused, earlier = stored_similarities.still_holding(before_edit, route)
    others = np.setdiff1d(waypoints, reused)
    rows = np.argsort(np.append(reused, others))
    pairs = zip(earlier, compare(indexes, route, others), strict=True)
    return Similarities(*(np.concatenate(pair)[rows] for pair in pairs))


def _links(
    driven: Array, recording: Array, following: Array, in_order: Collection[int]
) -> tuple[Array, Array]:
    """`leads_on` and `continuity`. A recording whose images are in no order leads nowhere."""
    leads_on, continuity = driven.copy(), np.zeros(len(driven))
    for index in np.unique(recording[driven]):
        pairs = driven & (recording == index)
        leads_on[pairs] = index in in_order or _resemble_each_other(following[pairs])
        usual = max(np.quantile(following[pairs], USUAL_QUANTILE), MIN_USUAL_Z)
        continuity[pairs] = (following[pairs] / usual).clip(0, 1)
    return leads_on, continuity


def _resemble_each_other(following: Array) -> bool:
    """Whether consecutive waypoints do, more than any two."""
    if len(following) < MIN_PAIRS_FOR_ORDER:
        return True
    # In no order, half are above the median. The margin is three standard errors of that share.
    margin = min(1.5 / np.sqrt(len(following)), 0.3)
    return bool(np.mean(following > 0) > 0.5 + margin)


def _spacing(position: Array, leads_on: Array) -> float:
    steps = np.linalg.norm(np.diff(position, axis=0), axis=1)[leads_on[:-1]]
    steps = steps[np.isfinite(steps)]
    return float(np.median(steps)) if len(steps) else np.nan
