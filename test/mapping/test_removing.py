"""Removed places are gone from the disk and from every answer. The others keep their numbers."""

import os
import pty
import shutil
import subprocess

import numpy as np
import pytest

from support import PLACES, ROOT, STEP, VPR, assert_metric, localize, refusal, vpr
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import extend_map, update_map
from vpr_ros.mapping.removing import remove_places
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def pieces(data):
    """Short enough to lie within one page of the database, and clear of a JPEG's tables."""
    return [data[start : start + 64] for start in range(1000, len(data) - 64, 1000)]


@pytest.mark.parametrize("released", [False, True])
def test_pictures_descriptors_and_labels_are_gone_from_the_disk(street_map, released, tmp_path):
    source = ROOT / "test" / "maps" / "format-1" if released else street_map
    path = shutil.copytree(source, tmp_path / "map")
    vpr("map", "label", path, 2, "a secret")
    before = Map(path)
    pictures = {place: before.database.image(place) for place in range(len(before))}
    secrets = [b"a secret", *pieces(before.arrays("sce")["local"][2].tobytes())]
    secrets += [piece for place in (0, 2, 3) for piece in pieces(pictures[place])]
    others = b"".join(pictures[place] for place in pictures if place not in (0, 2, 3))
    secrets = [secret for secret in secrets if secret not in others]  # such as a piece of sky
    stored = on_disk(path)
    assert len(secrets) > 50 and np.mean([secret in stored for secret in secrets]) > 0.9
    size = before.bytes()

    assert "erased 3 places (0,2-3)" in vpr(
        "map", "remove", path, "--places", "0", "--places", "2 - 3"
    )
    after, everything = Map(path), on_disk(path)
    assert not any(secret in everything for secret in secrets) and after.bytes() < size
    assert (after.id, len(after)) == (before.id, len(before))
    assert all(
        after.database.image(place.id) == pictures[place.id] for place in after.kept_places()
    )


def test_no_matcher_names_a_removed_place_and_the_others_keep_their_numbers(own_map, day_images):
    map = remove_places(own_map, range(10, 25))
    for matcher in ("adaptive", "single", "music", "seqslam", "mpf"):
        localizer = Localizer(map, MatchSettings(matcher=matcher))
        matches = [localizer.localize(image) for image in day_images]
        assert not {*range(10, 25)} & {place for match in matches for place in match.candidates}
        assert [matches[place].place for place in (8, 39)] == [8, 39], matcher


def test_a_removal_outlives_an_extension_and_an_update(own_map, street, day, tmp_path):
    remove_places(own_map, range(30, PLACES))
    assert len(extend_map(own_map, street.drive(STEP * np.arange(35, PLACES)))) == PLACES + 5
    for _ in range(2):
        places = localize(own_map, day, tmp_path / "r.csv")["place"]
        assert list(places[-3:]) == [42, 43, 44] and not {*places} & {*range(30, PLACES)}
        update_map(own_map)

    assert "erased 5 places (40-44)" in vpr("map", "remove", own_map, "--recording", 1)
    assert "recording 1" not in vpr("map", "info", own_map)
    assert "gone already" in vpr("map", "remove", own_map, "--recording", 1)


def test_the_points_of_other_places_stay_and_an_open_reader_carries_on(
    metric_map, street, tmp_path
):
    path = shutil.copytree(metric_map, tmp_path / "map")
    before = Map(path)
    reader = Localizer(before)
    after = remove_places(path, range(4, 12))
    assert after.points.of(8) is None
    assert np.array_equal(after.points.of(15).pixels, before.points.of(15).pixels)
    assert_metric(Localizer(after).localize(street.view(22.9)), 22.9)
    assert not any(reader.localize(street.view(STEP * place)).accepted for place in range(6, 10))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "either --places or --recording"),
        (("--places", "1", "--recording", 0), "either --places or --recording"),
        (("--places", "30-40"), "no place 40"),
        (("--places", "0-99999999999"), "no place 99999999999"),
        (("--places", "9-3"), "'9-3' is neither"),
        (("--places", ","), "',' is neither"),
        (("--places", "0-39"), "would leave no place"),
        (("--recording", 0), "would leave no place"),
        (("--recording", 1), "no recording 1"),
    ],
)
def test_a_mistake_erases_nothing(own_map, arguments, cause):
    before = on_disk(own_map)
    assert cause in refusal("map", "remove", own_map, *arguments)
    assert on_disk(own_map) == before


def test_a_dry_run_and_a_no_on_a_terminal_erase_nothing(own_map):
    before = on_disk(own_map)
    assert "would erase 10 places" in vpr("map", "remove", own_map, "--places", "5-14", "--dry-run")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    command = [*VPR, "map", "remove", own_map, "--places", "5-14"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    assert done.returncode == 1 and "Erase 10 places (5-14)" in done.stdout
    assert on_disk(own_map) == before
