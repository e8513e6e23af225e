"""Build, extend and update maps. Until the last step of each, readers see the old map."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from vpr_ros.errors import VprError
from vpr_ros.images import encode_keyframe
from vpr_ros.maps import arrays, locks
from vpr_ros.maps.database import FILE, Database
from vpr_ros.maps.map import Map
from vpr_ros.maps.writer import Recording, create_database, require_free
from vpr_ros.parallel import ordered_map
from vpr_ros.progress import progress
from vpr_ros.settings import Compute, Sections
from vpr_ros.sources.frames import Source
from vpr_ros.techniques import registry

if TYPE_CHECKING:
    from vpr_ros.maps.indexer import Indexer


def build_map(
    source: Source,
    out: str | Path,
    recipe: Sections | None = None,
    compute: Compute | None = None,
    force: bool = False,
) -> Map:
    out, recipe = Path(out).expanduser().resolve(), recipe or registry.recipe()
    if not (replacing := force and (out / FILE).is_file()):
        require_free(out)
    with _staging(out) as folder:
        indexer = _indexer(recipe, compute)
        database = create_database(folder, recipe)
        _record(database, source, indexer.each.workers)
        with locks.indexing(folder):
            indexer.run(database)
        if replacing:
            _replace(out, folder)
        else:
            folder.rename(out)
        arrays.sync(out.parent)
    return Map(out)


def update_map(
    path: str | Path,
    source: Source | None = None,
    sections: Sections | None = None,
    compute: Compute | None = None,
) -> Map:
    """Add a recording, if there is one, and compute the descriptors of the whole map."""
    database = Database(folder := Path(path).expanduser(), writable=True)
    with locks.writing(folder), locks.indexing(folder):
        stored, sections = database.get("recipe"), sections or {}
        if manifest := database.get("manifest"):  # an earlier update may have changed the settings
            stored = {name: built["settings"] for name, built in manifest["techniques"].items()}
        recipe = {
            name: registry.without_code(settings) | sections.get(name, {})
            for name, settings in stored.items()
        }
        indexer = _indexer(recipe, compute)
        if source:
            _record(database, source, indexer.each.workers)
        indexer.run(database)
    return Map(folder)


def _indexer(recipe: Sections, compute: Compute | None) -> "Indexer":
    from vpr_ros.maps.indexer import Indexer  # torch takes seconds, so the locks come first

    return Indexer(recipe, compute or Compute())


def _record(database: Database, source: Source, workers: int) -> None:
    if source.pose_warning:
        logging.getLogger(__name__).warning("warning: %s: %s", source.name, source.pose_warning)
    encoded = ordered_map(lambda f: (f, encode_keyframe(f.load())), source.frames, workers)
    with database.transaction():
        recording = Recording(database, source.name, source.frame_id)
        places = [recording.add(*item) for item in progress(encoded, "reading", source.count)]
        if not places:
            raise VprError(f"{source.name} has no frame with anything in it")


@contextmanager
def _staging(out: Path) -> Iterator[Path]:
    (outer := out.with_name(f".{out.name}.partial")).mkdir(parents=True, exist_ok=True)
    with locks.writing(outer):
        try:
            shutil.rmtree(folder := outer / "map", ignore_errors=True)  # what a kill left
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(outer)


def _replace(old: Path, new: Path) -> None:
    with locks.writing(old):
        stale, (index,) = [*old.glob("index-*"), old / locks.BUILDING], new.glob("index-*")
        index.rename(old / index.name)
        (old / f"{FILE}-journal").unlink(missing_ok=True)
        (new / FILE).replace(old / FILE)
        arrays.sync(old)
        for folder in stale:
            shutil.rmtree(folder, ignore_errors=True)
