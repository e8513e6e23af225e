"""Create a map's database, or open one for writing."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from vpr_ros.common.camera import Camera
from vpr_ros.common.geometry import Pose
from vpr_ros.common.gps import Fix
from vpr_ros.common.images import Size, size_of
from vpr_ros.maps import locks, schema
from vpr_ros.maps.database import UNFINISHED, Database
from vpr_ros.maps.manifest import read_manifest


def create_database(folder: Path) -> Database:
    """The caller holds `locks.writing`."""
    return Database(folder, writable=True, statements=schema.FORMAT_1 + schema.ADDED_IN_FORMAT_2)


@contextmanager
def opened_for_writing(folder: Path) -> Iterator[Database]:
    """Locked, in today's format, and without what a killed writer has left."""
    database = Database(folder, writable=True)
    with locks.writing(folder):
        if database.format == 1:
            _migrate_from_format_1(database)
            logging.getLogger(__name__).warning("%s now has format %d", folder, schema.FORMAT)
        discard_unfinished(database)
        yield database


def discard_unfinished(database: Database) -> None:
    """Delete the recording that is being read, if there is one. No reader has seen its places."""
    first = database.get(UNFINISHED)
    if first is None:
        return
    with database.transaction():
        database.execute("DELETE FROM edges WHERE max(source, target) >= ?", first)
        database.execute("DELETE FROM images WHERE place >= ?", first)
        database.execute("DELETE FROM places WHERE id >= ?", first)
        database.execute(
            "DELETE FROM cameras WHERE recording NOT IN (SELECT recording FROM places)"
        )
        database.execute("DELETE FROM recordings WHERE id NOT IN (SELECT recording FROM places)")
        database.delete(UNFINISHED)


def set_pose(database: Database, place: int, pose: Pose | None) -> None:
    text = pose and json.dumps(pose.values())
    database.execute("UPDATE places SET pose = ? WHERE id = ?", text, place)


def set_fix(database: Database, place: int, fix: Fix) -> None:
    database.execute("UPDATE places SET fix = ? WHERE id = ?", json.dumps(fix), place)


def set_frame(database: Database, recording: int, frame_id: str) -> None:
    database.execute("UPDATE recordings SET frame_id = ? WHERE id = ?", frame_id, recording)


def set_camera(database: Database, place: int, recording: int, size: Size, camera: Camera) -> None:
    """`size` is that of the place's stored image."""
    calibration = camera.for_image(size).calibration
    known = calibration and asdict(calibration), camera.mounting
    row = recording, *size, *map(json.dumps, known)
    database.execute("INSERT OR IGNORE INTO cameras VALUES (NULL, ?, ?, ?, ?, ?)", *row)
    database.execute(
        "UPDATE places SET camera = (SELECT id FROM cameras WHERE "
        "(recording, width, height, calibration, mounting) = (?, ?, ?, ?, ?)) WHERE id = ?",
        *row,
        place,
    )


def link_place(
    database: Database, place: int, before: int | None, image: bytes, camera: Camera
) -> None:
    """Give a stored place its camera, and the edge from the place `before` it in its recording."""
    set_camera(database, place, database.place(place).recording, size_of(image), camera)
    if before is not None:
        add_edge(database, before, place, schema.DRIVEN)


def add_edge(database: Database, source: int, target: int, kind: str) -> None:
    database.execute("INSERT OR IGNORE INTO edges VALUES (?, ?, ?)", source, target, kind)


def _migrate_from_format_1(database: Database) -> None:
    """In one transaction. The arrays stay as they are, and become the first segments."""
    manifest = read_manifest(database)
    with database.transaction():
        for statement in schema.ADDED_IN_FORMAT_2:
            database.execute(statement)
        last: dict[int, int] = {}  # the place of each recording
        for place, recording in database.execute("SELECT id, recording FROM places ORDER BY id"):
            link_place(database, place, last.get(recording), database.image(place), Camera())
            last[recording] = place
        if manifest:
            database.put("manifest", manifest)
