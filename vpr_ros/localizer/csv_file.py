"""Matches as CSV."""

import csv
import math
from collections.abc import Iterable
from pathlib import Path

from vpr_ros.common.files import atomically
from vpr_ros.common.geometry import deviations
from vpr_ros.localizer.match import Match
from vpr_ros.maps.map import Map
from vpr_ros.sources.frames import Frame

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
COLUMNS = (
    *("frame", "place", "technique", "score", "confidence", "accepted", "tracking", "speed"),
    *("stamp", "name", "place_name", "label", "frame_id", *POSE),
    *("metric", "sigma_m", "sigma_deg"),
)


def write_csv(file: Path, map: Map, matches: Iterable[tuple[Frame, Match]]) -> tuple[int, int]:
    """Return how many frames there were, and how many were accepted."""
    frames = accepted = 0
    with (
        atomically(file) as path,
        path.open("w", newline="", encoding="utf-8", errors="replace") as stream,
    ):
        writer = csv.DictWriter(stream, COLUMNS)
        writer.writeheader()
        for frame, match in matches:
            writer.writerow({"frame": frames} | _row(map, frame, match))
            frames, accepted = frames + 1, accepted + match.accepted
    return frames, accepted


def _row(map: Map, frame: Frame, match: Match) -> dict[str, object]:
    row: dict[str, object] = {"place": match.place, "technique": match.technique}
    row |= {name: round(getattr(match, name), 5) for name in ("score", "confidence", "speed")}
    row |= {"accepted": int(match.accepted), "tracking": int(match.tracking)}
    row |= {"metric": int(match.metric)}
    row |= {"stamp": frame.stamp, "name": _text(frame.name)}
    if match.place >= 0:
        place = map.place(match.place)
        row |= {"place_name": _text(place.name), "label": _text(place.label)}
    if found := match.estimate:
        values = (round(value, 6) for value in found.pose.values())
        row |= {"frame_id": _text(found.frame_id), **dict(zip(POSE, values, strict=True))}
        metres, radians = deviations(found.covariance)
        row |= {"sigma_m": round(metres, 6), "sigma_deg": round(math.degrees(radians), 6)}
    return row


def _text(text: str) -> str:
    """A spreadsheet would take these for formulas."""
    return (
        f"'{text}"
        if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\r")
        else text
    )
