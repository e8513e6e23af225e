"""Describing a map's images under `torchrun`, and after a kill."""

import subprocess
import sys

import numpy as np
import pytest

from support import PLACES, STEP, VPR
from vpr_ros.mapping import indexer
from vpr_ros.mapping.build import build_map
from vpr_ros.maps.map import Map
from vpr_ros.sources.opening import open_source
from vpr_ros.techniques.hog import Hog
from vpr_ros.techniques.registry import recipe


class Killed(BaseException):
    pass


@pytest.fixture
def interrupted(day, tmp_path, monkeypatch):
    """A build of `day` that has stopped at its 30th place. The calls to describe since then."""
    original, calls = Hog.describe, []

    def describe(self, features):
        calls.append(None)
        if len(calls) == 30 and is_armed:
            raise Killed
        return original(self, features)

    monkeypatch.setattr(indexer, "CHECKPOINT_PLACES", 8)
    monkeypatch.setattr(Hog, "describe", describe)
    is_armed = True
    with pytest.raises(Killed):
        build_map(open_source(day), tmp_path / "map", recipe("light"))
    is_armed = False
    calls.clear()
    return calls


def codes(path):
    return np.array(Map(path).arrays("hog")["codes"], int)


def test_a_build_resumes_where_it_stopped(interrupted, day, tmp_path):
    build_map(open_source(day), tmp_path / "map", recipe("light"))
    assert len(interrupted) == PLACES - 24
    whole = build_map(open_source(day), tmp_path / "whole", recipe("light"))
    assert np.array_equal(codes(tmp_path / "map"), codes(whole.path))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["map", "whole"]


def test_a_build_of_other_images_starts_anew(interrupted, street, tmp_path):
    build_map(street.drive(STEP * np.arange(PLACES) + 0.5), tmp_path / "map", recipe("light"))
    assert len(interrupted) == PLACES


def test_two_processes_give_the_map_of_one(day, tmp_path):
    """The second process describes the last 8 places."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", "--master-port=29511"]
    build = ["map", "build", day, "--out", tmp_path / "map", "--preset=light"]
    output = subprocess.check_output([*torchrun, VPR[1], *build], text=True)
    assert output.count(str(tmp_path / "map")) == 1
    alone = build_map(open_source(day), tmp_path / "alone", recipe("light"))
    assert np.abs(codes(tmp_path / "map") - codes(alone.path)).max() <= 1  # by rounding
