"""The places of a map as examples: its aligned passes, or else one pass with augmentation."""

import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.common.masking import without
from vpr_ros.mapping.importing import import_source
from vpr_ros.mapping.indexer import Indexer
from vpr_ros.mapping.recording import create_map
from vpr_ros.maps import locks
from vpr_ros.maps.database import FILE, Database
from vpr_ros.maps.manifest import read_manifest
from vpr_ros.maps.map import Map
from vpr_ros.maps.writing import opened_for_writing
from vpr_ros.matching.route import Route
from vpr_ros.settings import Compute
from vpr_ros.sources.frames import Source
from vpr_ros.techniques import registry
from vpr_ros.training.alignment.passes import Alignment, align
from vpr_ros.training.examples import Example, Group

# The length of a step between waypoints. With it, the nearest waypoint of another pass is the
# same place, and one that is two steps away is another.
STEP = 1.5
MIN_REPEATS = 15  # waypoints. Fewer are rather a junction


def route_examples(
    path: Path | None,
    sources: Sequence[Source],
    scratch: Path,
    compute: Compute,
    report: Callable[[str], None],
) -> Group:
    """Of the map at `path` with `sources` added. That map itself is never changed."""
    stored = Map(path) if path and not sources and has_sce(path) else None
    map = (
        stored if stored and not stored.pending else _temporary_map(path, sources, scratch, compute)
    )
    route = Route.of(map)
    alignment = align(map, route, compute, report)

    def load(waypoint: int) -> Array:
        return without(map.mask, map.image(int(route.middle_place[waypoint])))

    repeats = int(alignment.is_repeat.sum())
    if is_augmented := repeats < MIN_REPEATS:
        report(
            f"a second pass takes {MIN_REPEATS} aligned places, and there are {repeats}. "
            "Augmented pictures stand in for it, and teach less"
        )
    is_used = np.isfinite(alignment.position) if is_augmented else _in_shared_passes(alignment)
    return [
        Example(
            partial(load, waypoint),
            (STEP * alignment.position[waypoint], 0),
            pass_number=alignment.pass_number[waypoint],
            augmented=is_augmented,
        )
        for waypoint in np.flatnonzero(is_used).tolist()
    ]


def _in_shared_passes(alignment: Alignment) -> Array:
    """(W,) The first pass, and of the others what another one has passed too.

    The rest may be repeats that were not recognised. They must not count as other places.
    """
    position, pass_number, is_repeat = alignment
    is_matched = np.isin(position, position[is_repeat].round())
    return np.asarray((pass_number == 0) | is_repeat | is_matched)


def has_sce(path: Path) -> bool:
    """Whether it is a map with the descriptors that aligning takes."""
    manifest = read_manifest(Database(path)) if (path / FILE).is_file() else None
    return bool(manifest and "sce" in manifest["techniques"])


def _temporary_map(
    path: Path | None, sources: Sequence[Source], folder: Path, compute: Compute
) -> Map:
    indexer = Indexer(registry.recipe(), compute)
    if path:
        shutil.copytree(path, folder)
    else:
        folder.mkdir()
        create_map(folder, indexer.recipe)
    with opened_for_writing(folder) as database, locks.indexing(folder):
        for source in sources:
            import_source(database, source, indexer.workers)
        indexer.fit_all(database)
    return Map(folder)
