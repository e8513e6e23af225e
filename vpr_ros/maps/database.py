"""The map's source of truth: recordings, cameras, places, edges, and the current revision."""

import json
import math
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.camera import Camera
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import is_odometry_frame
from vpr_ros.common.gps import Fix
from vpr_ros.maps.schema import DRIVEN, FORMAT, LOOP

FILE = "map.db"
# While a source is read into the map, this key of `meta` holds its first place. Until the key is
# deleted, the places from there on do not count.
UNFINISHED = "unfinished"
ORIGIN = "origin"  # the key of `meta` for the fix at which the frame ENU has its origin
LOCK_TIMEOUT = 30  # seconds that a reader waits for a writer's commit, as on a slow SD card
REMOVED_SHAPE = (16, 16)  # of the black picture that a removed place has


@dataclass(frozen=True)
class Place:
    id: int
    recording: int
    name: str
    stamp: int | None
    pose: list[float] | None  # x, y, z, qx, qy, qz, qw
    fix: Fix | None
    label: str
    frame_id: str
    camera: int = field(compare=False)  # a row of `cameras`; 0 in format 1, which has none
    removed: bool  # then it has no name, stamp, pose, fix or label
    rig: int  # the first of the recordings that were made at once, by several cameras or one

    def shares_frame_with(self, other: "Place") -> bool:
        """Whether the two poses can be compared."""
        if is_odometry_frame(self.frame_id):
            return self.rig == other.rig
        return self.frame_id == other.frame_id


class Label(NamedTuple):
    place: int
    text: str
    radius: float  # in metres


class RecordingSummary(NamedTuple):
    id: int
    name: str
    frame_id: str
    places: int
    poses: int
    labels: int


