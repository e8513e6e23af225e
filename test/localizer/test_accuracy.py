"""The figures that the product promises, on real images."""

import json
import re

import numpy as np
import pytest
from scipy.stats import chi2

from support import linked, localize, vpr
from vpr_ros.common import images
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.settings import Compute
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions


def test_night_right(data, gardens_map, tmp_path):
    vpr("eval", gardens_map, data / "gardens_point" / "night_right", "--json", tmp_path / "r.json")
    methods = json.loads((tmp_path / "r.json").read_text())["methods"]
    music = methods["music+ncgm"]
    assert music["recall@1"] >= 0.97 and music["auc"] >= 0.99 and music["ep"] >= 0.9


@pytest.mark.slow
def test_a_map_works_in_another_precision(data, gardens_map, tmp_path):
    night = data / "gardens_point" / "night_right"
    result = localize(gardens_map, night, tmp_path / "r.csv", "--precision", "float32")
    assert np.mean((np.abs(result["place"] - range(200)) <= 2) & (result["accepted"] == 1)) >= 0.9


def test_steady_driving_loses_little_against_music(data, gardens_map, tmp_path):
    night = data / "gardens_point" / "night_right"
    adaptive, music = (
        np.mean(
            np.abs(
                localize(gardens_map, night, tmp_path / "r.csv", "--matcher", m)["place"]
                - range(200)
            )
            <= 2
        )
        for m in ("adaptive", "music")
    )
    assert music >= 0.97 and adaptive >= music - 0.02


@pytest.mark.slow
def test_eight_drives_through_corridor(data, judge):
    """Over three seeds, since the recall of one varies by 0.03."""
    folders, totals = [data / "corridor" / part for part in ("ref", "query")], []
    for seed in range(3):
        output = judge("drives", *folders, "--seed", seed)
        totals.append(re.search(r"^all +recall (\S+) +found (\S+)", output, re.M).groups())
    recall, found = np.array(totals, float).mean(axis=0)
    assert recall >= 0.95 and found >= 0.9


@pytest.mark.parametrize("other", ["corridor/query", "tum_desk/rgb", "office_loop/images"])
def test_another_data_set_is_never_accepted(data, gardens_map, other, tmp_path):
    assert not localize(gardens_map, data / other, tmp_path / "r.csv")["accepted"].any()


def test_the_second_lap_of_the_office_is_found(data, tmp_path):
    files = image_files(data / "office_loop" / "images")
    vpr("map", "build", linked(files[:40], tmp_path / "one"), "--out", tmp_path / "map")
    result = localize(tmp_path / "map", linked(files[40:], tmp_path / "two"), tmp_path / "r.csv")
    truth = read_image(data / "office_loop" / "ground_truth.bmp")[40:, :40, 0] > 0
    right, accepted = truth[np.arange(44), result["place"]], result["accepted"] == 1
    assert np.mean(right & accepted) >= 0.8 and not (accepted & ~right).any()


def test_reranking_helps_under_crops_and_warps(data, gardens_map):
    files = image_files(data / "gardens_point" / "night_right")
    rng = np.random.default_rng(0)
    views = [images.random_view(read_image(file), rng, 0.35) for file in files]
    recalls = []
    for rerank in (False, True):
        settings = MatchSettings(matcher="single", techniques="sce", rerank=rerank)
        matches = Localizer(Map(gardens_map), settings, Compute(threads=1)).run(
            Frame("", v.view) for v in views
        )
        recalls.append(np.mean([abs(match.place - i) <= 2 for i, (_, match) in enumerate(matches)]))
    print(recalls)
    assert recalls[1] >= recalls[0] + 0.05


@pytest.mark.parametrize(
    ("folder", "poses", "metres"),
    [
        ("campus_poses", "campus_poses/data.csv", 2.0),
        ("tum_desk/rgb", "tum_desk/groundtruth.txt", 0.08),
    ],
)
def test_poses_lie_between_places_and_their_covariance_holds(data, folder, poses, metres, tmp_path):
    frames = list(open_source(data / folder, SourceOptions(poses=str(data / poses))).frames)
    map = build_map(Source("even", frames[::2], frame_id="map"), tmp_path / "map")
    found = [(f.pose, e) for f, match in Localizer(map).run(frames[1::2]) if (e := match.estimate)]
    errors = np.array([e.pose.offset(truth) for truth, e in found])
    distances = np.linalg.norm(errors[:, :3], axis=1)
    print(f"{len(found)} of {len(frames) // 2}; errors {np.quantile(distances, [0.5, 0.95])} m")
    assert len(found) >= len(frames) / 4 and np.median(distances) < metres
    for axes in ([0, 1], [0, 1, 2], [0, 1, 5], range(6)):
        squared = [
            error[axes] @ np.linalg.solve(e.covariance[np.ix_(axes, axes)], error[axes])
            for error, (_, e) in zip(errors, found, strict=True)
        ]
        print(list(axes), inside := np.mean(np.array(squared) <= chi2.ppf(0.95, len(axes))))
        assert inside >= 0.9
