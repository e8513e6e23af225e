"""Record what the adaptive matcher would be given on many drives, for calibrate.py.

    .venv/bin/python tools/episodes.py ../shared episodes.pickle

The seeds here are not those on which the docs report.
"""

import importlib
import pickle
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays, top, zscore
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map
from vpr_ros.matching.route import Route
from vpr_ros.settings import Compute
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.sources.frames import Frame, Source

DAY, NIGHT = "gardens_point/day_left", "gardens_point/night_right"
REF, QUERY = "corridor/ref", "corridor/query"
SUMMER, WINTER = "nordland/summer", "nordland/winter"
ROUTES = [  # set, map, query, frames, and how far the query's view is warped
    ("gardens_point", DAY, NIGHT, slice(None), 0),
    ("gardens_point", DAY, NIGHT, slice(20, None), 0),
    ("gardens_point", NIGHT, DAY, slice(None), 0),
    ("gardens_point", DAY, DAY, slice(None), 0.3),
    ("corridor", REF, QUERY, slice(None), 0),
    ("corridor", REF, QUERY, slice(None), 0),
    ("corridor", QUERY, REF, slice(None), 0),
    ("nordland", SUMMER, WINTER, slice(None), 0),
    ("nordland", WINTER, SUMMER, slice(400, 650), 0),
    ("nordland", SUMMER, SUMMER, slice(700, 850), 0.3),
    ("gardens_point", NIGHT, NIGHT, slice(60, 170), 0.03),
    ("corridor", REF, REF, slice(None), 0.03),
]
STRANGERS = [NIGHT, REF, WINTER, "campus_poses", "tum_desk/rgb"]


@dataclass
class Episode:
    set: str
    kind: str  # the route, or "stranger"
    drive: str
    route: Route
    scores: list[Arrays]
    consensus: list[Array]  # with every place
    error: Array  # (frames, places)


def camera(file: Path, seed: int, moved: float = 0) -> Array:
    rng, image = np.random.default_rng(seed), read_image(file)
    if moved:
        view = np.random.default_rng(list(file.name.encode()))
        image = 255 * (images.random_view(image, view, moved) / 255) ** 1.4
    noisy = image + 1.5 * rng.standard_normal((*image.shape[:2], 1), dtype=np.float32)
    return cv2.imdecode(
        np.frombuffer(
            images.encode_jpeg(noisy.round().clip(0, 255).astype(np.uint8), 95), np.uint8
        ),
        cv2.IMREAD_COLOR,
    )


def frames(files: list[Path], seed: int, moved: float = 0) -> list[Frame]:
    return [Frame("", partial(camera, f, seed * 10_000 + i, moved)) for i, f in enumerate(files)]


def drive(localizer: Localizer, seen: list[Frame], error: Array, *names: str) -> Episode:
    route = Route.of(localizer.map)
    episode = Episode(*names, route, [], [], error)
    for (_, scored, _), off in zip(localizer.score_all(seen), error, strict=True):
        episode.scores.append(scores := scored.scores)
        consensus = np.zeros(route.places, np.float32)
        if scores:  # places that cannot become candidates are not worth the time
            likely = top(sum(map(zscore, scores.values())) + 9 * (off <= 6), 220)
            values = scored.consensus(likely)
            consensus[:] = np.random.default_rng(0).choice(values[len(values) // 2 :], route.places)
            consensus[likely] = values
        episode.consensus.append(consensus)
    return episode


def record(shared: Path, scratch: Path) -> Iterator[Episode]:
    sys.path.append(str(shared / "tools"))
    drives = importlib.import_module("drives")
    for seed, (name, reference, query, window, moved) in enumerate(ROUTES, start=10):
        mapped, driven = (
            image_files(shared / "data" / part)[window] for part in (reference, query)
        )
        position, localizers = drives.positions(mapped), {}
        kind = f"{reference} > {query.partition('/')[2]}"
        for cut in drives.cut_drives(len(driven), np.random.default_rng(seed)):
            if (key := cut.mapped.tobytes()) not in localizers:
                source = Source("", frames([mapped[i] for i in cut.mapped], seed))
                built = build_map(source, scratch / f"{seed}-{cut.name}")
                localizers[key] = Localizer(built, compute=Compute(threads=1))
            seen = frames([driven[i] for i in cut.driven], seed + 50, moved)
            error = np.abs(position[cut.driven, None] - position[cut.mapped]).astype(np.float16)
            yield (episode := drive(localizers[key], seen, error, name, kind, cut.name))
            if cut.name == "detour":  # a robot also boots anywhere
                for part in (slice(i, i + 3) for i in range(0, len(seen), len(seen) // 25)):
                    pieces = {
                        k: getattr(episode, k)[part] for k in ("scores", "consensus", "error")
                    }
                    yield replace(episode, drive="boot", **pieces)
        localizer = list(localizers.values())[seed % len(localizers)]
        for stranger in (s for s in STRANGERS if not s.startswith(name)):
            files = image_files(shared / "data" / stranger)
            seen = frames(files[seed * 37 % (len(files) - 60) :][:60], seed)
            error = np.full((len(seen), len(localizer.map)), np.inf, np.float16)
            yield drive(localizer, seen, error, name, "stranger", stranger)
        print(kind, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        recorded = [vars(episode) for episode in record(Path(sys.argv[1]), Path(folder))]
    Path(sys.argv[2]).write_bytes(pickle.dumps(recorded))
