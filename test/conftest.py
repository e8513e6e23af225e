import itertools
import os
import shutil
import sys
from importlib import import_module

import numpy as np
import pytest
import remembering
import two_cameras
from hypothesis import settings

from support import PLACES, SHARED, STEP, vpr
from vpr_ros.benchmarks.generated import with_distractors
from vpr_ros.mapping.build import build_map
from vpr_ros.maps.map import Map
from vpr_ros.nodes.runner import keep_on_this_host, ros
from vpr_ros.sources.export import write_bag, write_folder
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions
from vpr_ros.sources.street import Street
from vpr_ros.techniques.registry import recipe

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def remembered_results():
    with pytest.MonkeyPatch.context() as monkeypatch:
        remembering.remember_backbone(monkeypatch)
        remembering.remember_street(monkeypatch)
        yield


@pytest.fixture
def judge(data, monkeypatch, capsys):
    """Runs a script of shared/tools. Its commands run in this process, which has torch loaded."""
    monkeypatch.syspath_prepend(SHARED / "tools")
    monkeypatch.setattr(import_module("drives"), "run", lambda command: vpr(*command[1:]))

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        status, output = import_module(name).main(), capsys.readouterr().out
        assert status == 0, output
        return output

    return run


@pytest.fixture(scope="session")
def data():
    if not (SHARED / "data").is_dir():
        stop = pytest.fail if os.environ.get("VPR_REQUIRE_DATA") else pytest.skip
        stop("the public image sets are not in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def street():
    return Street(STEP * PLACES)


@pytest.fixture(scope="session")
def day(street, tmp_path_factory):
    return write_folder(
        street.drive(STEP * np.arange(PLACES)), tmp_path_factory.mktemp("s") / "day"
    )


@pytest.fixture(scope="session")
def dusk(street, tmp_path_factory):
    drive = street.drive(STEP * np.arange(PLACES), 0.4, dusk=True)
    return write_folder(drive, tmp_path_factory.mktemp("s") / "dusk")


@pytest.fixture(scope="session")
def day_images(day):
    return [read_image(file) for file in image_files(day)]


@pytest.fixture(scope="session")
def poses(tmp_path_factory):
    file = tmp_path_factory.mktemp("poses") / "poses.csv"
    file.write_text("".join(f"{i}.jpg,{STEP * i},0,0\n" for i in range(PLACES)))
    return file


@pytest.fixture(scope="session")
def maps(tmp_path_factory):
    return tmp_path_factory.mktemp("maps")


@pytest.fixture(scope="session")
def street_map(street, maps):
    return build_map(street.drive(STEP * np.arange(PLACES)), maps / "street").path


@pytest.fixture(scope="session")
def large_map(street_map, maps):
    """The street's places, and generated ones after them."""
    return with_distractors(Map(street_map), 3000, maps / "large").path


@pytest.fixture(scope="session")
def light_map(street, maps):
    return build_map(street.drive(STEP * np.arange(PLACES)), maps / "light", recipe("light")).path


@pytest.fixture(scope="session")
def metric_map(street, maps):
    """The first 30 m of the street, with points."""
    drive = street.drive(STEP * np.arange(20), calibrated=True)
    return build_map(drive, maps / "metric").path


@pytest.fixture(scope="session")
def rig_map(maps):
    """The same, from a bag of a front and a rear camera."""
    write_bag(two_cameras.drive(STEP * np.arange(20), calibrated=True), maps / "rig-bag")
    source = open_source(maps / "rig-bag", SourceOptions(topic="/image,/camera_1/image"))
    return build_map(source, maps / "rig").path


@pytest.fixture
def own_map(light_map, tmp_path):
    return shutil.copytree(light_map, tmp_path / "map")


@pytest.fixture(scope="session")
def gardens_map(data, maps):
    return build_map(open_source(data / "gardens_point" / "day_left"), maps / "gardens").path


DOMAINS = itertools.count(os.getpid() * 37)


@pytest.fixture
def dds(monkeypatch):
    """A ROS domain of the test's own, on this machine only. Its DDS is as it comes."""
    monkeypatch.setenv("ROS_DOMAIN_ID", str(1 + next(DOMAINS) % 100))
    keep_on_this_host()
    with ros():
        yield
