"""Make newly written arrays a map's next revision, in one commit."""

import secrets
import shutil
import uuid

from vpr_ros.common.images import Size
from vpr_ros.maps import arrays, locks
from vpr_ros.maps.database import Database
from vpr_ros.maps.manifest import Built, Fit, Manifest, read_manifest
from vpr_ros.maps.map import index_folder


def publish_appended(database: Database, writer: arrays.ArrayWriter, places: int) -> None:
    _commit(database, next_revision(database, writer, places))


def next_revision(database: Database, writer: arrays.ArrayWriter, places: int) -> Manifest:
    """`writer` has carried on from the arrays of the current revision, which now hold `places`."""
    manifest = read_manifest(database)
    assert manifest
    manifest["history"].append(_new_revision_id())
    manifest["places"], manifest["arrays"] = places, writer.seal()
    return manifest


def publish_fitted(
    database: Database, writer: arrays.ArrayWriter, size: Size, built: dict[str, Built]
) -> None:
    """`writer` has made all arrays anew, in the folder `locks.BUILDING`."""
    previous = read_manifest(database)
    history = [*(previous["history"] if previous else []), _new_revision_id()]
    manifest = Manifest(
        id=previous["id"] if previous else _new_id(),
        history=history,
        places=len(database),
        size=list(size),
        techniques=built,
        fit=Fit(revision=len(history), places=len(database)),
        index=_new_id(),
        arrays=writer.seal(),
    )
    # A reader waits for that folder's lock by name, so the folder stays until the commit.
    (folder := index_folder(database.folder, manifest)).mkdir()
    for file in list(writer.folder.glob("*.bin")):
        file.rename(folder / file.name)
    arrays.sync(folder)
    arrays.sync(database.folder)
    _commit(database, manifest)


def remove_leftovers(database: Database) -> None:
    """The arrays of earlier fits, and the folder of unfinished work."""
    manifest = read_manifest(database)
    assert manifest
    stale = {*database.folder.glob("index-*")} - {index_folder(database.folder, manifest)}
    for folder in (*stale, database.folder / locks.BUILDING):
        shutil.rmtree(folder)


def _commit(database: Database, manifest: Manifest) -> None:
    with database.transaction():
        database.put("manifest", manifest)
    remove_leftovers(database)


def _new_revision_id() -> int:
    """It fits a uint32, in which 0 stands for none."""
    return 1 + secrets.randbelow(2**32 - 1)


def _new_id() -> str:
    return uuid.uuid4().hex[:16]
