"""A running graph follows its map, of any size."""

import shutil
import subprocess
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from robot import localizing

from support import PLACES, STEP, VPR
from vpr_ros.common.scores import SHORTLISTED
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import extend_map
from vpr_ros.maps.map import Map
from vpr_ros.msg import Scores
from vpr_ros.sources.export import write_folder
from vpr_ros.sources.street import Street
from vpr_ros.srv import Rerank, SwitchMap

pytestmark = pytest.mark.usefixtures("dds")


def test_new_places_are_matched_with_no_restart(street_map, day_images, tmp_path):
    map, beyond = shutil.copytree(street_map, tmp_path / "map"), Street(300)
    more = write_folder(beyond.drive(150 + STEP * np.arange(12)), tmp_path / "more")
    to_and_fro = cycle([*range(20), *range(20, 0, -1)])
    with localizing(map, every_frame=True) as robot:
        id = robot.show(day_images[0]).map_id
        for revision, command in enumerate([("extend", map, more), ("update", map)], start=2):
            with subprocess.Popen([*VPR, "map", *command]) as writer:
                while robot.health["/music"].get("revision") != str(revision):
                    match = robot.show(day_images[place := next(to_and_fro)])
                    assert abs(match.place - place) <= 1 and match.techniques == ["sce", "hog"]
                    assert not writer.poll()
                    robot.idle(0.05)
            matches = [robot.show(beyond.view(150 + STEP * i, 0.2)) for i in range(12)]
            assert [match.place for match in matches[2:]] == list(range(PLACES + 2, PLACES + 12))
            assert matches[-1].accepted and matches[-1].reranked and matches[-1].map_id == id

        features = {"local_features": [0] * 24576, "candidates": [0]}
        *_, before_update, current = Map(map).history
        assert robot.call(Rerank, "vpr/rerank", revision_id=current, **features).success
        assert not robot.call(Rerank, "vpr/rerank", revision_id=before_update, **features).success


@pytest.mark.parametrize("how", ["switch", "restore"])
def test_all_nodes_follow_to_a_copy_that_was_extended_apart(light_map, how, tmp_path):
    beyond = Street(300)
    east, west = (
        extend_map(
            shutil.copytree(light_map, tmp_path / name), beyond.drive(x + STEP * np.arange(9))
        )
        for name, x in (("east", 150), ("west", 250))
    )
    with localizing(east.path, maps_folder=str(tmp_path), every_frame=True, deadline=1) as robot:
        assert robot.show(beyond.view(150 + 4 * STEP)).place == PLACES + 4
        if how == "switch":
            assert robot.call(SwitchMap, "vpr/switch_map", name="west").success
        else:
            east.path.rename(tmp_path / "old")
            west.path.rename(east.path)
        robot.idle(2)
        view = beyond.view(250 + 6 * STEP)
        robot.film(robot.camera, [view] * 20, rate=10)
    assert robot.matches[-1].place == PLACES + 6 and robot.matches[-1].accepted


def test_a_large_map_sends_only_its_best_places_and_no_node_loads_torch(large_map, day_images):
    library = Localizer(Map(large_map))
    with localizing(large_map, every_frame=True) as robot:
        heard = robot.listen(Scores, "vpr/scores/sce")
        for image in day_images[:8]:
            match, expected = robot.show(image), library.localize(image)
            assert (match.place, match.accepted) == (expected.place, expected.accepted)
            assert match.confidence == pytest.approx(expected.confidence, abs=0.01)
        assert match.accepted and match.reranked
        assert len(heard[-1].scores) == len(heard[-1].places) == SHORTLISTED
        for process in robot.processes.values():
            loaded = Path(f"/proc/{process.pid}/maps").read_text()
            assert "libtorch" not in loaded
            assert "scipy/spatial" not in loaded, "it would hold up the frame that first needs it"
