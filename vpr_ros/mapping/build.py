"""Build, extend and update maps. Until the last step of each, readers see the old map."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.common.progress import progress
from vpr_ros.mapping import checkpoint
from vpr_ros.mapping.importing import import_source
from vpr_ros.mapping.indexer import Indexer
from vpr_ros.mapping.recording import create_map, require_free
from vpr_ros.maps import arrays, locks, mask
from vpr_ros.maps.database import FILE, Database
from vpr_ros.maps.manifest import read_manifest
from vpr_ros.maps.map import Map
from vpr_ros.maps.writing import opened_for_writing
from vpr_ros.settings import Compute, Sections
from vpr_ros.sources.frames import Source
from vpr_ros.techniques import registry

log = logging.getLogger(__name__)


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
        indexer = Indexer(recipe, compute or Compute())
        database = create_map(folder, recipe)
        import_source(database, source, indexer.workers)
        with locks.indexing(folder):
            indexer.fit_all(database)
        if replacing:
            _replace(out, folder)
        else:
            folder.rename(out)
        arrays.sync(out.parent)
    return Map(out)


def extend_map(
    path: str | Path,
    source: Source | None = None,
    sections: Sections | None = None,
    compute: Compute | None = None,
) -> Map:
    """Add `source`, if there is one, and describe the places that have no descriptors yet."""
    with _indexing(path, sections, compute) as (database, indexer):
        if source:
            import_source(database, source, indexer.workers)
        indexer.add_new_places(database)
    return Map(path)


def extend_map_by_new(
    path: str | Path,
    source: Source,
    sections: Sections | None = None,
    compute: Compute | None = None,
) -> Map:
    """Add those stretches of `source` that the map does not recognise, each as a recording."""
    from vpr_ros.mapping.loops.finder import LoopFinder
    from vpr_ros.mapping.loops.stretches import NewStretches

    if source.origin.fault:
        raise VprError(f"{source.name}: {source.origin.fault}")
    map = Map(path)
    if map.pending:  # as after a kill. They must not be added again
        map = extend_map(path, None, sections, compute)
    each = (compute or Compute()).side_by_side()
    finder = LoopFinder(map, recipe=sections, compute=each, with_poses=False)
    stretches = NewStretches(finder, source.name)
    is_known = [bool(loop) for loop in progress(finder.run(source), "localising", source.count)]
    finder.growth.end_drive()
    counts = sum(is_known), len(is_known), len(stretches)
    log.warning("the map knows %d of %d frames; %d places are new", *counts)
    if len(stretches):
        with _indexing(path, sections, compute) as (database, indexer):
            stretches.store(database)
            indexer.add_new_places(database)
    return Map(path)


def update_map(
    path: str | Path, sections: Sections | None = None, compute: Compute | None = None
) -> Map:
    """Fit the techniques again, and describe every place."""
    with _indexing(path, sections, compute) as (database, indexer):
        indexer.fit_all(database)
    return Map(path)


def mask_map(
    path: str | Path,
    masked: Array | None,
    sections: Sections | None = None,
    compute: Compute | None = None,
) -> Map:
    """Leave out the pixels `masked` (H, W) from now on, or with None those that the map learns."""
    with _indexing(path, sections, compute) as (database, indexer):
        mask.give(database, masked)
        indexer.fit_all(database)
    return Map(path)


@contextmanager
def _indexing(
    path: str | Path, sections: Sections | None, compute: Compute | None
) -> Iterator[tuple[Database, Indexer]]:
    """`sections` override the settings that the map has for its techniques."""
    folder = Path(path).expanduser()
    with opened_for_writing(folder) as database, locks.indexing(folder):
        stored = database.get("recipe")
        if manifest := read_manifest(database):  # an earlier update may have changed the settings
            stored = {name: built["settings"] for name, built in manifest["techniques"].items()}
        recipe = {
            name: registry.without_code(settings) | (sections or {}).get(name, {})
            for name, settings in stored.items()
        }
        yield database, Indexer(recipe, compute or Compute())


@contextmanager
def _staging(out: Path) -> Iterator[Path]:
    """The folder to build in. Descriptors that an interrupted build has saved stay there."""
    (outer := out.with_name(f".{out.name}.partial")).mkdir(parents=True, exist_ok=True)
    with locks.writing(outer):
        try:
            (folder := outer / "map").mkdir(exist_ok=True)
            for left in {*folder.iterdir()} - {folder / locks.BUILDING}:
                remove = shutil.rmtree if left.is_dir() else os.remove
                remove(left)
            yield folder
        finally:
            if (folder / locks.BUILDING / checkpoint.FILE).exists():
                log.warning("the same command carries on from here; else delete %s", outer)
            else:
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
