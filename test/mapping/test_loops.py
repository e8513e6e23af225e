"""Loops, and a map that takes only what is new."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from support import PLACES, STEP, linked, vpr
from vpr_ros.common.geometry import Pose, deviations
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import extend_map_by_new
from vpr_ros.mapping.loops.finder import LoopFinder
from vpr_ros.maps.map import Map
from vpr_ros.sources.export import write_bag
from vpr_ros.sources.folder import image_files
from vpr_ros.sources.frames import Source
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.street import Street

LAP = STEP * np.arange(34)


def pairs(file):
    with file.open() as stream:
        return np.array([(int(r["frame"]), int(r["earlier"])) for r in csv.DictReader(stream)])


def loops(files, folder):
    vpr("loops", linked(files, folder), "--out", folder.with_suffix(".csv"))
    return pairs(folder.with_suffix(".csv"))


@pytest.mark.parametrize(("site", "slack"), [("office_loop", 2), ("ring_road", 5)])
def test_nine_in_ten_loops_are_found_and_none_is_false(data, site, slack, tmp_path):
    files, truth = image_files(data / site / "images"), pairs(data / site / "loops.csv")
    found, revisits = loops(files, tmp_path / "all"), set(truth[:, 0])
    assert all(np.abs(truth - loop).max(axis=1).min() <= slack for loop in found)
    assert len(revisits & set(found[:, 0])) >= 0.9 * len(revisits)
    if site == "office_loop":
        assert np.array_equal(loops(files[:55], tmp_path / "cut"), found[found[:, 0] < 55])


def test_slow_driving_and_a_stop_close_no_loop(data):
    frames = list(open_source(data / "office_floor" / "elsewhere").frames)[:100]
    frames[50:50] = frames[49:50] * 25
    assert not any(LoopFinder().run(Source("slow", frames)))


def test_a_loop_has_the_relative_pose_though_the_odometry_has_drifted(street):
    second = street.drive(LAP[:6] + 0.6, y=0.4, calibrated=True).frames
    drift = Pose.planar(7, -3, 0.5)
    first = street.drive(LAP, calibrated=True).frames
    frames = [replace(f, pose=Pose.planar(1.03 * f.pose.position[0], 0, 0)) for f in first]
    frames += [replace(frame, pose=drift @ frame.pose) for frame in second]
    found = [loop for loop in LoopFinder().run(Source("laps", frames, frame_id="odom")) if loop]
    assert [loop.frame.id for loop in found] == list(range(34, 40))
    for frame, earlier, _, relative in found:
        true = Pose.planar(LAP[frame.id - 34] + 0.6 - LAP[earlier.id], 0.4, 0)
        error = true.offset(relative.pose)
        assert (np.abs(error) < [0.05] * 3 + [0.005] * 3).all()
        assert error @ np.linalg.solve(relative.covariance, error) < 9
        assert deviations(relative.covariance)[0] < 0.15


def test_eval_scores_the_loops_of_a_bag(street, tmp_path):
    write_bag(street.drive([*LAP, *(LAP[:8] + 0.2), LAP[7] + 0.3]), bag := tmp_path / "bag")
    options = "--radius", 1, "--matcher", "single", "--json", tmp_path / "r.json"
    assert "loops: found 8 of 8, 0 false" in vpr("eval", bag, bag, *options)
    figures = json.loads((tmp_path / "r.json").read_text())
    assert figures["methods"]["single+ncgm"]["recall@1"] == 1 and figures["loops"]["found"] == 8


def test_ten_laps_add_only_the_stretch_that_is_new_and_only_once(street_map, street, tmp_path):
    path, beyond = shutil.copytree(street_map, tmp_path / "map"), Street(300, seed=5)
    rng, frames = np.random.default_rng(0), []
    for lap in range(10):
        known = STEP * np.arange(0, PLACES - 1, 3) + rng.uniform(0, 1)
        frames += street.drive(known, y=rng.uniform(-0.5, 0.5), dusk=lap % 3 == 2).frames
        if lap in (2, 7):
            frames += beyond.drive(100 + STEP * np.arange(12) + lap / 20).frames
    frames = [replace(frame, stamp=None, pose=None) for frame in frames]
    map = extend_map_by_new(path, Source("laps", frames))
    assert 12 <= len(map) - PLACES <= 12 + PLACES // 10
    localizer = Localizer(map)
    assert [localizer.localize(beyond.view(103 + STEP * i)) for i in range(4)][-1].accepted


def test_a_known_stretch_that_looks_different_is_added(street_map, street, tmp_path):
    path, rebuilt = shutil.copytree(street_map, tmp_path / "map"), Street(60, seed=9)
    positions = STEP * np.arange(32)
    frames = street.drive(positions).frames
    frames[10:22] = rebuilt.drive(positions).frames[10:22]
    write_bag(Source("", frames, frame_id="map"), tmp_path / "bag")
    for _ in range(2):
        vpr("map", "extend", path, tmp_path / "bag", "--only-new")
        added = [place.pose[0] for place in Map(path).places()[PLACES:]]
        assert added == pytest.approx(positions[10:22])
    assert Map(path).database.loops(range(99)) == [(PLACES, 9), (PLACES + 11, 22)]
