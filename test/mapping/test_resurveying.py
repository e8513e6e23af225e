"""An edit compares only the waypoints that it changes, and gives the route of a whole survey."""

import shutil

import numpy as np
import pytest

from vpr_ros.mapping import stored_similarities, survey
from vpr_ros.mapping.build import build_map, extend_map
from vpr_ros.mapping.correcting import correct_poses
from vpr_ros.mapping.removing import remove_places
from vpr_ros.matching.route import NONE, Route
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.techniques.registry import recipe

LAP, AGAIN = 400, 100  # places. The second lap repeats the last of the first
REMOVED = range(20, 25)


@pytest.fixture(scope="module")
def laps(data):
    first = [read_image(file) for file in image_files(data / "nordland" / "summer")[:LAP]]
    noise = np.random.default_rng(0).normal(0, 3, (AGAIN, *first[0].shape))
    second = (first[-AGAIN:] + noise).clip(0, 255).astype(np.uint8)
    frames = [Frame(str(i), image.view) for i, image in enumerate([*first, *second])]
    return frames[:LAP], frames[LAP:]


@pytest.fixture(scope="module")
def two_laps(laps, tmp_path_factory):
    source = Source("laps", [*laps[0], *laps[1]])
    return build_map(source, tmp_path_factory.mktemp("laps") / "map", recipe("light")).path


def revisits(map):
    """Pairs of places, each from the one to the other."""
    route = Route.of(map)
    waypoints, ranks = np.nonzero(route.revisits != NONE)
    pairs = np.column_stack([waypoints, route.revisits[waypoints, ranks]])
    return {tuple(pair) for pair in route.middle_place[pairs].tolist()}


def poses_file(positions, file):
    file.write_text("place,x,y,yaw\n" + "".join(f"{i},{x},0,0\n" for i, x in enumerate(positions)))
    return file


def test_a_removal_compares_few_and_gives_the_route_of_a_whole_survey(
    two_laps, tmp_path, monkeypatch
):
    compare, compared = survey.compare, []

    def counting(indexes, route, waypoints):
        compared.append(len(waypoints) / len(route))
        return compare(indexes, route, waypoints)

    monkeypatch.setattr(survey, "compare", counting)
    edited = remove_places(shutil.copytree(two_laps, tmp_path / "edited"), REMOVED)
    holding = stored_similarities.still_holding
    monkeypatch.setattr(stored_similarities, "still_holding", lambda _, route: holding({}, route))
    whole = remove_places(shutil.copytree(two_laps, tmp_path / "whole"), REMOVED)

    assert compared[0] < 0.4 and compared[1] == 1
    assert len(revisits(whole)) > AGAIN
    assert len(revisits(edited) ^ revisits(whole)) <= 0.02 * len(revisits(whole))
    assert np.array_equal(Route.of(edited).leads_on, Route.of(whole).leads_on)
    assert Route.of(edited).continuity == pytest.approx(Route.of(whole).continuity, abs=0.05)


def test_right_poses_bring_back_the_revisits_that_wrong_ones_ruled_out(two_laps, tmp_path):
    path = shutil.copytree(two_laps, tmp_path / "map")
    wrong = poses_file(0.2 * np.arange(LAP + AGAIN), tmp_path / "wrong.csv")
    assert not revisits(correct_poses(path, wrong))
    right = poses_file(0.2 * np.r_[:LAP, LAP - AGAIN : LAP], tmp_path / "right.csv")
    assert len(revisits(correct_poses(path, right))) > AGAIN


def test_revisits_by_a_later_recording_outlive_edits_in_both_directions(laps, tmp_path):
    path = build_map(Source("first", laps[0]), tmp_path / "map", recipe("light")).path
    extended = revisits(extend_map(path, Source("second", laps[1])))
    from_the_first = {pair for pair in extended if pair[0] < LAP <= pair[1]}
    assert len(from_the_first) > AGAIN / 2
    for first in (5, 10):  # some of them are weak rivals of places in the overlap
        kept = revisits(remove_places(path, range(first, LAP // 2, 10))) & from_the_first
        assert len(kept) >= 0.98 * len(from_the_first)
