"""Labels, and a map as a table, a folder and a picture."""

import csv
import io

import numpy as np
import pytest

from support import PLACES, STEP, localize, refusal, vpr
from vpr_ros.mapping.build import extend_map
from vpr_ros.maps.map import Map
from vpr_ros.sources.folder import read_image


def listed(*arguments):
    return list(csv.DictReader(io.StringIO(vpr("map", "list", *arguments))))


def test_a_label_covers_its_radius_also_on_later_recordings(own_map, street, day, tmp_path):
    vpr("map", "label", own_map, 10, "dock", "--radius", 3.1)
    vpr("map", "label", own_map, 13, "gate", "--radius", 1.6)
    vpr("map", "label", own_map, 9, "lamp")
    labels = localize(own_map, day, tmp_path / "r.csv")["label"]
    assert list(labels[7:16]) == ["", "dock", "lamp", "dock", "dock", "gate", "gate", "gate", ""]
    map = extend_map(own_map, street.drive([STEP * 10 - 1, STEP * 20]))
    assert [map.label(place) for place in (PLACES, PLACES + 1)] == ["dock", ""]
    vpr("map", "label", own_map, 10, "")
    assert map.label(PLACES) == ""


def test_a_radius_needs_a_pose_and_a_size(day, own_map, tmp_path):
    for radius in ("-1", "nan", "inf"):
        assert "0 or more" in refusal("map", "label", own_map, 1, "x", "--radius", radius)
    vpr("map", "build", day, "--out", tmp_path / "bare", "--preset", "light")
    assert "has no pose" in refusal("map", "label", tmp_path / "bare", 1, "x", "--radius", 2)


def test_the_list_has_the_places_that_are_left_and_their_text_stays_text(own_map):
    vpr("map", "label", own_map, 5, '=1+1, "so"')
    vpr("map", "remove", own_map, "--places", "4")
    rows = listed(own_map, "--places", "3-5")
    assert [(row["place"], row["x"], row["label"]) for row in rows] == [
        ("3", "4.5", ""),
        ("5", "7.5", '\'=1+1, "so"'),
    ]
    assert len(listed(own_map)) == PLACES - 1


def test_an_export_makes_the_same_map_and_takes_poses_back(own_map, tmp_path):
    vpr("map", "remove", own_map, "--places", "0-9")
    vpr("map", "export", own_map, "--out", tmp_path / "out")
    assert "exists already" in refusal("map", "export", own_map, "--out", tmp_path / "out")
    folder, again = tmp_path / "out" / "recording-0", tmp_path / "again"
    vpr(
        "map", "build", folder, "--poses", folder / "poses.csv", "--out", again, "--preset", "light"
    )
    assert [p.pose for p in Map(again).places()] == [p.pose for p in Map(own_map).kept_places()]
    assert np.array_equal(read_image(folder / "0000012.jpg"), Map(own_map).image(12))
    assert "0 places have a new pose" in vpr("map", "poses", own_map, folder / "poses.csv")


@pytest.mark.parametrize("suffix", ["png", "SVG"])
def test_the_picture_shows_labels_as_they_are(own_map, suffix, tmp_path):
    vpr("map", "label", own_map, 5, r"$\broken{$ <b>", "--radius", 3)
    vpr("map", "draw", own_map, "--out", file := tmp_path / f"map.{suffix}")
    if suffix == "png":
        assert read_image(file).std() > 5
    else:
        assert "&lt;b&gt;" in file.read_text()
    assert "picture format" in refusal("map", "draw", own_map, "--out", tmp_path / "map.doc")
