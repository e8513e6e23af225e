"""Recall@1 under a large change of viewpoint, for `sce` and for variants of it.

    python tools/viewpoint.py ../shared/data

Each picture of the sets in `posed` and `geotagged` is sought among the others of its set. Those
from nearby are left out, and one that shows the same things from elsewhere is right. The query,
or the map, is also zoomed, rolled or cut to a portrait.
"""

import sys
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
from tabulate import tabulate
from torch.nn import functional as F

from vpr_ros.benchmarks.ablation import ncgm
from vpr_ros.common.arrays import zscore
from vpr_ros.common.parallel import ordered_map
from vpr_ros.matching.base import combine
from vpr_ros.networks import consensus
from vpr_ros.networks.vlad import closeness, kmeans, subsample, vlad
from vpr_ros.settings import Compute, cores
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions
from vpr_ros.techniques.sce import Sce, SceSettings
from vpr_ros.training.model import centred_cosines

DEPTHS = {"castle": 22.0, "kitchen": 1.8, "flight_room": 3.0}  # metres, at which the scene is
NEARBY = 0.8  # of that depth
SHARED_VIEW, NO_SHARED_VIEW = 0.35, 0.1  # shares of a picture. Pairs in between do not count
STREET_NEARBY, STREET_SHARED, STREET_UNCLEAR = 2, 4, 7  # photographs along the street
CASES = {  # how the query is changed, and the map
    "Elsewhere": ("same", "same"),
    "Zoomed in": ("zoom", "same"),
    "Zoomed out": ("same", "zoom"),
    "Rolled 45°": ("roll", "same"),
    "Rolled 90°": ("quarter", "same"),
    "Portrait": ("portrait", "same"),
}


def changed(image, how, rng):
    height, width = image.shape[:2]
    if how == "same":
        return image
    if how == "quarter":
        return cv2.rotate(image, cv2.ROTATE_90_COUNTERCLOCKWISE)
    if how == "portrait":
        left = rng.integers(width - 2 * height // 3)
        return image[:, left : left + 2 * height // 3].copy()
    zoom, degrees = (2.2, 0) if how == "zoom" else (1.3, rng.choice([-45, 45]))
    middle = np.array([width, height]) / 2
    centre = middle * (1 + rng.uniform(-1, 1, 2) * (1 - 1 / zoom))
    warp = cv2.getRotationMatrix2D(tuple(centre), degrees, zoom)
    warp[:, 2] += middle - centre
    return cv2.warpAffine(image, warp, (width, height), borderMode=cv2.BORDER_REFLECT)


def posed_set(folder, depth):
    """Frames, which pairs are right, and which do not count."""
    frames = []
    for part in ("map", "query"):
        options = SourceOptions(poses=f"{folder / part}.csv", camera=str(folder / "camera.yaml"))
        frames += open_source(folder / part, options).frames
    frames = frames[:: 1 + len(frames) // 70]
    lens = frames[0].camera.calibration
    grid = np.stack(np.meshgrid(*(np.linspace(0.05, 0.95, 7) * side for side in lens.size)), -1)
    rays = lens.rays(grid.reshape(-1, 2))
    scene = depth * rays / rays[:, 2:]
    poses = [frame.pose @ frame.camera.in_base for frame in frames]
    local = np.array([[other.to_local(pose.apply(scene)) for other in poses] for pose in poses])
    reach = np.abs(scene[:, :2]).max(0) / depth
    overlap = (np.abs(local[..., :2]) <= reach * local[..., 2:]).all(-1).mean(-1)
    overlap = np.maximum(overlap, overlap.T)
    positions = np.array([pose.position for pose in poses])
    is_nearby = np.linalg.norm(positions[:, None] - positions, axis=2) < NEARBY * depth
    right = (overlap > SHARED_VIEW) & ~is_nearby
    return frames, right, is_nearby | (overlap > NO_SHARED_VIEW) & ~right


def street_set(folder):
    frames = list(open_source(folder).frames)
    apart = np.abs(np.subtract.outer(range(len(frames)), range(len(frames))))
    right = (apart > STREET_NEARBY) & (apart <= STREET_SHARED)
    return frames, right, (apart <= STREET_UNCLEAR) & ~right


def plain_vlad(queries, places):
    """The last layer's tokens as they are, in 32 clusters."""
    queries, places = (tokens[..., tokens.shape[-1] // 2 :] for tokens in (queries, places))
    centres = kmeans(subsample(places.flatten(0, 1)), 32)
    first, second = (
        vlad(x, F.one_hot(closeness(x, centres).argmax(-1), len(centres)).float(), centres)
        for x in (queries, places)
    )
    return (first @ second.T).numpy()


def reranked(scores, queries, places, ignored, min_gain):
    result = np.full(scores.shape, -np.inf)
    with patch.object(consensus, "MIN_WARP_GAIN", min_gain):
        for row, query in enumerate(consensus.quantize(queries.numpy())):
            kept = ~ignored[row]
            agreement = ncgm(query, consensus.quantize(places[kept].numpy()))
            result[row, kept] = combine(zscore(scores[row, kept]), agreement)
    return result


def variants(sce, queries, places, ignored):
    yield "Plain VLAD, 32 clusters", plain_vlad(queries, places)
    for name, clusters in ("`sce`, 64 clusters", 64), ("`sce`, 32 clusters", 32):
        model = sce.heads.new(clusters)
        model.fit(list(places))
        (first, query_patches), (second, patches) = model(queries), model(places)
        yield name, (scores := centred_cosines(first, second).numpy())
    for name, gain in ("by shifts alone", np.inf), ("as NCGM does", consensus.MIN_WARP_GAIN):
        yield f"That, re-ranked {name}", reranked(scores, query_patches, patches, ignored, gain)


def main(data):
    sce, rng = (
        Sce(SceSettings(), Compute(device="cpu").side_by_side()),
        np.random.default_rng(0),
    )
    sets = [posed_set(data / "posed" / name, depth) for name, depth in DEPTHS.items()]
    hits = defaultdict(lambda: defaultdict(list))
    for frames, right, ignored in (*sets, street_set(data / "geotagged")):
        tokens, asked = {}, right.any(1)
        for how in dict.fromkeys(how for pair in CASES.values() for how in pair):
            pictures = [changed(frame.load(), how, rng) for frame in frames]
            tokens[how] = torch.tensor(
                np.stack([*ordered_map(sce.extract, pictures, cores())])
            ).float()
        for case, (query, place) in CASES.items():
            for name, scores in variants(sce, tokens[query][asked], tokens[place], ignored[asked]):
                best = np.where(ignored[asked], -np.inf, scores).argmax(1)
                hits[name][case] += right[asked][np.arange(len(best)), best].tolist()
    rows = [
        [name, *map(np.mean, cases.values()), np.mean(list(cases.values()))]
        for name, cases in hits.items()
    ]
    print(tabulate(rows, ["", *CASES, "All"], "github", floatfmt=".2f"))
    print(len(hits[name]["Elsewhere"]), "queries in each case")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