class Database:
    def __init__(
        self, folder: Path, writable: bool = False, statements: Sequence[str] = ()
    ) -> None:
        """`statements` create a new database. To write to a map, use `opened_for_writing`."""
        self.folder, self.lock = folder, threading.Lock()  # decoding threads share the connection
        if not statements and not (folder / FILE).is_file():
            raise VprError(f"no map at {folder}; make one with `vpr map build`")
        with self._faults():
            uri = f"{(folder / FILE).resolve().as_uri()}?mode={'rwc' if statements else 'rw'}"
            self.connection = sqlite3.connect(
                uri, uri=True, check_same_thread=False, timeout=LOCK_TIMEOUT
            )
            self.connection.execute(f"PRAGMA query_only = {not writable}")
        if statements:
            with self.transaction():
                for statement in statements:
                    self.execute(statement)
        if self.format < 1:
            raise self.damaged(f"{FILE} holds no map")
        if self.format > FORMAT:
            raise VprError(f"the map {folder} has the newer format {self.format}; upgrade vpr_ros")

    @property
    def format(self) -> int:
        return int(self.execute("PRAGMA user_version")[0][0])

    def execute(self, statement: str, *values: object) -> list[Any]:
        with self.lock, self._faults():
            return self.connection.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._faults(), self.connection:
            self.execute("BEGIN IMMEDIATE")  # sqlite3 begins none by itself for changes of tables
            yield

    def get(self, key: str) -> Any:
        for value, crc in self.execute("SELECT value, crc FROM meta WHERE key = ?", key):
            if zlib.crc32(value.encode()) != crc:
                raise self.damaged(f"its {key} was edited")
            return json.loads(value)
        return None

    def put(self, key: str, value: object) -> None:
        text = json.dumps(value)
        self.execute("REPLACE INTO meta VALUES (?, ?, ?)", key, text, zlib.crc32(text.encode()))

    def delete(self, key: str) -> None:
        self.execute("DELETE FROM meta WHERE key = ?", key)

    def __len__(self) -> int:
        """The number of places, with or without descriptors."""
        count, last = self.execute("SELECT count(*), coalesce(max(id), -1) FROM places")[0]
        if count != last + 1:
            raise self.damaged("places were deleted")
        unfinished = self.get(UNFINISHED)
        return int(count if unfinished is None else unfinished)

    def places(self, start: int, stop: int) -> list[Place]:
        newer = "0, 0, NULL" if self.format == 1 else "camera, removed, rig"
        rows = self.execute(
            f"SELECT p.id, recording, p.name, stamp, pose, fix, label, frame_id, {newer} "
            "FROM places p JOIN recordings r ON r.id = recording "
            "WHERE p.id >= ? AND p.id < ? ORDER BY p.id",
            start,
            stop,
        )
        try:
            return [_place(*row) for row in rows]
        except (ValueError, TypeError):
            raise self.damaged("a pose was edited") from None

    def place(self, index: int) -> Place:
        return self.places(index, index + 1)[0]

    def kept_places(self, among: range | None = None) -> list[int]:
        """Those that were not removed, recording by recording."""
        among = range(len(self)) if among is None else among
        rows = self.execute(
            f"SELECT id FROM places WHERE id >= ? AND id < ? AND {self._is_kept} "
            "ORDER BY recording, id",
            among.start,
            among.stop,
        )
        return [place for (place,) in rows]

    def first_kept_place(self) -> int:
        return int(self.execute(f"SELECT min(id) FROM places WHERE {self._is_kept}")[0][0])

    def labels(self) -> list[Label]:
        radius = "0" if self.format == 1 else "coalesce(radius, 0)"
        rows = self.execute(f"SELECT id, label, {radius} FROM places WHERE label != ''")
        return [Label(*row) for row in rows]

    def label_of(self, place: Place) -> str:
        """Its own, or else that of the nearest place whose label covers it."""
        if place.label or not place.pose or self.format == 1:
            return place.label
        covering = []
        query = "SELECT id, pose, radius FROM places WHERE radius IS NOT NULL AND pose IS NOT NULL"
        for index, pose, radius in self.execute(query):
            distance = math.dist(json.loads(pose)[:3], place.pose[:3])
            if distance <= radius and (centre := self.place(index)).shares_frame_with(place):
                covering.append((distance, centre.label))
        return min(covering, default=(0, ""))[1]

    def recordings(self) -> list[RecordingSummary]:
        rows = self.execute(
            "SELECT r.id, r.name, frame_id, count(*), count(pose), sum(label != '') "
            "FROM recordings r JOIN places p ON r.id = recording "
            f"WHERE p.id < ? AND {self._is_kept} GROUP BY r.id",
            len(self),
        )
        return [RecordingSummary(*row) for row in rows]

    def camera_sizes(self, recording: int) -> list[images.Size]:
        """Of the images that each camera of a recording has stored. Format 1 has no cameras."""
        if self.format == 1:
            return []
        return self.execute(
            "SELECT DISTINCT width, height FROM cameras WHERE recording = ?", recording
        )

    def camera(self, row: int) -> Camera:
        return self._cameras("id = ?", row).get(row, Camera())

    def last_camera(self, recording: int) -> int:
        """The row of the camera of the recording's last place."""
        query = f"SELECT max(id) FROM places WHERE recording = ? AND {self._is_kept}"
        ((last,),) = self.execute(query, recording)
        return self.place(last).camera

    def known_cameras(self) -> dict[int, Camera]:
        """By their rows, all that have or had a calibration or a mounting."""
        return self._cameras("calibration != 'null' OR mounting != 'null'")

    def driven_from(self, start: int) -> list[int]:
        """The places, from `start` on, from which the robot drove to the next of a recording."""
        rows = self.execute(
            "SELECT source FROM edges WHERE source >= ? AND kind = ?", start, DRIVEN
        )
        return [source for (source,) in rows]

    def loops(self, among: range) -> list[tuple[int, int]]:
        """Each place that has closed a loop, and the earlier one."""
        query = "SELECT source, target FROM edges WHERE source >= ? AND source < ? AND kind = ?"
        return self.execute(query, among.start, among.stop, LOOP)

    def image(self, place: int) -> bytes:
        for (data,) in self.execute("SELECT data FROM images WHERE place = ?", place):
            return bytes(data)
        if self.place(place).removed:  # a reader of an earlier revision may still ask for it
            return images.encode_png(np.zeros(REMOVED_SHAPE, np.uint8))
        raise self.damaged(f"place {place} has no image")

    def checksum_of_images(self) -> int:
        crc = 0
        for place in range(len(self)):
            crc = zlib.crc32(self.image(place), crc)
        return crc

    def pixels(self, place: int) -> Array:
        return images.decode(self.image(place))

    def damaged(self, cause: object) -> VprError:
        return VprError(f"the map {self.folder} is damaged: {cause}")

    @property
    def _is_kept(self) -> str:
        """As a condition on `places`."""
        return "true" if self.format == 1 else "NOT removed"

    def _cameras(self, condition: str, *values: object) -> dict[int, Camera]:
        if self.format == 1:
            return {}
        query = f"SELECT id, calibration, mounting FROM cameras WHERE {condition}"
        try:
            return {row: _camera(*texts) for row, *texts in self.execute(query, *values)}
        except (ValueError, TypeError, AttributeError):
            raise self.damaged("a camera was edited") from None

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # a full disk, a read-only folder
            raise VprError(f"cannot use the map {self.folder}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise self.damaged(error) from None


def _place(*row: Any) -> Place:
    id, recording, name, stamp, pose, fix, label, frame_id, camera, removed, rig = row
    pose, fix = pose and json.loads(pose), fix and Fix(*json.loads(fix))
    rig = recording if rig is None else rig
    return Place(id, recording, name, stamp, pose, fix, label, frame_id, camera, bool(removed), rig)


def _camera(calibration: str, mounting: str) -> Camera:
    fields, values = json.loads(calibration, object_hook=_with_tuples), json.loads(mounting)
    return Camera(fields and Calibration(**fields), values and tuple(values))


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
