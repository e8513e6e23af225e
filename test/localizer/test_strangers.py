"""Nothing is accepted in an unmapped part of the same site, and what is right is not refused."""

from functools import partial

import numpy as np
import pytest

from vpr_ros.localizer import Localizer
from vpr_ros.localizer.localizer import Scored
from vpr_ros.localizer.pipeline import Pipeline
from vpr_ros.mapping.build import build_map
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.keyframes import Motion

EDGES = [f"office_floor/edges/{node}-{(node + 1) % 7}" for node in range(7)]
ALL = slice(None)
SITES = {
    "ring_road": (["ring_road/images"], slice(30, 125), "ring_road/images", slice(135, 220)),
    "office_floor": (EDGES, ALL, "office_floor/elsewhere", ALL),
    "campus": (["campus_poses"], slice(30), "campus_poses", slice(38, 62)),
    "office_loop": (["office_loop/images"], slice(17), "office_loop/images", slice(23, 37)),
}
SETUPS = {
    "default": (["sce", "hog"], True),
    "no rerank": (["sce", "hog"], False),
    "light": (["hog"], False),
}


def frames(files):
    return [Frame("", partial(read_image, file)) for file in files]


def localizer_of(files, folder):
    return Localizer(build_map(Source("", frames(files)), folder / "map"))


def scored(localizer, files):
    return [each.scored for each in localizer.score_all(frames(files))]


def drive(localizer, views, setup="default"):
    techniques, rerank = SETUPS[setup]
    pipeline = Pipeline(None, localizer.pipeline.route, techniques, MatchSettings(rerank=rerank))
    own = (
        Scored({name: each for name, each in v.scores.items() if name in techniques}, v.consensus)
        for v in views
    )
    return [pipeline.locate_now(view, Motion()) for view in own]


def shaken(image, count):
    """What a parked robot with a running motor sees."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        moved = np.roll(image, rng.integers(-3, 4, 2), (0, 1))
        yield (
            (moved + 3 * rng.standard_normal((*image.shape[:2], 1))).clip(0, 255).astype(np.uint8)
        )


@pytest.mark.parametrize("site", SITES)
def test_an_unmapped_part_of_the_site_is_never_accepted(data, site, tmp_path):
    folders, mapped, folder, driven = SITES[site]
    files = [file for name in folders for file in image_files(data / name)]
    localizer = localizer_of(files[mapped], tmp_path)
    views = scored(localizer, image_files(data / folder)[driven])
    parking = [view for view in views[::7] for _ in range(6)]
    for setup in SETUPS:
        for order in (views, views[::-1], parking):
            assert not any(match.accepted for match in drive(localizer, order, setup)), setup


def test_a_robot_that_is_carried_from_the_map_to_a_look_alike_road_is_lost(data, tmp_path):
    files = image_files(data / "ring_road" / "images")
    localizer = localizer_of(files[30:125:2], tmp_path)
    mapped, unmapped = scored(localizer, files[31:71:2]), scored(localizer, files[135:220])
    for start in range(0, 70, 4):
        matches = drive(localizer, mapped + unmapped[start : start + 15])
        assert matches[19].accepted and not any(match.accepted for match in matches[20:])


def test_a_forest_in_snow_is_found_at_any_pace(data, tmp_path):
    localizer = localizer_of(image_files(data / "stromovka" / "summer"), tmp_path)
    views = scored(localizer, image_files(data / "stromovka" / "winter"))
    steady = np.arange(len(views))
    stop_go = steady.repeat(np.where(steady % 10 == 9, 8, 1))
    for order in (steady, steady.repeat(2), stop_go):
        matches = drive(localizer, [views[i] for i in order])
        errors = np.abs([match.place for match in matches] - order)
        accepted = np.array([match.accepted for match in matches])
        assert np.mean(accepted & (errors <= 2)) >= 0.8 and errors[accepted].max() <= 5


@pytest.mark.parametrize("place", [7, 57, 107, 182])
def test_a_robot_that_boots_parked_is_accepted_and_stays_so(data, gardens_map, place):
    localizer = Localizer(Map(gardens_map))
    image = read_image(image_files(data / "gardens_point" / "day_left")[place])
    matches = [localizer.localize(view) for view in shaken(image, 15)]
    assert all(match.accepted and abs(match.place - place) <= 1 for match in matches[2:])


@pytest.mark.parametrize("candidates", [1, 5])
def test_a_few_candidates_are_enough_in_the_light_of_the_map(data, gardens_map, candidates):
    localizer = Localizer(Map(gardens_map), MatchSettings(candidates=candidates))
    image = read_image(image_files(data / "gardens_point" / "day_left")[57])
    assert all(localizer.localize(view).accepted for view in shaken(image, 8))


def test_a_robot_that_parks_at_night_stays_accepted(data, gardens_map):
    localizer = Localizer(Map(gardens_map))
    night = [read_image(f) for f in image_files(data / "gardens_point" / "night_right")[20:40]]
    assert [localizer.localize(image) for image in night][-1].accepted
    assert all(localizer.localize(view).accepted for view in shaken(night[-1], 40))


@pytest.mark.parametrize("place", [39, 75, 110, 160])
def test_a_parked_robot_is_accepted_again_after_each_passer_by(data, gardens_map, place):
    localizer = Localizer(Map(gardens_map))
    files = image_files(data / "gardens_point" / "night_right")[place - 15 : place + 1]
    assert [localizer.localize(read_image(file)) for file in files][-1].accepted
    for view in shaken(read_image(files[-1]), 4):
        for left in range(0, 400, 100):
            hidden = view.copy()
            hidden[30:, left : left + 260] = 40
            localizer.localize(hidden)
        match = localizer.localize(view)
        assert match.accepted and match.confidence >= 0.5 and abs(match.place - place) <= 2


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_map_of_a_few_places_knows_them_from_the_rest(data, count, tmp_path):
    files = image_files(data / "gardens_point" / "day_left")
    docks = files[10 : 10 + 30 * count : 30]
    localizer = localizer_of(docks, tmp_path)
    for place, file in enumerate(docks):
        localizer.reset()
        matches = [localizer.localize(view) for view in shaken(read_image(file), 4)]
        assert all(match.accepted and match.place == place for match in matches[2:])
    localizer.reset()
    elsewhere = drive(localizer, scored(localizer, files[130::3]))
    assert all(0 <= match.confidence < 0.5 and not match.accepted for match in elsewhere)
