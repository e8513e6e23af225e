"""Add recordings, places and labels to a map that is open for writing."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from vpr_ros.common.errors import VprError
from vpr_ros.maps.database import FILE, Database
from vpr_ros.maps.writing import create_database, link_place
from vpr_ros.settings import Sections
from vpr_ros.techniques.registry import without_code

if TYPE_CHECKING:
    from vpr_ros.sources.frames import Frame

MAX_LABEL = 1000  # characters; every match carries its place's label


def create_map(folder: Path, recipe: Sections) -> Database:
    database = create_database(folder)
    with database.transaction():
        database.put("recipe", {name: without_code(values) for name, values in recipe.items()})
    return database


def require_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        is_map = (folder / FILE).exists()
        hint = "use `vpr map extend`, or --force to replace it" if is_map else "choose another name"
        raise VprError(f"{folder} exists already; {hint}")


class Recording:
    """One pass of the robot, with poses in one coordinate frame. Call it within a transaction."""

    def __init__(self, database: Database, name: str, frame_id: str) -> None:
        self.database = database
        self.first_place = self.next_place = len(database)
        self.id = database.execute("SELECT count(*) FROM recordings")[0][0]
        database.execute("INSERT INTO recordings VALUES (?, ?, ?)", self.id, _text(name), frame_id)

    def __len__(self) -> int:
        return self.next_place - self.first_place

    def add(self, frame: "Frame", image: bytes) -> None:
        place = self.next_place
        pose = frame.pose and json.dumps(frame.pose.values())
        fix = frame.fix and json.dumps(frame.fix)
        self.database.execute(
            "INSERT INTO places (id, recording, name, stamp, pose, fix) VALUES (?, ?, ?, ?, ?, ?)",
            *(place, self.id, _text(frame.name), frame.stamp, pose, fix),
        )
        self.database.execute("INSERT INTO images VALUES (?, ?)", place, image)
        link_place(self.database, place, self.id, image, frame.camera)
        self.next_place += 1

    def earlier_copy(self) -> int | None:
        """An earlier extension of the map with the very same images, stamps and poses.

        Recording 0 is left out: it comes from `build`, so it is no sign of a repeated command.
        """
        others = self.database.execute(
            "SELECT recording, min(id) FROM places WHERE recording BETWEEN 1 AND ? "
            "GROUP BY recording HAVING count(*) = ?",
            self.id - 1,
            len(self),
        )
        for recording, first_place in others:
            pairs = ((self.first_place + i, first_place + i) for i in range(len(self)))
            if all(self._content(ours) == self._content(theirs) for ours, theirs in pairs):
                return int(recording)
        return None

    def _content(self, index: int) -> tuple[object, ...]:
        (place,) = self.database.places(index, index + 1)
        return place.stamp, place.pose, place.frame_id, self.database.image(index)


def check_label(label: str) -> None:
    if len(label) > MAX_LABEL:
        raise VprError(f"a label has at most {MAX_LABEL} characters")


def check_place(database: Database, place: int) -> None:
    if not 0 <= place < len(database):
        raise VprError(f"no place {place}: the map has {len(database)} places, counted from 0")


def set_label(database: Database, place: int, label: str) -> None:
    check_place(database, place)
    check_label(label)
    with database.transaction():
        database.execute("UPDATE places SET label = ? WHERE id = ?", _text(label), place)


def _text(name: str) -> str:
    """File names need not be valid UTF-8."""
    return name.encode(errors="replace").decode()
