"""Several cameras as one belief, and return trips."""

import math
from dataclasses import replace

import numpy as np
import pytest
import two_cameras
from two_cameras import drive

from support import STEP, localize, refusal, vpr
from vpr_ros.common.camera import Camera
from vpr_ros.common.geometry import Pose
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map, extend_map
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import Route
from vpr_ros.sources.export import write_bag, write_folder
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions

OUT = STEP * np.arange(20)
BACK = OUT[16:4:-1] + 0.4
BLACK = np.zeros((480, 640, 3), np.uint8)


def errors(map, source):
    """Metres and degrees of each frame, or infinity if it is not accepted."""
    found = [
        frame.pose.separation(match.estimate.pose) if match.accepted else (np.inf, np.inf)
        for frame, match in Localizer(Map(map)).run(source.frames)
    ]
    return np.array(found) * [1, 180 / math.pi]


def test_a_bag_of_two_cameras_gives_a_recording_for_each(rig_map):
    map = Map(rig_map)
    assert [(each.places, each.poses) for each in map.database.recordings()] == [(20, 20)] * 2
    assert Route.of(map).leads_on.sum() == 2 * 19 and map.points.are_usable(np.arange(40)).all()


@pytest.mark.parametrize("cameras", ["both", "front", "front, not named"])
def test_the_way_back_has_the_right_pose(rig_map, cameras):
    back = drive(BACK, y=0.3, returning=True, calibrated=True, cameras=1 + (cameras == "both"))
    if cameras == "front, not named":
        back = replace(back, frames=[replace(frame, camera=Camera()) for frame in back.frames])
    assert (errors(rig_map, back) < [0.05, 0.3]).all()


def test_the_rear_camera_finds_the_way_back_on_a_map_of_the_front_one(street_map):
    found = errors(street_map, drive(BACK, returning=True))
    assert (found[2:] < [1, 1]).all() and not (np.isfinite(found) & (found > [1, 1])).any()


def test_the_track_holds_while_either_camera_is_covered(rig_map):
    frames = drive(OUT[2:18] + 0.3).frames
    frames = [replace(f, camera=replace(f.camera, uncalibrated=True)) for f in frames]
    frames[4:9] = [replace(frame, load=BLACK.view) for frame in frames[4:9]]
    frames[11:14] = [replace(frame, others=(None,)) for frame in frames[11:14]]
    found = errors(rig_map, replace(drive([]), frames=frames))
    assert (found[1:] < [1, 1]).all()


def test_the_rear_camera_tells_apart_what_looks_the_same_ahead(tmp_path):
    """Two stretches have the very same view ahead. The map has no poses."""
    ahead = [*OUT[:10], *OUT[:10]]
    frames = [
        replace(front, pose=None, others=(replace(frame.others[0], pose=None),))
        for front, frame in zip(drive(ahead).frames, drive(OUT).frames, strict=True)
    ]
    map = build_map(replace(drive([]), frames=frames, count=20), tmp_path / "map")
    for start in (2, 12):
        localizer = Localizer(map)
        for frame in frames[start : start + 3]:
            match = localizer.localize_all([(f.load(), f.camera) for f in (frame, *frame.others)])
        assert match.accepted and match.place == 2 * (start + 2)


def test_folders_pair_in_order_and_each_needs_its_mounting(tmp_path):
    front = write_folder(drive(OUT[:6]), tmp_path / "front")
    rear = write_folder(drive(OUT[:6], returning=True), tmp_path / "rear")
    build = "map", "build", front, "--out", tmp_path / "map", "--preset", "light"
    assert "needs its mounting" in refusal(*build, "--other-cameras", rear)
    both = "--other-cameras", rear, "--mounting", "0 0 0 0 0 0; 0 0 0 0 0 3.14"
    assert "for each of 2 cameras" in refusal(*build, *both[:3], "0 0 0 0 0 0")
    assert "yaw 180°" in vpr(*build, *both)
    assert localize(tmp_path / "map", front, tmp_path / "r.csv", *both)["place"][3] == 6
    (rear / "5.jpg").unlink()
    assert "differ in their number" in refusal(*build, *both, "--force")


def test_the_same_drive_is_not_added_twice(own_map, tmp_path):
    write_bag(drive(OUT[:3]), tmp_path / "bag")
    for _ in range(2):
        source = open_source(tmp_path / "bag", SourceOptions(topic="/image, /camera_1/image"))
        map = extend_map(own_map, source)
    assert [each.places for each in map.database.recordings()] == [40, 3, 3]
    assert Pose.of(map.camera(41).mounting).travel(Pose.of(two_cameras.REAR.mounting)) < 1e-5
