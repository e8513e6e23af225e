"""Large maps: a real one, among generated places.

A generated descriptor is pieced together from the real ones, so it is as like any query as a wrong
real place is. It keeps half the pieces of the place before it, so neighbours correlate.
"""

from pathlib import Path

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays, unit
from vpr_ros.common.parallel import ordered_map
from vpr_ros.mapping.publishing import publish_fitted
from vpr_ros.mapping.recording import Recording, create_map
from vpr_ros.maps import locks
from vpr_ros.maps.arrays import ArrayWriter
from vpr_ros.maps.database import Database
from vpr_ros.maps.map import Map
from vpr_ros.matching import route
from vpr_ros.retrieval.index import CosineIndex
from vpr_ros.settings import cores
from vpr_ros.sources.frames import Frame

PIECES = 12
BLOCK = 1000
BLANK = np.zeros((8, 8, 3), np.uint8)  # the image of each generated place


def with_distractors(real: Map, places: int, out: Path) -> Map:
    """The real places come first, with their own numbers."""
    if places <= len(real):
        return real
    out.mkdir()
    database = create_map(out, real.database.get("recipe"))
    _add_places(database, real, places)
    with locks.indexing(out):
        writer = ArrayWriter(out / locks.BUILDING, {})
        for name in real.techniques:
            _add_descriptors(writer, name, real, places)
        straight = vars(route.Route.straight(places))
        rows = {key: array for key, array in straight.items() if isinstance(array, np.ndarray)}
        writer.append(route.GROUP, rows | {"spacing": [np.nan]})
        publish_fitted(database, writer, real.size, real.techniques)
    return Map(out)


def _add_places(database: Database, real: Map, places: int) -> None:
    with database.transaction():
        recording = Recording(database, "generated", "")
        for place in range(len(real)):
            recording.add(Frame(str(place), BLANK.view), real.database.image(place))
        database.execute(
            "WITH RECURSIVE ids(id) AS (SELECT ? UNION ALL SELECT id + 1 FROM ids WHERE id < ?) "
            "INSERT INTO places (id, recording, name, camera) SELECT id, 0, id, 1 FROM ids",
            len(real),
            places - 1,
        )
        query = "INSERT INTO images SELECT id, ? FROM places WHERE id >= ?"
        database.execute(query, images.encode_png(BLANK), len(real))


def _add_descriptors(writer: ArrayWriter, technique: str, real: Map, places: int) -> None:
    arrays = real.arrays(technique)
    stored = {key: np.array(arrays[key]) for key in {"codes", "scales", "local"} & {*arrays}}
    writer.append(f"{technique}/state", real.arrays(f"{technique}/state"))
    writer.append(technique, stored)
    # At one scale for all, so that their pieces can be put together as they are.
    directions = unit(stored["codes"].astype(np.float32))
    codes = np.rint(directions * 127 / np.abs(directions).max()).astype(np.int8)

    def generate(start: int) -> Arrays:
        rng = np.random.default_rng([start, codes.shape[1]])
        return _distractors(codes, stored.get("local"), min(BLOCK, places - start), rng)

    for block in ordered_map(generate, range(len(real), places, BLOCK), cores()):
        writer.append(technique, block)
    for block in CosineIndex.derive(writer.load(technique)):
        writer.append(technique, block)


def _distractors(codes: Array, local: Array | None, count: int, rng: np.random.Generator) -> Arrays:
    fresh = np.where(rng.random((count, PIECES)) < 0.5, np.arange(count)[:, None], 0)
    donors = rng.integers(len(codes), size=(count, PIECES))
    donors = np.take_along_axis(donors, np.maximum.accumulate(fresh), axis=0)
    pieces = np.array_split(codes, PIECES, axis=1)
    squares = np.array([np.square(piece, dtype=np.float32).sum(axis=1) for piece in pieces])
    rows = {
        "codes": np.hstack([piece[each] for piece, each in zip(pieces, donors.T, strict=True)]),
        "scales": squares[np.arange(PIECES), donors].sum(axis=1).clip(min=1) ** -0.5,
    }
    if local is not None:
        rows["local"] = local[donors[:, :1], rng.permutation(local.shape[1])]
    return rows
