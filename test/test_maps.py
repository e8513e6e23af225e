"""Maps survive kills, full disks and other writers, and say so when they did not."""

import resource
import shutil
import sqlite3
import subprocess

import numpy as np
import pytest

from support import PLACES, ROOT, VPR, linked, localize, refusal, vpr
from vpr_ros.maps import arrays, indexer, locks
from vpr_ros.maps.build import build_map, update_map
from vpr_ros.maps.database import FORMAT, Database
from vpr_ros.maps.map import Map
from vpr_ros.sources.folder import image_files
from vpr_ros.sources.opening import open_source
from vpr_ros.techniques.hog import Hog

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


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("owner", "name", "calls"),
    [
        (Database, "execute", 30),
        (arrays.ArrayWriter, "append", 20),
        (arrays, "checksum", 1),
        (Database, "put", 0),
    ],
)
def test_an_interrupted_extension_leaves_the_old_map(
    own_map, dusk, owner, name, calls, monkeypatch
):
    old, original, countdown = Map(own_map).id, getattr(owner, name), iter(range(calls, -1, -1))

    def failing(*arguments):
        if not next(countdown, 0):
            raise Killed
        return original(*arguments)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, name, failing)
        update_map(own_map, open_source(dusk))
    assert Map(own_map).id == old and Map(own_map).pending in (0, PLACES)
    assert update_map(own_map).pending == 0 and len(list(own_map.iterdir())) == 2


def test_a_full_disk_leaves_the_old_map(own_map, dusk):
    old, limit = Map(own_map).id, (own_map / "map.db").stat().st_size + 100_000
    done = subprocess.run(
        [*VPR, "map", "extend", own_map, dusk],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert (Map(own_map).id, Map(own_map).pending) == (old, 0)


def test_an_update_resumes_where_it_stopped(own_map, monkeypatch):
    expected, original, calls = np.array(Map(own_map).arrays("hog")["codes"]), Hog.describe, []

    def describe(self, features):
        calls.append(None)
        if len(calls) == 30:
            raise Killed
        return original(self, features)

    monkeypatch.setattr(indexer, "CHECKPOINT", 8)
    monkeypatch.setattr(Hog, "describe", describe)
    with pytest.raises(Killed):
        update_map(own_map)
    before = len(calls)
    assert np.array_equal(update_map(own_map).arrays("hog")["codes"], expected)
    assert len(calls) - before == PLACES - 24


def test_the_survey_finds_recordings_second_visits_and_stops(street_map, day, tmp_path):
    files = image_files(day)
    map = shutil.copytree(street_map, tmp_path / "map")
    again = linked(files[:20] + files[19:20] * 5 + files[20:], tmp_path / "again")
    route = update_map(map, open_source(again)).route
    assert len(route) == 2 * PLACES and list(np.flatnonzero(~route.joined)) == [
        PLACES - 1,
        2 * PLACES - 1,
    ]
    assert np.mean(route.twins[:PLACES, 0] == PLACES + np.arange(PLACES)) > 0.9
    assert localize(map, day, tmp_path / "r.csv")["accepted"].mean() > 0.9


def test_the_survey_notices_a_map_in_no_order(day, tmp_path):
    shuffled = linked(np.random.default_rng(0).permutation(image_files(day)), tmp_path / "shuffled")
    assert not build_map(open_source(shuffled), tmp_path / "map").route.ordered


def test_a_place_takes_less_than_96_kb(gardens_map):
    assert Map(gardens_map).bytes() / 200 < 96_000
