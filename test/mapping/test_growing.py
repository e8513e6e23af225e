"""A map grows by what is added, and keeps its id."""

import shutil

import numpy as np
import pytest

from support import PLACES, STEP, linked, localize, refusal, vpr
from vpr_ros.benchmarks.generated import with_distractors
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map, extend_map, update_map
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import Route
from vpr_ros.sources.folder import image_files
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.street import Street
from vpr_ros.techniques.hog import Hog


@pytest.fixture
def further():
    """Beyond the end of the mapped street."""
    street = Street(300)
    return lambda start, count: street.drive(150 + STEP * np.arange(start, start + count))


def array_files(map):
    return {file.name: file.read_bytes() for file in map.glob("index-*/*.bin")}


def test_only_the_new_places_are_described_and_appended(own_map, further, monkeypatch):
    old, files, extract, calls = Map(own_map), array_files(own_map), Hog.extract, []
    monkeypatch.setattr(Hog, "extract", lambda *a: calls.append(None) or extract(*a))
    new = extend_map(own_map, further(0, 10))
    assert len(calls) == 10
    assert (new.id, new.revision, len(new)) == (old.id, old.revision + 1, PLACES + 10)
    assert all(array_files(own_map)[name].startswith(data) for name, data in files.items())
    assert [s["rows"] for s in new.manifest["arrays"]["hog/codes"]["segments"]] == [PLACES, 10]
    assert len(old.arrays("hog")["codes"]) == PLACES, "an open revision does not change"
    matches = Localizer(new).run(further(0, 10).frames)
    assert [match.place for _, match in matches] == list(range(PLACES, PLACES + 10))


def test_it_is_fitted_again_when_outgrown_or_on_update(own_map, further):
    id = Map(own_map).id
    assert extend_map(own_map, further(0, 20)).manifest["fit"] == {"revision": 1, "places": PLACES}
    assert extend_map(own_map, further(20, 1)).manifest["fit"] == {"revision": 3, "places": 61}
    assert extend_map(own_map).revision == 3, "there is nothing to do"
    updated = update_map(own_map)
    assert (updated.id, updated.manifest["fit"]["revision"]) == (id, 4)
    assert len(list(own_map.iterdir())) == 2


def test_other_settings_or_damaged_arrays_are_not_appended_to(own_map, further):
    (file,) = own_map.glob("*/hog.codes.bin")
    file.write_bytes(b"x" + file.read_bytes()[1:])
    assert extend_map(own_map, further(0, 2)).manifest["fit"]["places"] == PLACES + 2
    published = extend_map(own_map, further(2, 2), {"hog": {"published": True}})
    assert published.arrays("hog")["codes"].shape == (PLACES + 4, 35721)


def test_a_damaged_later_segment_is_noticed(own_map, further):
    extend_map(own_map, further(0, 2))
    (file,) = own_map.glob("*/hog.codes.bin")
    file.write_bytes(file.read_bytes()[:-2] + b"xy")
    assert "was changed" in refusal("map", "info", own_map)


def test_a_large_maps_index_grows_with_it(light_map, further, tmp_path):
    large = with_distractors(Map(light_map), 2100, tmp_path / "large")
    grown = extend_map(large.path, further(0, 5))
    assert len(grown.arrays("hog")["reduced"]) == 2105
    assert np.array_equal(grown.arrays("hog")["axes"], large.arrays("hog")["axes"])
    assert Localizer(grown).localize(further(3, 1).frames[0].load()).place == 2103


@pytest.mark.parametrize("again", [18, PLACES], ids=["appended", "fitted again"])
def test_the_survey_finds_recordings_revisits_and_stops(street_map, day, again, tmp_path):
    files, map = image_files(day)[:again], shutil.copytree(street_map, tmp_path / "map")
    second = linked(files[:10] + files[9:10] * 2 + files[10:], tmp_path / "again")
    route = Route.of(extend_map(map, open_source(second)))
    assert len(route) == PLACES + again
    assert list(np.flatnonzero(~route.leads_on)) == [PLACES - 1, PLACES + again - 1]
    assert np.mean(route.revisits[:again, 0] == PLACES + np.arange(again)) > 0.9
    assert np.mean(route.revisits[PLACES:, 0] == np.arange(again)) > 0.9
    assert localize(map, day, tmp_path / "r.csv")["accepted"].mean() > 0.9


def test_the_survey_notices_a_map_in_no_order(day, tmp_path):
    shuffled = linked(np.random.default_rng(0).permutation(image_files(day)), tmp_path / "shuffled")
    assert not Route.of(build_map(open_source(shuffled), tmp_path / "map")).ordered


def test_a_map_built_in_two_parts_is_as_good_as_one_built_at_once(data, gardens_map, tmp_path):
    """The second part is the largest that the first one's fit is kept for."""
    files, map = image_files(data / "gardens_point" / "day_left"), tmp_path / "map"
    vpr("map", "build", linked(files[:134], tmp_path / "first"), "--out", map)
    vpr("map", "extend", map, linked(files[134:], tmp_path / "second"))
    assert Map(map).manifest["fit"]["places"] == 134

    def recall_and_found(map):
        result = localize(map, data / "gardens_point" / "night_right", tmp_path / "r.csv")
        right = np.abs(result["place"] - range(200)) <= 2
        return np.array([right.mean(), (right & (result["accepted"] == 1)).mean()])

    in_parts, at_once = recall_and_found(map), recall_and_found(gardens_map)
    print(in_parts, at_once)
    assert (in_parts >= at_once - 0.02).all()
