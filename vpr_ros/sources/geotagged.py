"""The two layouts in which geotagged benchmarks are passed around."""

import csv
import math
import re
from dataclasses import replace
from pathlib import Path

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose
from vpr_ros.sources.folder import read_folder
from vpr_ros.sources.frames import Frame

# @east@north@zone@letter@latitude@longitude@panorama@tile@heading@...
GEOTAG = re.compile(r"@(-?[\d.]+)@(-?[\d.]+)@(?:(?:[^@]*@){6}(-?[\d.]+)@)?")


def with_geotags(frames: list[Frame]) -> list[Frame]:
    tags = [GEOTAG.match(frame.name) for frame in frames]
    return [
        replace(frame, pose=_pose(frame.name, *tag.groups("0"))) if tag else frame
        for frame, tag in zip(frames, tags, strict=True)
    ]


def is_msls(folder: Path) -> bool:
    return (folder / "postprocessed.csv").is_file()


def read_msls(folder: Path) -> list[Frame]:
    """The `database` or `query` of one city, without its panoramas."""
    files = {Path(frame.name).stem: frame for frame in read_folder(folder / "images")}
    try:
        raw = {row["key"]: row for row in _rows(folder / "raw.csv")}
        frames = [
            replace(files[key], pose=_pose(key, row["easting"], row["northing"], raw[key]["ca"]))
            for row in _rows(folder / "postprocessed.csv")
            if raw[key := row["key"]]["pano"].lower() != "true"
        ]
    except KeyError as error:
        raise VprError(f"{folder} is not laid out as MSLS: {error} is missing") from None
    if not frames:
        raise VprError(f"{folder} lists no images")
    return frames


def _rows(file: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(file.read_text("utf-8-sig", "replace").splitlines(), restval=""))


def _pose(name: str, east: str, north: str, compass: str) -> Pose:
    try:
        return Pose.planar(float(east), float(north), math.radians(90 - float(compass)))
    except ValueError as error:
        raise VprError(f"{name} has a bad geotag: {error}") from None
