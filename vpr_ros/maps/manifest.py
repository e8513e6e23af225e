"""The manifest: which derived arrays make up a map's current revision. It lies in the database."""

import zlib
from typing import Any, TypedDict

from vpr_ros.maps.arrays import Records
from vpr_ros.maps.database import Database


class Built(TypedDict):
    """How one technique's descriptors were made."""

    settings: dict[str, Any]
    weights: str  # a fingerprint
    origin: str


class Fit(TypedDict):
    """When clusters and whitening were last fitted. Descriptors of different fits do not mix."""

    revision: int
    places: int


class Manifest(TypedDict):
    id: str  # for life
    # A random number for each change to the arrays, oldest first. Its length is the revision.
    # Copies of a map share its id, but once they are extended apart, their histories differ.
    history: list[int]
    places: int  # that have descriptors
    size: list[int]  # width and height, to which queries are shrunk first
    techniques: dict[str, Built]
    fit: Fit
    index: str  # the arrays lie in the folder index-<this>
    arrays: Records


FORMAT_1_NAMES = {
    "route/first": "route/first_row",
    "route/joined": "route/leads_on",
    "route/strength": "route/continuity",
    "route/twins": "route/revisits",
}
FORMAT_1_UNUSED = {"sketch", "sketch_scales"}  # their files go at the first write


def read_manifest(database: Database) -> Manifest | None:
    """In today's form, whatever the map's format. None until there are descriptors."""
    stored = database.get("manifest")
    manifest: Manifest | None = stored
    return _from_format_1(stored) if stored and "history" not in stored else manifest


def _from_format_1(stored: dict[str, Any]) -> Manifest:
    """Each of its files is an array of one segment."""
    records: Records = {
        FORMAT_1_NAMES.get(name, name): {
            "file": f"{name.replace('/', '.')}.bin",
            "dtype": record["dtype"],
            "shape": record["shape"],
            "segments": [{"rows": record["shape"][0], "crc": record["crc"]}],
        }
        for name, record in stored["arrays"].items()
        if name.rpartition("/")[2] not in FORMAT_1_UNUSED
    }
    return Manifest(
        id=stored["id"],
        history=[zlib.crc32(stored["id"].encode())],
        places=stored["places"],
        size=stored["size"],
        techniques=stored["techniques"],
        fit=Fit(revision=1, places=stored["places"]),
        index=stored["id"],
        arrays=records,
    )
