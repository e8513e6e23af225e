"""Poses from geometry, and what is left where it fails."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support import STEP, assert_metric, localize, pose_of, through, vpr
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.camera import Camera
from vpr_ros.common.geometry import Pose, deviations
from vpr_ros.localizer import Localizer
from vpr_ros.localizer.correction import Correction
from vpr_ros.localizer.positioning import Estimate
from vpr_ros.mapping.build import build_map, extend_map
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.sources.export import write_folder
from vpr_ros.sources.frames import Source
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions
from vpr_ros.sources.street import CAMERA, Street
from vpr_ros.techniques.registry import recipe

TARGETS = {"kitchen": (0.95, 0.01, 0.4), "flight_room": (0.95, 0.02, 0.5), "castle": (1, 0.04, 0.1)}


@pytest.mark.parametrize("coarse", [False, True], ids=["metric", "coarse"])
@pytest.mark.parametrize("site", TARGETS)
def test_poses_are_accurate_and_their_uncertainty_is_true(data, judge, site, coarse):
    posed, metres, degrees = TARGETS[site]
    limits = [f"--posed={posed}", f"--metres={metres}", f"--degrees={degrees}"]
    assert "holds" in judge("poses", data / "posed" / site, *(["--coarse"] if coarse else limits))


@pytest.fixture
def localizer(metric_map):
    return Localizer(Map(metric_map))


def test_the_first_frame_is_accepted_wherever_the_robot_is_put(localizer, street):
    for x, y in [(4.1, 1.5), (22.3, -1), (11.2, 0.4)]:
        match = localizer.localize(street.view(x, y))
        assert abs(match.place - x / STEP) <= 1
        assert_metric(match, x, y)
        assert match.candidates[0] == match.place and len(match.inliers) >= 70


def test_a_parked_robot_stays_accepted(localizer, street):
    assert all(localizer.localize(street.view(9.4, 0.8)).metric for _ in range(30))


def test_another_street_gets_no_metric_pose(localizer):
    other = Street(40, seed=1)
    assert not any(localizer.localize(other.view(x)).metric for x in np.arange(0, 30, 1.5))


def test_a_poster_of_a_mapped_place_does_not_put_the_robot_there(localizer, street):
    image = Street(40, seed=1).view(5)
    image[150:290, 170:310] = street.view(9)[150:290, 170:310]
    assert not localizer.localize(image).metric


@pytest.mark.parametrize("recordings", [1, 2])
def test_a_view_that_two_parts_of_the_map_verify_is_not_accepted(recordings, street, tmp_path):
    here = list(street.drive(STEP * np.arange(12), calibrated=True).frames)
    twin = [replace(frame, pose=Pose.planar(0, 50, 0) @ frame.pose) for frame in here]
    first = here + twin if recordings == 1 else here
    map = build_map(Source("a", first, frame_id="map"), tmp_path / "map", recipe("light"))
    if recordings == 2:
        map = extend_map(map.path, Source("b", twin, frame_id="map"))
    localizer = Localizer(map)
    assert not any(localizer.localize(street.view(x, 0.2)).accepted for x in np.arange(1, 15, 1.3))


def test_two_passes_of_one_route_are_one_location(street, tmp_path):
    passes = [street.drive(STEP * np.arange(10), y, calibrated=True) for y in (0, 0.5)]
    map = extend_map(build_map(passes[0], tmp_path / "map", recipe("light")).path, passes[1])
    assert Localizer(map).localize(street.view(6.2, 0.2)).metric


@pytest.mark.parametrize(
    "lens",
    [
        Calibration((752, 480), (520.0, 520.0), (380.0, 290.0), (-0.25, 0.07, 0.001, 0, 0)),
        Calibration((1024, 768), (640.0, 640.0), (500.0, 460.0), (-0.02, 0.01, 0, 0), fisheye=True),
        CAMERA.calibration.resized((320, 240)),
    ],
    ids=["distorted", "fisheye", "small"],
)
def test_another_lens_on_another_mounting(localizer, street, lens):
    turn = Rotation.from_rotvec([0.05, -0.15, 0.1])
    optical = Pose.planar(10.3, 0.5, 0) @ CAMERA.in_base @ pose_of(np.zeros(3), turn)
    base = Pose.planar(9.9, 0.2, 2.5)
    camera = Camera(lens, tuple((base.inverse() @ optical).values()))
    match = localizer.localize(through(lens, street.view(10.3, 0.5), turn), camera=camera)
    assert match.metric and match.estimate.pose.travel(base) < 0.05


def posed(data, site, part):
    folder = data / "posed" / site
    files = {"poses": str(folder / f"{part}.csv"), "camera": str(folder / "camera.yaml")}
    return list(open_source(folder / part, SourceOptions(**files)).frames)


def test_another_lens_that_passes_for_the_maps_misleads_nobody(data, tmp_path, caplog):
    source = Source("room", posed(data, "flight_room", "map"), frame_id="map")
    localizer = Localizer(build_map(source, tmp_path / "map", recipe("light")))
    for frame in posed(data, "flight_room", "query"):
        if found := localizer.localize(frame.load()[60:420, 94:658]).estimate:
            assert found.pose.separation(frame.pose)[0] < 4 * deviations(found.covariance)[0]
    assert caplog.text.count("do not fit the camera's calibration") == 1


def test_a_real_room_that_is_in_the_map_twice_gives_no_metric_pose(data, tmp_path):
    room = posed(data, "kitchen", "map")
    twin = [replace(frame, pose=Pose.planar(30, 0, 0) @ frame.pose) for frame in room]
    map = build_map(Source("rooms", room + twin, frame_id="map"), tmp_path / "map", recipe("light"))
    assert not any(match.metric for _, match in Localizer(map).run(posed(data, "kitchen", "query")))


def test_a_camera_that_is_rolled(localizer, street):
    turn = Rotation.from_rotvec([0, 0, 0.6])
    match = localizer.localize(through(CAMERA.calibration, street.view(10.3), turn))
    expected = Pose.planar(10.3, 0, 0) @ CAMERA.in_base @ pose_of(np.zeros(3), turn)
    assert match.metric and (match.estimate.pose @ CAMERA.in_base).travel(expected) < 0.05


def test_where_geometry_fails_the_track_goes_on_with_a_coarse_pose(localizer, street):
    first = [localizer.localize(street.view(x, 1)) for x in (3, 4.5, 6)]
    positions = np.arange(7.5, 20, 1.5)
    blurred = [
        localizer.localize(cv2.GaussianBlur(street.view(x, 1), (0, 0), 6)) for x in positions
    ]
    assert all(match.metric for match in first) and not any(match.metric for match in blurred)
    accepted = [(match, x) for match, x in zip(blurred, positions, strict=True) if match.accepted]
    assert len(accepted) > len(blurred) / 2
    for match, x in accepted:
        metres, _ = match.estimate.pose.separation(Pose.planar(x, 1, 0))
        assert metres < 2 * deviations(match.estimate.covariance)[0]


def test_a_coarse_pose_is_that_of_the_base_when_the_camera_faces_backwards(localizer, street):
    backwards = Pose.planar(-0.4, 0, np.pi) @ CAMERA.in_base
    camera = Camera(mounting=tuple(backwards.values()), uncalibrated=True)
    *_, match = (localizer.localize(street.view(x), camera=camera) for x in (3, 4.5, 6, 7.5))
    assert not match.metric and match.estimate.pose.travel(Pose.planar(7.1, 0, np.pi)) < 0.5


def test_geometry_can_be_switched_off(metric_map, street):
    localizer = Localizer(Map(metric_map), MatchSettings(metric=False))
    *_, match = (localizer.localize(street.view(x)) for x in (3, 4.5, 6, 7.5))
    assert match.estimate and not match.metric


def test_the_csv_and_the_evaluation_have_the_metric_pose(metric_map, street, tmp_path):
    positions = np.arange(2, 12, 1.1)
    query = write_folder(street.drive(positions, 1), tmp_path / "query")
    rows = localize(metric_map, query, tmp_path / "r.csv")
    assert set(rows["metric"]) == {"1"} and rows["x"].astype(float) == pytest.approx(
        positions, abs=0.03
    )
    assert (rows["sigma_m"].astype(float) < 0.1).all() and (
        rows["sigma_deg"].astype(float) < 1
    ).all()

    (poses := tmp_path / "poses.csv").write_text("".join(f"{x},1\n" for x in positions))
    vpr("eval", metric_map, query, "--query-poses", poses, "--json", tmp_path / "r.json")
    methods = json.loads((tmp_path / "r.json").read_text())["methods"]
    assert (methods["adaptive+ncgm+pnp"]["0.25m/2deg"], methods["sce"]["0.25m/2deg"]) == (1, 0)


def test_map_to_odom_keeps_a_metric_pose_until_the_odometry_has_drifted_or_is_wrong():
    def update(x, y, sigma, odometry):
        estimate = Estimate("map", Pose.planar(x, y, 0), np.eye(6) * sigma**2)
        correction.update(estimate, Pose.planar(odometry, 0, 0))
        return list(correction.odom_in_map.position[:2])

    correction = Correction()
    assert update(10, 0, 0.01, odometry=0) == [10, 0]
    assert update(11, 0.6, 0.7, odometry=1) == [10, 0], "coarse"
    assert update(30, 0.6, 0.7, odometry=20) == [10, 0.6], "coarse, but after a long way"
    assert update(31, 0.1, 0.01, odometry=21) == [10, 0.1]
    assert update(71, 0, 0.7, odometry=21) == [50, 0], "carried"
