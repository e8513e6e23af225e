"""Large maps: a real one, among generated places.

A generated descriptor is pieced together from the real ones, so it is as like any query as a wrong
real place is. It keeps half the pieces of the place before it, so neighbours correlate.
"""

from pathlib import Path

import numpy as np
import torch

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.mapping.publishing import publish_fitted
from vpr_ros.mapping.recording import Recording, create_map
from vpr_ros.maps import locks
from vpr_ros.maps.arrays import ArrayWriter
from vpr_ros.maps.map import Map
from vpr_ros.matching import route
from vpr_ros.retrieval.index import CosineIndex
from vpr_ros.sources.frames import Frame

PIECES = 12
BLOCK = 1000


def with_distractors(real: Map, places: int, out: Path) -> Map:
    """The real places come first, with their own numbers."""
    if places <= len(real):
        return real
    out.mkdir()
    database = create_map(out, real.database.get("recipe"))
    blank = np.zeros((8, 8, 3), np.uint8)
    with database.transaction():
        recording, nothing = Recording(database, "generated", ""), images.encode_jpeg(blank)
        for place in range(places):
            image = real.database.image(place) if place < len(real) else nothing
            recording.add(Frame(str(place), blank.view), image)
    with locks.indexing(out):
        writer, rng = ArrayWriter(out / locks.BUILDING, {}), np.random.default_rng(0)
        for name in real.techniques:
            stored = {
                key: real.arrays(name)[key]
                for key in {"codes", "scales", "local"} & {*real.arrays(name)}
            }
            writer.append(f"{name}/state", real.arrays(f"{name}/state"))
            writer.append(name, stored)
            for start in range(len(real), places, BLOCK):
                writer.append(name, _distractors(stored, min(BLOCK, places - start), rng))
            for blocks in CosineIndex.derive(writer.load(name)):
                writer.append(name, blocks)
        straight = vars(route.Route.straight(places))
        rows = {key: array for key, array in straight.items() if isinstance(array, np.ndarray)}
        writer.append(route.GROUP, rows | {"spacing": [np.nan]})
        publish_fitted(database, writer, real.size, real.techniques)
    return Map(out)


def _distractors(real: Arrays, count: int, rng: np.random.Generator) -> dict[str, Array]:
    fresh = np.where(rng.random((count, PIECES)) < 0.5, np.arange(count)[:, None], 0)
    donors = rng.integers(len(real["codes"]), size=(count, PIECES))
    donors = np.take_along_axis(donors, np.maximum.accumulate(fresh), axis=0)
    pieces = np.array_split(np.asarray(real["codes"]), PIECES, axis=1)
    vectors = [p[d] * real["scales"][d, None] for p, d in zip(pieces, donors.T, strict=True)]
    rows = {
        k: v.numpy() for k, v in CosineIndex.encode(torch.from_numpy(np.hstack(vectors))).items()
    }
    if "local" in real:
        rows["local"] = real["local"][donors[:, :1], rng.permutation(real["local"].shape[1])]
    return rows
