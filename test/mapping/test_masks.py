"""Pixels that show no place are learned, shown, replaced and left out."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from support import STEP, refusal, vpr
from vpr_ros.common.masking import Mask
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map, extend_map
from vpr_ros.maps.map import Map
from vpr_ros.sources.frames import Source
from vpr_ros.sources.street import Street
from vpr_ros.techniques.registry import recipe

BODY = np.zeros((480, 640), bool)
BODY[:, :130] = BODY[:70] = True
LOAD = Street(20, seed=3).view(4)[::-1].copy()


def with_body(image):
    return np.where(BODY[..., None], (LOAD * (image.mean() / 150)).clip(0, 255), image).astype("u1")


def drive(street, positions):
    frames = street.drive(positions).frames
    return Source("street", [replace(f, load=with_body(f.load()).view) for f in frames])


@pytest.fixture(scope="module")
def body_map(street, tmp_path_factory):
    out = tmp_path_factory.mktemp("body") / "map"
    return build_map(drive(street, STEP * np.arange(30)), out, recipe("light"))


def test_the_body_is_learned_and_shown(body_map, tmp_path):
    said = vpr("map", "info", body_map.path, "--mask", tmp_path / "mask.png")
    assert "pixels are left out (learned)" in said and re.search(r"\|#{5}.*\|", said)
    masked = cv2.resize(cv2.imread(str(tmp_path / "mask.png"), 0), (640, 480)) < 128
    assert masked[BODY].mean() > 0.9


def test_what_is_under_the_mask_does_not_count(body_map, street):
    localizer, image = Localizer(body_map), with_body(street.view(9))
    hidden = cv2.resize(body_map.mask.masked.astype("u1"), (640, 480))
    other = np.where(cv2.erode(hidden, np.ones((5, 5)))[..., None], 255 - image, image)
    assert localizer.score(other).scores["hog"] == pytest.approx(
        localizer.score(image).scores["hog"]
    )


def test_a_parked_robot_masks_nothing(street, tmp_path):
    frames = street.drive(5 + 0.003 * np.arange(30))
    assert not build_map(frames, tmp_path / "map", recipe("light")).mask
    assert "no pixels are left out" in vpr("map", "info", tmp_path / "map")


def test_a_mask_is_replaced_kept_through_an_extension_and_learned_again(own_map, street, tmp_path):
    learned, picture = Map(own_map).mask, np.where(BODY, 0, 255).astype(np.uint8)
    cv2.imwrite(str(file := tmp_path / "mask.jpg"), picture)
    assert "32% of the pixels are left out (given)" in vpr("map", "mask", own_map, file)
    map = extend_map(own_map, drive(street, [20.2]))
    assert Localizer(map).localize(street.view(20.2)).place == len(map) - 1
    assert "(given)" in vpr("map", "update", own_map)
    assert "(given)" not in vpr("map", "mask", own_map, "--learn")
    assert bool(Map(own_map).mask) == bool(learned)

    cv2.imwrite(str(file), 0 * picture)
    assert "mask.jpg: it is 100% dark" in refusal("map", "mask", own_map, file)
    assert "either a picture or --learn" in refusal("map", "mask", own_map)


def test_specks_are_filled_in_and_cut_nothing_away(street):
    image, dots = cv2.resize(street.view(3), (320, 240)), np.zeros((240, 320), bool)
    dots[::7, ::5] = True
    restored = Mask(dots).apply(np.where(dots[..., None], 255, image).astype(np.uint8))
    assert restored.shape == image.shape and np.abs(restored - image.astype(int))[dots].mean() < 8


@pytest.mark.slow
def test_the_cameras_that_robots_carry(data, judge):
    folders = [data / "gardens_point" / part for part in ("day_left", "night_right")]
    assert "holds" in judge("cameras", *folders)
