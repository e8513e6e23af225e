"""Matches as CSV."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from vpr_ros.common.files import atomically
from vpr_ros.common.geometry import deviations
from vpr_ros.common.spreadsheet import FIX, POSE, Cells, fix_cells, open_csv, pose_cells, write_rows
from vpr_ros.localizer.match import Match
from vpr_ros.localizer.positioning import Estimate
from vpr_ros.maps.map import Map
from vpr_ros.sources.frames import Frame

COLUMNS = (
    *("frame", "place", "technique", "score", "confidence", "accepted", "tracking", "speed"),
    *("stamp", "name", "place_name", "label", "frame_id", *POSE),
    *("metric", "sigma_m", "sigma_deg", *FIX, "camera"),
)


def write_csv(file: Path, map: Map, matches: Iterable[tuple[Frame, Match]]) -> tuple[int, int]:
    """Return how many frames there were, and how many were accepted."""
    accepted: list[bool] = []

    def rows() -> Iterator[Cells]:
        for number, (frame, match) in enumerate(matches):
            accepted.append(match.accepted)
            yield {"frame": number} | _row(map, frame, match)

    with atomically(file) as path, open_csv(path) as stream:
        write_rows(stream, COLUMNS, rows())
    return len(accepted), sum(accepted)


def estimate_cells(estimate: Estimate | None) -> Cells:
    if not estimate:
        return {}
    metres, radians = deviations(estimate.covariance)
    sigmas = {"sigma_m": round(metres, 6), "sigma_deg": round(math.degrees(radians), 6)}
    return pose_cells(estimate.pose.values()) | sigmas


def _row(map: Map, frame: Frame, match: Match) -> Cells:
    row: Cells = {"place": match.place, "technique": match.technique, "camera": match.camera}
    row |= {name: round(getattr(match, name), 5) for name in ("score", "confidence", "speed")}
    row |= {name: int(getattr(match, name)) for name in ("accepted", "tracking", "metric")}
    row |= {"stamp": frame.stamp, "name": frame.name}
    if match.place >= 0:
        row |= {"place_name": map.place(match.place).name, "label": map.label(match.place)}
    if match.estimate:
        row |= {"frame_id": match.estimate.frame_id}
    return row | estimate_cells(match.estimate) | fix_cells(match.fix)
