"""`vpr map poses`."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from support import PLACES, STEP, assert_metric, refusal, vpr
from vpr_ros.common.geometry import Pose
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map, extend_map
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import Route
from vpr_ros.techniques.registry import recipe


def table(file, header, rows):
    file.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return file


def positions(path):
    return np.array([place.pose[:2] for place in Map(path).kept_places()])


def test_drifted_odometry_is_replaced_and_the_metric_pose_follows(street, tmp_path):
    drive = street.drive(STEP * np.arange(10), calibrated=True)
    drifted = [replace(f, pose=Pose.planar(1.3 * f.pose.position[0], 7, 0)) for f in drive.frames]
    drive = replace(drive, frames=drifted, frame_id="odom")
    before = build_map(drive, tmp_path / "map", recipe("light"))
    (file := tmp_path / "slam.txt").write_text(
        "".join(f"{1 + i} {STEP * i} 0 0 0 0 0 1\n" for i in range(10))
    )
    assert "10 places have a new pose" in vpr("map", "poses", before.path, file)
    after = Map(before.path)
    match = Localizer(after).localize(street.view(6.4, 0.3))
    assert_metric(match, 6.4, 0.3)
    assert match.estimate.frame_id == "map" and Route.of(after).spacing == pytest.approx(STEP)
    assert after.shares_fit_with(before.history[-1])


@pytest.mark.parametrize(
    ("header", "key"),
    [("place,x,y", lambda i: [i]), ("file,x,y", lambda i: [f"{i}.JPG"]), ("x,y", lambda i: [])],
)
def test_rows_pair_by_number_by_name_or_in_order(own_map, header, key, tmp_path):
    rows = [[*key(place), 2 * place, 5] for place in range(PLACES)]
    vpr("map", "poses", own_map, table(tmp_path / "p.csv", header, rows))
    assert positions(own_map).tolist() == [[2 * place, 5] for place in range(PLACES)]


def test_places_between_a_slams_keyframes_move_with_them(own_map, tmp_path):
    rows = [[1 + place, 0, STEP * place + place / 10, np.pi / 2] for place in range(0, 31, 5)]
    vpr("map", "poses", own_map, table(tmp_path / "p.csv", "time,x,y,yaw", rows))
    expected = [[0, STEP * place + min(place, 30) / 10] for place in range(PLACES)]
    assert positions(own_map) == pytest.approx(np.array(expected))


def test_a_file_that_names_only_some_places_needs_a_word_on_the_others(own_map, tmp_path):
    file, old = table(tmp_path / "p.csv", "file,x,y", [["4.jpg", 6, 2]]), positions(own_map)
    assert "--others" in refusal("map", "poses", own_map, file)
    copy = shutil.copytree(own_map, tmp_path / "copy")
    vpr("map", "poses", copy, file, "--others", "follow")
    assert positions(copy) == pytest.approx(np.add(old, [0, 2]))
    vpr("map", "poses", own_map, file, "--others", "keep")
    assert np.argwhere(positions(own_map) != old).tolist() == [[4, 1]]


@pytest.mark.parametrize("header", ["file", "time"])
def test_a_file_that_fits_two_recordings_needs_the_choice(own_map, street, header, tmp_path):
    old = positions(extend_map(own_map, street.drive([3, 6, 9])).path)
    rows = [[f"{i}.jpg" if header == "file" else 1 + i, i, 9] for i in range(3)]
    file = table(tmp_path / "p.csv", f"{header},x,y", rows)
    assert "--recording" in refusal("map", "poses", own_map, file)
    vpr("map", "poses", own_map, file, "--recording", 1)
    assert positions(own_map).tolist() == [*old[:PLACES].tolist(), [0, 9], [1, 9], [2, 9]]


@pytest.mark.parametrize(
    ("header", "cause"),
    [("file", "names none"), ("time", "do not overlap"), ("speed", "1 poses for 40 places")],
)
def test_a_file_of_another_map_changes_nothing(own_map, header, cause, tmp_path):
    file = table(tmp_path / "p.csv", f"{header},x,y", [[500, 1, 2]])
    assert cause in refusal("map", "poses", own_map, file) and Map(own_map).revision == 1


def test_a_list_can_be_edited_and_read_back(own_map, tmp_path):
    listed = vpr("map", "list", own_map)
    (file := tmp_path / "list.csv").write_text(listed.replace(",map,6.0,0.0,", ",map,6.0,2.5,"))
    assert "1 places have a new pose" in vpr("map", "poses", own_map, file)
    assert positions(own_map)[4].tolist() == [6, 2.5]
    file.write_text(listed.replace("4,0,4.jpg", "4,0,5.jpg"))
    assert "place 4 is not 5.jpg" in refusal("map", "poses", own_map, file)


def test_a_few_fixes_do_not_erase_the_other_poses(own_map, tmp_path):
    file = table(tmp_path / "p.csv", "file,lat,lon", [["0.jpg", 50, 8], ["1.jpg", 50.0001, 8]])
    assert "cannot keep theirs" in refusal("map", "poses", own_map, file, "--others", "keep")
