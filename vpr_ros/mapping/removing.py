"""Erase places from a map: their pictures, their descriptors and their points."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vpr_ros.common.arrays import Array, gather
from vpr_ros.common.errors import VprError
from vpr_ros.mapping.editing import Edit, editing
from vpr_ros.mapping.recording import check_number
from vpr_ros.maps import points
from vpr_ros.maps.database import Database
from vpr_ros.maps.map import Map

BLOCK = 256  # places whose descriptors are copied at a time, so that memory stays flat


def removable(map: Map, places: Iterable[int]) -> list[int]:
    """Those of `places` that are still there. Raises if they cannot be removed."""
    wanted = set(places)
    for place in {min(wanted, default=0), max(wanted, default=0)}:
        check_number(map.database, place)
    if max(wanted, default=0) >= len(map):
        raise VprError(f"place {max(wanted)} has no descriptors yet; run `vpr map update` first")
    kept = set(map.database.kept_places(range(len(map))))
    if kept <= wanted:
        raise VprError(f"that would leave no place; to delete the whole map, delete {map.path}")
    return sorted(kept & wanted)


def remove_places(path: str | Path, places: Iterable[int]) -> Map:
    """The other places keep their numbers. Doing it again finishes what a kill has left."""
    places = removable(Map(path), places)  # a mistake must not migrate the map
    with editing(path) as edit:
        places = removable(edit.before, places)
        edit.database.execute("PRAGMA secure_delete = ON")
        _forget(edit.database, places)
        for technique in edit.before.techniques:
            _zero_descriptors(edit, technique, np.array(places))
        edit.start_anew(points.GROUP)
        for rows in edit.before.points.without(np.array(places)):
            edit.writer.append(points.GROUP, rows)
        edit.renew_route()
        # This comes last, as readers have to wait once many pages have changed.
        edit.database.execute(
            "DELETE FROM images WHERE place IN (SELECT id FROM places WHERE removed)"
        )
    # Pages that were freed earlier may hold copies, and the file should shrink.
    edit.database.execute("VACUUM")
    return Map(path)


def _forget(database: Database, places: list[int]) -> None:
    """All that the database knows of them, but for their images."""
    for place in places:
        database.execute(
            "UPDATE places SET removed = 1, name = '', label = '', "
            "stamp = NULL, pose = NULL, fix = NULL, radius = NULL WHERE id = ?",
            place,
        )
    removed = "(SELECT id FROM places WHERE removed)"
    database.execute(f"DELETE FROM edges WHERE source IN {removed} OR target IN {removed}")
    database.execute(
        "UPDATE recordings SET name = '' "
        "WHERE id NOT IN (SELECT recording FROM places WHERE NOT removed)"
    )


def _zero_descriptors(edit: Edit, technique: str, places: Array) -> None:
    """In a copy of each array, as the old revision is still being read."""
    edit.start_anew(technique)
    for key, array in edit.before.arrays(technique).items():
        has_row_for_each_place = len(array) == len(edit.before)
        for start in range(0, len(array), BLOCK):
            rows = np.arange(start, min(start + BLOCK, len(array)))
            block = gather(array, rows)
            block[np.isin(rows, places) & has_row_for_each_place] = 0
            edit.writer.append(technique, {key: block})
