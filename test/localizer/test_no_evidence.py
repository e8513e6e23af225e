"""Pictures that say nothing of where the robot is."""

import cv2
import numpy as np
import pytest

from support import STEP, localize, vpr
from vpr_ros.common import images
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map
from vpr_ros.maps.map import Map
from vpr_ros.techniques.registry import recipe


def test_one_bare_wall_is_not_taken_for_another(data, tmp_path):
    folder = data / "faults" / "images"
    vpr("map", "build", folder / "wall_map", "--out", tmp_path / "map")
    result = localize(tmp_path / "map", folder / "wall_q", tmp_path / "r.csv")
    assert result["accepted"][:10].any() and set(result["place"][10:]) == {-1}


def test_a_dead_camera_with_a_clock_is_blank_and_a_dim_street_is_not(street):
    dead = np.zeros((480, 640, 3), np.uint8)
    cv2.putText(dead, "2024-05-06 12:33:10", (10, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255,) * 3, 2)
    assert images.is_blank(dead) and not images.is_blank(street.view(5) // 12)


def test_a_frozen_picture_in_a_bag_is_not_accepted_while_the_odometry_goes_on(data, tmp_path):
    bags = data / "faults" / "bags"
    vpr("map", "build", bags / "map60", "--out", tmp_path / "map")
    result = localize(tmp_path / "map", bags / "frozen", tmp_path / "r.csv")
    assert result["accepted"][10:15].all() and not result["accepted"][17:].any()


@pytest.mark.parametrize("fixture", ["street_map", "metric_map"])
def test_a_frozen_picture_counts_while_the_robot_stands_and_again_once_it_thaws(
    fixture, street, request
):
    localizer = Localizer(Map(request.getfixturevalue(fixture)))

    def accepted(places, travel):
        return [localizer.localize(street.view(STEP * p), travel).accepted for p in places]

    assert accepted(range(6), STEP)[-1] and all(accepted([5] * 3, 0.0))
    assert not any(accepted([5] * 6, STEP)[1:])
    assert accepted(range(12, 17), STEP)[-1]


@pytest.mark.parametrize("places", [1, 2, 4])
@pytest.mark.parametrize("step", [STEP, 12])
def test_a_map_of_a_few_places_gives_numbers(places, step, street, tmp_path):
    map = build_map(street.drive(step * np.arange(places)), tmp_path / "map", recipe("light"))
    match = Localizer(map).localize(street.view(0.2))
    assert 0 <= match.confidence <= 1


def test_driving_through_a_map_of_two_places_is_no_frozen_picture(street, tmp_path):
    localizer = Localizer(build_map(street.drive([9, 10]), tmp_path / "map", recipe("light")))
    assert all(localizer.localize(street.view(x), travel=1.0).place >= 0 for x in range(3, 10))


def test_a_frozen_picture_with_a_clock_is_noticed_on_a_map_of_one_place(street, tmp_path):
    localizer = Localizer(build_map(street.drive([9]), tmp_path / "map"))

    def with_clock(seconds):
        view = street.view(9).copy()
        return cv2.putText(view, f"12:33:{seconds:02}", (10, 30), 0, 1, (255,) * 3, 2)

    assert all(localizer.localize(with_clock(second), travel=0.0).accepted for second in range(3))
    driving = [localizer.localize(with_clock(second), travel=0.6) for second in range(3, 12)]
    assert {match.place for match in driving[2:]} == {-1}
