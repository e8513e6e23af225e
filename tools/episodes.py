"""Record what the adaptive matcher would be given on many drives, for calibrate.py.

    .venv/bin/python tools/episodes.py ../shared episodes.pickle

The seeds here are not those on which the docs report.
"""

import pickle
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from outings import Outing, all_outings

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays, top, zscore
from vpr_ros.common.progress import progress
from vpr_ros.localizer import Localizer
from vpr_ros.localizer.localizer import Scored
from vpr_ros.mapping.build import build_map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.route import Route
from vpr_ros.settings import Compute
from vpr_ros.sources.folder import read_image
from vpr_ros.sources.frames import Frame, Source

SENSOR_NOISE = 1.5  # grey levels, as the judge drives.py adds
CANDIDATES = MatchSettings().candidates
TRACKED_STEPS = 6  # from the truth, within which the track may ask for a place


@dataclass
class Episode:
    """Q query images against a map of P places."""

    site: str
    kind: str
    drives: dict[str, Array]  # each is a sequence of query images
    route: Route
    scores: list[Arrays]  # (P,) of each technique, for each image
    consensus: Array  # (Q, 2, P) the fields of `Consensus`
    error: Array  # (Q, P) in steps; infinite for an image of another part of the site


def camera(file: Path, seed: int, moved: float = 0) -> Array:
    rng, image = np.random.default_rng(seed), read_image(file)
    if moved:
        view = np.random.default_rng(list(file.name.encode()))
        image = 255 * (images.random_view(image, view, moved) / 255) ** 1.4
    noisy = image + SENSOR_NOISE * rng.standard_normal((*image.shape[:2], 1), dtype=np.float32)
    jpeg = images.encode_jpeg(noisy.round().clip(0, 255).astype(np.uint8), 95)
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def frames(files: list[Path], seed: int, moved: float = 0) -> list[Frame]:
    return [Frame("", partial(camera, f, seed * 10_000 + i, moved)) for i, f in enumerate(files)]


def consensus_everywhere(scored: Scored, error: Array) -> Array:
    """(2, P). Places that cannot become candidates get the values of poor ones that can."""
    everywhere = np.zeros((2, len(error)), np.float32)
    if not scored.consensus:
        return everywhere
    priority = sum(map(zscore, scored.scores.values())) + 9 * (error <= TRACKED_STEPS)
    likely = top(priority, 2 * CANDIDATES)
    # The distinctive consensus depends on the other candidates, so as many go in as on a robot.
    parts = [part for part in np.split(likely, [CANDIDATES]) if len(part)]
    values = np.concatenate([scored.consensus(part) for part in parts], axis=1)
    poor = np.random.default_rng(0).integers(len(likely) // 2, len(likely), len(error))
    everywhere[:] = values[:, poor]
    everywhere[:, likely] = values
    return everywhere


def record(outing: Outing, seed: int) -> Episode:
    with tempfile.TemporaryDirectory() as folder:
        built = build_map(Source("", frames(outing.mapped, seed)), Path(folder, "map"))
        localizer = Localizer(built, compute=Compute(threads=1))
        seen = localizer.score_all(frames(outing.driven, seed + 1000, outing.moved))
        scores, consensus = [], []
        for (_, scored, *_), error in zip(seen, outing.error, strict=True):
            scores.append(scored.scores)
            consensus.append(consensus_everywhere(scored, error))
        labels = outing.site, outing.kind, outing.drives
        return Episode(*labels, Route.of(built), scores, np.array(consensus), outing.error)


if __name__ == "__main__":
    outings = list(enumerate(all_outings(Path(sys.argv[1]))))
    recorded = [vars(record(outing, seed)) for seed, outing in progress(outings, "recording")]
    Path(sys.argv[2]).write_bytes(pickle.dumps(recorded))
