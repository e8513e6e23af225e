"""A map's places as a table, and as folders of images with their poses."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import TextIO

from vpr_ros.common import images
from vpr_ros.common.errors import VprError
from vpr_ros.common.files import atomically
from vpr_ros.common.progress import progress
from vpr_ros.common.spreadsheet import FIX, POSE, fix_cells, open_csv, pose_cells, write_rows
from vpr_ros.maps.database import Place
from vpr_ros.maps.map import Map

COLUMNS = ("place", "recording", "name", "stamp", "label", "frame_id", *POSE, *FIX)


def list_places(map: Map, places: Iterable[Place], stream: TextIO) -> None:
    """As CSV."""
    rows = (
        {"place": place.id, "recording": place.recording, "name": place.name, "stamp": place.stamp}
        | {"label": map.database.label_of(place), "frame_id": place.pose and place.frame_id}
        | pose_cells(place.pose)
        | fix_cells(place.fix)
        for place in places
    )
    write_rows(stream, COLUMNS, rows)


def export_places(map: Map, places: list[Place], out: Path) -> None:
    """A folder for each recording, from which `vpr map build` can make a map again."""
    if out.exists():
        raise VprError(f"{out} exists already; choose another name")
    if not places:
        raise VprError("those places were removed, so there is nothing to export")
    with atomically(out) as folder:
        folder.mkdir()
        with open_csv(folder / "places.csv") as stream:
            list_places(map, places, stream)
        in_order = progress(sorted(places, key=lambda p: p.recording), "exporting", unit="place")
        for recording, members in groupby(in_order, lambda place: place.recording):
            _export_recording(map, members, folder / f"recording-{recording}")


def _export_recording(map: Map, places: Iterable[Place], folder: Path) -> None:
    folder.mkdir()
    rows = []
    for place in places:
        data = map.database.image(place.id)
        name = f"{place.id:07d}{images.suffix_of(data)}"
        (folder / name).write_bytes(data)
        rows.append({"file": name, "place": place.id} | pose_cells(place.pose))
    if any("x" in row for row in rows):
        with open_csv(folder / "poses.csv") as stream:
            write_rows(stream, ("file", "place", *POSE), rows)
