"""The pipeline and its stages against their baselines."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from vpr_ros.benchmarks import baselines
from vpr_ros.benchmarks.inputs import Inputs
from vpr_ros.benchmarks.timing import Row, side_by_side, times
from vpr_ros.common.scores import best_of
from vpr_ros.localizer import Localizer
from vpr_ros.localizer.localizer import Scored
from vpr_ros.localizer.pipeline import Pipeline
from vpr_ros.mapping.build import build_map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.route import Route
from vpr_ros.retrieval.regions import RegionIndex
from vpr_ros.settings import cores
from vpr_ros.sources.frames import Source
from vpr_ros.sources.keyframes import Motion
from vpr_ros.sources.opening import open_source
from vpr_ros.techniques import registry
from vpr_ros.techniques.base import described

MAP_SIZES = (100, 300, 1000, 3000, 10_000, 30_000, 100_000)
CURVES = {  # matcher, techniques
    "SIC": ("music", 1),
    "SeqSLAM": ("seqslam", 1),
    "MuSIC": ("music", 4),
    "MPF": ("mpf", 4),
    "adaptive": ("adaptive", 2),
}


def pipeline(inputs: Inputs) -> Iterator[Row]:
    stock = baselines.stock_dinov2(inputs.compute)
    default, light, forward = side_by_side(inputs.localizing(), inputs.localizing("hog"), stock)
    yield Row(
        "default pipeline, 1,000 places", default, "ms", "stock DINOv2-small forward", forward
    )
    yield Row("light preset", light, "ms", "default preset", default)


def ncgm(inputs: Inputs) -> Iterator[Row]:
    localizer = Localizer(inputs.real, compute=inputs.compute)
    reranker, retriever = localizer.reranker, localizer.retrievers["sce"]
    seen = [retriever.observe(frame) for frame in inputs.frames[::20]]
    cases = cycle([(o.local, best_of(o.scores)) for o in seen if o.local is not None])
    assert reranker

    def ransac() -> None:
        query, places = next(cases)
        baselines.ransac_inliers(query, reranker.parts[0][places])

    ours, theirs = side_by_side(lambda: reranker.score(*next(cases)), ransac, repeats=5, rounds=2)
    yield Row("NCGM, 100 candidates", ours, "ms", "mutual matches and RANSAC", theirs)


def storage(inputs: Inputs) -> Iterator[Row]:
    yield Row(
        "stored per place", inputs.real.bytes() / len(inputs.real) / 1000, "kB", "the paper", 950
    )
    yield Row("of which local features", inputs.real.arrays("sce")["local"][0].nbytes / 1000, "kB")


def cohog(inputs: Inputs) -> Iterator[Row]:
    technique = registry.create("cohog", {}, inputs.compute)
    query, *others = (described(technique, technique.extract(f)).vector for f in inputs.frames[:21])
    references = np.tile(np.abs(others), (1000 // len(others), 1, 1))
    index = RegionIndex(RegionIndex.encode(references), technique.device_name)
    doubles = np.abs(query).astype(float), query.sum(1) > 0, references.astype(float)
    by_pairs = partial(baselines.cohog_by_pairs, *doubles)
    ours, theirs = side_by_side(partial(index.scores, query), by_pairs, repeats=1, rounds=3)
    yield Row("CoHOG, 1,000 places", ours, "ms", "a float64 product a pair", theirs)


def matching_time(name: str, places: int) -> float:
    """Milliseconds a frame, on random scores with one true sequence in them."""
    matcher, count = CURVES[name]
    scores = np.random.default_rng(0).standard_normal((30, count, places), np.float32)
    scores[np.arange(30), :, np.arange(30)] += 5
    names, settings = list("abcd"[:count]), MatchSettings.parse({"matcher": matcher})
    pipeline = Pipeline(None, Route.straight(places), names, settings)
    frames = cycle([Scored(dict(zip(names, frame, strict=True))) for frame in scores])
    return float(np.median(times(lambda: pipeline.locate_now(next(frames), Motion()), 60)[25:]))


def matchers(inputs: Inputs) -> Iterator[Row]:
    ours, theirs = (matching_time(name, 100_000) for name in ("SIC", "SeqSLAM"))
    yield Row("SIC, 100,000 places", ours, "ms", "vectorised SeqSLAM", theirs)
    yield Row("adaptive matcher, 1,000 places", matching_time("adaptive", 1000), "ms")


def folders(inputs: Inputs) -> Iterator[Row]:
    serial = Localizer(inputs.real, compute=inputs.compute)
    overlapped = Localizer(inputs.real, compute=inputs.compute.side_by_side())

    def per_frame(work: Callable[[Source], object], path: Path) -> float:
        source = open_source(path)
        return times(partial(work, source), 1)[0] / (source.count or 1)

    def one_by_one(source: Source) -> None:
        for frame in source.frames:
            serial.localize(frame.load())

    ours = per_frame(lambda source: list(overlapped.run(source.frames)), inputs.query)
    yield Row(
        "localising a folder", ours, "ms", "frame by frame", per_frame(one_by_one, inputs.query)
    )
    build = partial(build_map, out=inputs.scratch / "timed", force=True)
    all_on_one = inputs.compute.model_copy(update={"threads": cores()})
    computes = inputs.compute, all_on_one
    ours, theirs = (per_frame(partial(build, compute=c), inputs.reference) for c in computes)
    yield Row("building a map", ours, "ms", "frame by frame", theirs)
