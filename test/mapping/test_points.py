"""The points of calibrated maps, and the check of their poses."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support import MOUNTING, ROOT, STEP, assert_metric, calibration_file, refusal, through, vpr
from vpr_ros.common.geometry import Pose, deviations
from vpr_ros.localizer import Localizer
from vpr_ros.mapping import calibrating, publishing
from vpr_ros.mapping.build import build_map, extend_map
from vpr_ros.maps.map import Map
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.street import CAMERA, HALF_WIDTH
from vpr_ros.techniques.registry import recipe
from vpr_ros.verification.landmarks import MapLandmarks


def light(frames, tmp_path):
    return build_map(Source("street", frames, frame_id="map"), tmp_path / "map", recipe("light"))


def calibrated(street, places=14):
    return list(street.drive(STEP * np.arange(places), calibrated=True).frames)


def test_the_points_lie_on_the_walls_and_fit_the_budget(metric_map):
    map = Map(metric_map)
    places = MapLandmarks(map.database, map.points).of(range(len(map)))
    off_the_wall = np.abs(np.abs(np.vstack([place.points for place in places])[:, 1]) - HALF_WIDTH)
    assert len(places) == len(map) and (np.quantile(off_the_wall, [0.5, 0.85]) < [0.05, 0.3]).all()
    assert not map.points.contradicted() and map.bytes() / len(map) <= 128_000


def test_a_map_without_a_calibration_has_nothing_of_it(light_map, street):
    localizer = Localizer(Map(light_map))
    assert not list(light_map.rglob("geometry*")) and not localizer.pipeline.geometry
    assert localizer.score(street.view(3)).sight.grey is None


@pytest.mark.parametrize(
    "offset", [(0.7, 0, 0, 0, 0, 0), (0, 1, 0, 0, 0, 0), (0, 0, 0, 0, 0, 0.2), (40, 9, 0, 0, 0, 2)]
)
def test_a_wrong_pose_is_named_and_misleads_nobody(offset, street, tmp_path):
    frames = calibrated(street)
    frames[6] = replace(frames[6], pose=frames[6].pose.moved(np.array(offset)))
    map = light(frames, tmp_path)
    assert re.findall(r"contradict the pose of (.*) by", vpr("map", "info", map.path)) == [
        "place 6 (6.jpg)"
    ]
    match = Localizer(map).localize(street.view(6 * STEP))
    assert_metric(match, 6 * STEP)


@pytest.mark.parametrize(("wrong", "named"), [((8, 9, 10), [8, 9, 10]), (range(10, 20), [9, 10])])
def test_wrong_poses_in_a_row_do_not_vouch_for_each_other(wrong, named, street, tmp_path):
    frames = calibrated(street, 20)
    for place in wrong:
        frames[place] = replace(frames[place], pose=Pose.planar(0, 5, 0) @ frames[place].pose)
    assert light(frames, tmp_path).points.contradicted() == named


def test_poses_from_a_laser_localiser_give_poses_as_good_with_a_true_covariance(street, tmp_path):
    rng, noise = np.random.default_rng(0), np.array([0.04, 0.04, 0, 0.004, 0.004, 0.012])
    frames = [replace(f, pose=f.pose.moved(rng.normal(0, noise))) for f in calibrated(street, 20)]
    map = light(frames, tmp_path)
    localizer, positions = Localizer(map), np.arange(1, 26, 1.1)
    matches = [localizer.localize(street.view(x, 0.5)) for x in positions]
    assert all(match.metric for match in matches) and not map.points.contradicted()
    errors = [
        m.estimate.pose.separation(Pose.planar(x, 0.5, 0))
        for m, x in zip(matches, positions, strict=True)
    ]
    sigmas = [deviations(match.estimate.covariance) for match in matches]
    assert (np.median(errors, axis=0) < [0.08, 0.012]).all()
    assert (np.array(errors) < 2 * np.array(sigmas)).all()


def turning(street, x, angles):
    frames = []
    for angle in angles:
        image = through(CAMERA.calibration, street.view(x), Rotation.from_rotvec([0, -angle, 0]))
        frames.append(Frame("turn", image.view, None, Pose.planar(x, 0, angle), camera=CAMERA))
    return frames


def test_a_turn_on_the_spot_alone_stays_coarse(street, tmp_path):
    map = light(turning(street, 9, np.linspace(-0.4, 0.4, 9)), tmp_path)
    assert not map.points and "most places have no points" in vpr("map", "info", map.path)
    localizer = Localizer(map)
    assert not any(localizer.localize(map.image(place)).metric for place in range(9))


def test_a_turn_on_the_spot_borrows_from_the_way_there(street, tmp_path):
    turn = turning(street, 7 * STEP, [0.1, 0.2, 0.3])
    match = Localizer(light(calibrated(street, 8) + turn, tmp_path)).localize(turn[-1].load())
    assert match.metric and match.estimate.pose.travel(turn[-1].pose) < 0.05


def test_a_mounting_that_the_images_do_not_fit_gives_no_points(street, tmp_path):
    backwards = replace(CAMERA, mounting=tuple((Pose.planar(0, 0, 3) @ CAMERA.in_base).values()))
    map = light([replace(frame, camera=backwards) for frame in calibrated(street)], tmp_path)
    assert "the mounting or the poses do not fit" in vpr("map", "info", map.path)
    assert not Localizer(map).localize(street.view(6)).metric


def test_an_extension_gets_points_and_leaves_the_old_ones(metric_map, street, tmp_path):
    path = shutil.copytree(metric_map, tmp_path / "map")
    before = Map(path).points.of(19).distances
    map = extend_map(path, street.drive([30], calibrated=True))
    assert len(map.points.of(20).distances) > 100, "its only neighbours are the old places"
    assert (
        np.array_equal(map.points.of(19).distances, before) and map.points.check(20).metres < 0.05
    )


@pytest.fixture
def camera_options(tmp_path):
    file = calibration_file(tmp_path / "camera.yaml", CAMERA.calibration)
    return "--camera", file, "--mounting", MOUNTING


def test_a_map_is_calibrated_afterwards_and_an_open_reader_carries_on(
    street, camera_options, tmp_path
):
    old = light(street.drive(STEP * np.arange(10)).frames, tmp_path)
    assert "vpr map calibrate" in vpr("map", "info", old.path)
    assert "in 10 of 10 places" in vpr("map", "calibrate", old.path, *camera_options)
    reader, size = Localizer(Map(old.path)), old.bytes()
    assert not Localizer(old).localize(street.view(5.2, 0.6)).metric

    vpr("map", "calibrate", old.path, "--mounting", MOUNTING.replace("1.6", "1.1"))
    assert Map(old.path).bytes() < 1.05 * size, "the first points are gone"
    for localizer in (reader, Localizer(Map(old.path))):
        match = localizer.localize(street.view(5.2, 0.6))
        assert_metric(match, 5.2, 0.6)


def test_a_map_of_format_1_is_calibrated_but_not_by_mistake(camera_options, tmp_path):
    path = shutil.copytree(ROOT / "test" / "maps" / "format-1", tmp_path / "map")
    wide = calibration_file(tmp_path / "wide.yaml", replace(CAMERA.calibration, size=(640, 360)))
    assert "is for 640x360" in refusal("map", "calibrate", path, "--camera", wide)
    assert "no recording 4" in refusal("map", "calibrate", path, *camera_options, "--recording", 4)
    assert "--camera" in refusal("map", "calibrate", path) and Map(path).database.format == 1
    assert "calibrated, mounted at 0.00 0.00 1.60 m with yaw 30°" in vpr(
        "map", "calibrate", path, *camera_options
    )


def test_an_interrupted_calibration_leaves_the_map_whole(metric_map, street, tmp_path, monkeypatch):
    path = shutil.copytree(metric_map, tmp_path / "map")

    def killed(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(publishing, "next_revision", killed)
    other = replace(CAMERA, calibration=replace(CAMERA.calibration, focal=(300.0, 300.0)))
    with pytest.raises(KeyboardInterrupt):
        calibrating.calibrate_map(path, other)
    match = Localizer(Map(path)).localize(street.view(5.2, 0.6))
    assert_metric(match, 5.2, 0.6)
