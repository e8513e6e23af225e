"""Maps survive kills, full disks and other writers, and say so when they did not."""

import shutil
import sqlite3
import subprocess

import numpy as np
import pytest

from support import PLACES, ROOT, linked, localize, refusal, vpr
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import extend_map, update_map
from vpr_ros.maps import arrays, locks
from vpr_ros.maps.map import Map
from vpr_ros.maps.schema import FORMAT
from vpr_ros.sources.folder import image_files

LIGHT = ("--preset", "light")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_map_of_each_format_opens_and_extends(version, day, tmp_path):
    map = shutil.copytree(ROOT / "test" / "maps" / f"format-{version}", tmp_path / "map")
    result = localize(map, linked(image_files(day)[:8], tmp_path / "query"), tmp_path / "r.csv")
    assert list(result["place"]) == list(range(8)) and result["label"][3] == "bakery"
    assert Map(map).place(3).pose[0] == 4.5
    assert "16 places" in vpr("map", "extend", map, tmp_path / "query")


def test_format_1_stays_as_it_is_until_its_first_write_and_then_has_all_it_had(day, tmp_path):
    map = shutil.copytree(ROOT / "test" / "maps" / "format-1", tmp_path / "map")
    query, before = linked(image_files(day)[:8], tmp_path / "query"), contents(map)
    expected = localize(map, query, tmp_path / "r.csv")
    assert "no place 99" in refusal("map", "label", map, 99, "x")
    assert "format 1" in vpr("map", "info", map) and contents(map) == before

    old = Map(map)
    places, pictures = old.places(), [old.database.image(place) for place in range(8)]
    vpr("map", "label", map, 3, "bakery")
    new = Map(map)
    assert (new.database.format, new.id, new.places()) == (2, old.id, places)
    assert [new.database.image(place) for place in range(8)] == pictures
    assert new.database.driven_from(0) == list(range(7))
    assert new.database.camera_sizes(0) == [new.image(0).shape[1::-1]]
    assert old.places() == places, "a reader that was open carries on"
    after = localize(map, query, tmp_path / "r.csv")
    assert all(np.array_equal(after[column], expected[column]) for column in expected)


def test_format_1_takes_new_places_with_the_fit_that_it_has(street, tmp_path):
    map = shutil.copytree(ROOT / "test" / "maps" / "format-1", tmp_path / "map")
    extended = extend_map(map, street.drive([40, 41.5, 43]))
    assert (len(extended), extended.revision, extended.manifest["fit"]["revision"]) == (11, 2, 1)
    assert Localizer(extended).localize(street.view(41.5)).place == 9


def test_a_reader_that_opens_during_an_update_gets_the_new_revision(own_map, monkeypatch):
    verify = arrays.verify

    def after_an_update(*arguments):
        monkeypatch.undo()
        update_map(own_map)
        verify(*arguments)

    monkeypatch.setattr(arrays, "verify", after_an_update)
    assert Map(own_map).revision == 2


def test_a_moved_read_only_map_opens_and_stays_as_it_is(own_map, day, tmp_path):
    moved = own_map.rename(tmp_path / "my map #1 ?é%20")
    subprocess.run(["chmod", "-R", "a-w", moved], check=True)
    before = contents(moved)
    assert localize(moved, day, tmp_path / "r.csv")["accepted"].mean() > 0.9
    assert contents(moved) == before
    subprocess.run(["chmod", "-R", "u+w", moved], check=True)


def test_nothing_is_overwritten_unasked(own_map, day, tmp_path):
    old = Map(own_map).id
    assert "--force" in refusal("map", "build", day, "--out", own_map, *LIGHT)
    (tmp_path / "notes.txt").write_text("mine")
    assert "exists already" in refusal("map", "build", day, "--out", tmp_path, "--force", *LIGHT)
    assert Map(own_map).id == old
    vpr("map", "build", day, "--out", own_map, "--force", *LIGHT)
    assert Map(own_map).id != old and len(list(own_map.glob("index-*"))) == 1


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 99", "newer format 99"),
        ("DELETE FROM places WHERE id = 3", "places were deleted"),
        ("DELETE FROM places WHERE id = 39", "places were deleted"),
        ("UPDATE meta SET value = replace(value, '40', '41')", "was edited"),
    ],
)
def test_an_edited_database_is_refused(own_map, statement, cause):
    with sqlite3.connect(own_map / "map.db") as connection:
        connection.execute(statement)
    assert cause in refusal("map", "info", own_map)


@pytest.mark.parametrize("pattern", ["map.db", "*/hog.codes.bin"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b"x" + b[1:]]
)
def test_a_damaged_file_is_refused(own_map, pattern, damage):
    (file,) = own_map.glob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert "is damaged" in refusal("map", "info", own_map)
    if pattern != "map.db":
        assert f"{PLACES} places" in vpr("map", "update", own_map)


def test_settings_of_an_update_outlive_it(own_map, dusk):
    vpr("map", "update", own_map, "--set", "hog.published=true")
    vpr("map", "extend", own_map, dusk)
    assert Map(own_map).arrays("hog")["codes"].shape == (2 * PLACES, 35721)


def test_a_second_writer_is_refused(own_map, day):
    with locks.writing(own_map):
        assert "another process" in refusal("map", "extend", own_map, day)
        assert "another process" in refusal("map", "label", own_map, 0, "x")
        assert "another process" in refusal(
            "map", "build", day, "--out", own_map, "--force", *LIGHT
        )
    assert len(Map(own_map)) == PLACES


def test_a_place_takes_less_than_96_kb(gardens_map):
    assert Map(gardens_map).bytes() / 200 < 96_000
