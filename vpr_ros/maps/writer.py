"""Add recordings, places and labels to a map. The caller holds `locks.writing`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from vpr_ros.errors import VprError
from vpr_ros.maps.database import FILE, Database
from vpr_ros.settings import Sections
from vpr_ros.techniques.registry import without_code

if TYPE_CHECKING:
    from vpr_ros.sources.frames import Frame

MAX_LABEL = 1000


def create_database(folder: Path, recipe: Sections) -> Database:
    database = Database(folder, writable=True, create=True)
    with database.transaction():
        database.put("recipe", {name: without_code(values) for name, values in recipe.items()})
    return database


def require_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        is_map = (folder / FILE).exists()
        hint = "use `vpr map extend`, or --force to replace it" if is_map else "choose another name"
        raise VprError(f"{folder} exists already; {hint}")


class Recording:
    """One pass of the robot, with poses in one coordinate frame."""

    def __init__(self, database: Database, name: str, frame_id: str) -> None:
        self.database, self.next_place = database, len(database)
        self.id = database.execute("SELECT count(*) FROM recordings")[0][0]
        database.execute("INSERT INTO recordings VALUES (?, ?, ?)", self.id, _text(name), frame_id)

    def add(self, frame: "Frame", image: bytes) -> int:
        pose, fix = (
            frame.pose and json.dumps(frame.pose.values()),
            frame.fix and json.dumps(frame.fix),
        )
        row = (place := self.next_place), self.id, _text(frame.name), frame.stamp, pose, fix
        self.database.execute("INSERT INTO places VALUES (?, ?, ?, ?, ?, ?, '')", *row)
        self.database.execute("INSERT INTO images VALUES (?, ?)", place, image)
        self.next_place += 1
        return place


def check_label(label: str) -> None:
    if len(label) > MAX_LABEL:
        raise VprError(f"a label has at most {MAX_LABEL} characters")


def set_label(database: Database, place: int, label: str) -> None:
    if not 0 <= place < len(database):
        raise VprError(f"no place {place}: the map has {len(database)} places, counted from 0")
    check_label(label)
    with database.transaction():
        database.execute("UPDATE places SET label = ? WHERE id = ?", _text(label), place)


def _text(name: str) -> str:
    """File names need not be valid UTF-8."""
    return name.encode(errors="replace").decode()
