"""The map's source of truth: recordings, their places, and which index is current."""

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vpr_ros import images
from vpr_ros.arrays import Array
from vpr_ros.errors import VprError

FILE = "map.db"
FORMAT = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE recordings (id INTEGER PRIMARY KEY, name TEXT NOT NULL, frame_id TEXT NOT NULL);
CREATE TABLE places (
    id INTEGER PRIMARY KEY, recording INTEGER NOT NULL REFERENCES recordings,
    name TEXT NOT NULL, stamp INTEGER, pose TEXT, fix TEXT, label TEXT NOT NULL DEFAULT ''
);
CREATE TABLE images (place INTEGER PRIMARY KEY REFERENCES places, data BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Place:
    id: int
    recording: int
    name: str
    stamp: int | None
    pose: list[float] | None  # x, y, z, qx, qy, qz, qw
    fix: list[float] | None
    label: str
    frame_id: str


class Database:
    def __init__(self, folder: Path, writable: bool = False, create: bool = False) -> None:
        self.folder, self.lock = folder, threading.Lock()  # decoding threads share the connection
        if not create and not (folder / FILE).is_file():
            raise VprError(f"no map at {folder}; make one with `vpr map build`")
        with self._faults():
            uri = f"{(folder / FILE).resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
            self.connection = sqlite3.connect(uri, uri=True, check_same_thread=False, timeout=30)
            self.connection.execute(f"PRAGMA query_only = {not writable}")
            if create:
                self.connection.executescript(SCHEMA)
        if (version := self.execute("PRAGMA user_version")[0][0]) != FORMAT:
            if version < FORMAT:
                raise self.damaged(f"{FILE} holds no map")
            raise VprError(f"the map {folder} has the newer format {version}; upgrade vpr_ros")

    def execute(self, statement: str, *values: object) -> list[Any]:
        with self.lock, self._faults():
            return self.connection.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._faults(), self.connection:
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

    def __len__(self) -> int:
        count, last = self.execute("SELECT count(*), coalesce(max(id), -1) FROM places")[0]
        if count != last + 1:
            raise self.damaged("places were deleted")
        return int(count)

    def places(self, start: int, stop: int) -> list[Place]:
        rows = self.execute(
            "SELECT p.id, recording, p.name, stamp, pose, fix, label, frame_id FROM places p "
            "JOIN recordings r ON r.id = recording WHERE p.id >= ? AND p.id < ? ORDER BY p.id",
            start,
            stop,
        )
        try:
            return [Place(*r[:4], *(v and json.loads(v) for v in r[4:6]), *r[6:]) for r in rows]
        except ValueError:
            raise self.damaged("a pose was edited") from None

    def recordings(self) -> list[tuple[int, str, str, int, int, int]]:
        """Id, name, frame, and how many places, poses and labels each has."""
        return self.execute(
            "SELECT r.id, r.name, frame_id, count(*), count(pose), sum(label != '') "
            "FROM recordings r JOIN places ON r.id = recording GROUP BY r.id"
        )

    def image(self, place: int) -> bytes:
        for (data,) in self.execute("SELECT data FROM images WHERE place = ?", place):
            return bytes(data)
        raise self.damaged(f"place {place} has no image")

    def pixels(self, place: int) -> Array:
        return images.decode(self.image(place))

    def damaged(self, cause: object) -> VprError:
        return VprError(f"the map {self.folder} is damaged: {cause}")

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # a full disk, a read-only folder
            raise VprError(f"cannot use the map {self.folder}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise self.damaged(error) from None
