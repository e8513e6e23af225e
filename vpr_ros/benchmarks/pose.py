"""The pose stage against plain OpenCV, on the same frames and candidate places."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vpr_ros.benchmarks.inputs import Inputs
from vpr_ros.benchmarks.sift_baseline import SiftBaseline
from vpr_ros.benchmarks.timing import Row
from vpr_ros.common.errors import VprError
from vpr_ros.localizer import Localizer
from vpr_ros.localizer.localizer import Scored
from vpr_ros.mapping.build import build_map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.sources.frames import Source
from vpr_ros.sources.keyframes import Motion
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions
from vpr_ros.sources.street import Street

ROUNDS = 3
MAX_FRAMES = 100
STREET_PLACES, STREET_STEP = 40, 1.0  # metres


def stage(inputs: Inputs) -> Iterator[Row]:
    """Means over all frames, those with no pose too. Ours is what geometry adds to the pipeline."""
    reference, query = _sources(inputs.posed)
    map = build_map(reference, inputs.scratch / "posed", compute=inputs.compute)
    if not map.points:
        raise VprError(f"the map of {inputs.posed} has no points")
    localizer = Localizer(map, compute=inputs.compute)
    plain = Localizer(map, MatchSettings.parse({"metric": False}), inputs.compute)
    frames = zip(range(MAX_FRAMES), query.frames, strict=False)
    scored = [localizer.score(frame.load()) for _, frame in frames]
    baseline = SiftBaseline(map)

    rounds = []
    for _ in range(ROUNDS):
        tracked, alone = (_pipeline_time(localizer, scored, alone) for alone in (False, True))
        without = _pipeline_time(plain, scored, alone=False)
        rounds.append([tracked - without, alone - without, baseline.time(scored)])
    tracked, alone, theirs = np.median(rounds, axis=0).tolist()
    yield Row("pose stage", tracked, "ms", "OpenCV's SIFT, matching and PnP", theirs)
    yield Row("pose stage, each frame as the first", alone, "ms", "the same", theirs)
    yield Row("stored per place, with points", map.bytes() / len(map) / 1000, "kB")


def _sources(folder: Path | None) -> tuple[Source, Source]:
    if folder:
        files = {"poses": str(folder / "map.csv"), "camera": str(folder / "camera.yaml")}
        return open_source(folder / "map", SourceOptions.parse(files)), open_source(
            folder / "query"
        )
    street, positions = Street(STREET_STEP * STREET_PLACES), STREET_STEP * np.arange(STREET_PLACES)
    query = street.drive(STREET_STEP / 2 * np.arange(2 * STREET_PLACES - 4), y=0.7)
    return street.drive(positions, calibrated=True), query


def _pipeline_time(localizer: Localizer, frames: Sequence[Scored], alone: bool) -> float:
    localizer.reset()
    start = time.perf_counter()
    for scored in frames:
        if alone and localizer.pipeline.geometry:
            localizer.pipeline.geometry.reset()
        localizer.pipeline.locate_now(scored, Motion(), scored.sight)
    return 1000 * (time.perf_counter() - start) / len(frames)
