"""Name places. A label is in the database alone, so it needs no new revision."""

import math
from pathlib import Path

from vpr_ros.common.errors import VprError
from vpr_ros.mapping.recording import check_number, storable
from vpr_ros.maps.database import Database
from vpr_ros.maps.writing import opened_for_writing

MAX_LABEL = 1000  # characters; every match carries its place's label


def label_place(path: str | Path, place: int, label: str, radius: float = 0) -> None:
    """The label also covers the places within `radius` metres. An empty one takes it away."""
    folder = Path(path).expanduser()
    _check(Database(folder), place, label, radius)  # a mistake must not migrate the map
    with opened_for_writing(folder) as database:
        set_label(database, place, label, radius)


def set_label(database: Database, place: int, label: str, radius: float = 0) -> None:
    _check(database, place, label, radius)
    with database.transaction():
        values = storable(label), radius if label and radius else None, place
        database.execute("UPDATE places SET label = ?, radius = ? WHERE id = ?", *values)


def check_label(label: str, radius: float) -> None:
    if len(label) > MAX_LABEL:
        raise VprError(f"a label has at most {MAX_LABEL} characters")
    if not 0 <= radius < math.inf:
        raise VprError(f"the radius is {radius}; it must be 0 or more metres")


def _check(database: Database, place: int, label: str, radius: float) -> None:
    check_number(database, place)
    check_label(label, radius)
    if database.place(place).removed:
        raise VprError(f"place {place} was removed")
    if radius and not database.place(place).pose:
        raise VprError(f"place {place} has no pose, so its label can have no radius")
