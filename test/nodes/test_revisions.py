"""A running graph follows its map."""

import shutil
import subprocess
from itertools import cycle

import numpy as np
import pytest
from robot import localizing

from support import PLACES, STEP, VPR
from vpr_ros.sources.export import write_folder
from vpr_ros.sources.street import Street
from vpr_ros.srv import Rerank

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
        assert robot.call(Rerank, "vpr/rerank", revision=3, **features).success
        assert "revision 2" in robot.call(Rerank, "vpr/rerank", revision=2, **features).message
