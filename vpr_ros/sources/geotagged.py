"""The two layouts in which geotagged benchmarks are passed around."""

import csv
import math
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose
from vpr_ros.sources.folder import read_folder
from vpr_ros.sources.frames import Frame

# @east@north@zone@letter@latitude@longitude@panorama@tile@heading@...
GEOTAG = re.compile(r"@(-?[\d.]+)@(-?[\d.]+)@(?:(?:[^@]*@){6}(-?[\d.]+)@)?")
TRUE = ("true", "1")


def has_heading(name: str) -> bool:
    return bool((tag := GEOTAG.match(Path(name).name)) and tag[3])


def with_geotags(frames: list[Frame]) -> list[Frame]:
    tags = [GEOTAG.match(Path(frame.name).name) for frame in frames]
    return [
        replace(frame, pose=_pose(frame.name, *tag.groups("0"))) if tag else frame
        for frame, tag in zip(frames, tags, strict=True)
    ]


def is_msls(folder: Path) -> bool:
    return (folder / "postprocessed.csv").is_file()


def read_msls(folder: Path, subtask: str) -> list[Frame]:
    """The `database` or `query` of one city: the images of a subtask, without panoramas."""
    files = {Path(frame.name).stem: frame for frame in read_folder(folder / "images")}
    try:
        raw = {row["key"]: row for row in _rows(folder / "raw.csv")}
        chosen = _keys_of(subtask, folder / "subtask_index.csv", raw)
        frames = [
            replace(files[key], pose=_pose(key, row["easting"], row["northing"], raw[key]["ca"]))
            for row in _rows(folder / "postprocessed.csv")
            if raw[key := row["key"]]["pano"].lower() not in TRUE and key in chosen
        ]
    except KeyError as error:
        raise VprError(f"{folder} is not laid out as MSLS: {error} is missing") from None
    if not frames:
        raise VprError(f"{folder} lists no images for the subtask '{subtask}'")
    return frames


def _keys_of(subtask: str, index: Path, keys: Collection[str]) -> Collection[str]:
    if subtask == "none" or (subtask == "all" and not index.exists()):
        return keys
    return {row["key"] for row in _rows(index) if row[subtask].lower() in TRUE}


def _rows(file: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(file.read_text("utf-8-sig", "replace").splitlines(), restval=""))


def _pose(name: str, east: str, north: str, compass: str) -> Pose:
    try:
        return Pose.planar(float(east), float(north), math.radians(90 - float(compass)))
    except ValueError as error:
        raise VprError(f"{name} has a bad geotag: {error}") from None
