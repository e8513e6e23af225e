"""What `vpr map build` and `vpr map extend` say last, so that a misread input shows."""

from collections.abc import Iterator

import numpy as np

from vpr_ros.common.gps import ENU
from vpr_ros.maps.database import Place
from vpr_ros.maps.map import Map
from vpr_ros.sources.frames import Source


def summary(source: Source, map: Map, first_place: int = 0) -> Iterator[str]:
    """Of the places from `first_place` on, which came from the first camera of `source`."""
    added = map.places()[first_place:]
    places = [place for place in added if place.rig == place.recording]
    posed = [place for place in places if place.pose]
    if posed:
        origin = source.origin.text or ("GPS fixes" if posed[0].frame_id == ENU else "the source")
        yield f"poses: from {origin}, in the frame '{posed[0].frame_id}'"
        yield f"route: {_route(posed)}"
        if 2 * len(posed) < len(places):
            yield "warning: most places have no pose, as the poses have gaps or end early"
    else:
        yield "poses: none"
    yield (
        f"frames: {source.tally.frames} read, {len(places)} kept, "
        f"{source.tally.frames - len(places)} dropped, "
        f"{len(places) - len(posed)} kept without a pose"
    )


def _route(places: list[Place]) -> str:
    positions = np.array([place.pose[:3] for place in places if place.pose])
    is_driven = np.diff([place.recording for place in places]) == 0
    length = np.linalg.norm(np.diff(positions, axis=0), axis=1)[is_driven].sum()
    x, y, z = np.ptp(positions, axis=0)
    return f"{length:.1f} m long, with an extent of {x:.1f} x {y:.1f} x {z:.1f} m"
