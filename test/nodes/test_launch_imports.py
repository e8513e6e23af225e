"""`ros2 launch` runs under the system's Python, which has ROS and nothing else. These tests need
no `ros2`, so they run everywhere."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from ament_index_python import get_package_prefix

from support import PLACES, ROOT, STEP
from vpr_ros.common.geometry import Pose
from vpr_ros.mapping.build import build_map
from vpr_ros.techniques.registry import recipe

FROM_ROS = {"ament_index_python", "launch", "launch_ros"}
BARE_PYTHON = [sys.executable, "-I", "-S"]  # the standard library alone
PROGRAMS = Path(get_package_prefix("vpr_ros"), "lib", "vpr_ros")

# modulefinder follows every import statement through our package, also those inside functions.
LIST_IMPORTS = """
import modulefinder, sys
finder = modulefinder.ModuleFinder(path=[sys.argv[1]], excludes=sys.argv[3:])
finder.run_script(sys.argv[2])
print(*{name.partition(".")[0] for name in finder.badmodules} - sys.stdlib_module_names)
"""


def bare(program, *arguments):
    command = [*BARE_PYTHON, "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_bare_interpreter_lacks_our_dependencies():
    for module in ("pydantic", "numpy", "scipy", "cv2"):
        assert "ModuleNotFoundError" in bare(f"import {module}").stderr


@pytest.mark.parametrize("file", sorted(ROOT.glob("launch/*.py")), ids=lambda file: file.name)
def test_a_launch_file_imports_only_what_ros_brings(file):
    assert set(bare(LIST_IMPORTS, ROOT, file, *FROM_ROS).stdout.split()) == FROM_ROS


def test_arguments_are_checked_without_our_dependencies():
    program = """
import sys
sys.path.append(sys.argv[1])
from vpr_ros.nodes.launching.arguments import check_names, descriptions
passed = ["map", "image_topc", "autostart", "launch-prefix"]
print(*check_names(passed, descriptions("localize"), strict=False), sep="\\n")
"""
    assert bare(program, ROOT).stdout.splitlines() == [
        "ignoring the unknown argument 'autostart'",
        "ignoring the unknown argument 'image_topc'; did you mean 'image_topic'?",
    ]


@pytest.mark.parametrize("name", ["music", "plan"])
def test_a_program_that_cannot_import_says_in_one_line_what_to_run(name):
    program = """
import runpy, sys
sys.path.append(sys.argv[1])
runpy.run_path(sys.argv[2], run_name="__main__")
"""
    done = bare(program, ROOT, PROGRAMS / name)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "`make setup`" in done.stderr


def planned(folder, **arguments):
    request = {"graph": "localize", "arguments": arguments, "shared_files": []}
    (folder / "request.json").write_text(json.dumps(request))
    subprocess.run([PROGRAMS / "plan", folder], check=True)
    return {node["name"]: node for node in json.loads((folder / "nodes.json").read_text())}


def test_programs_need_no_active_venv(light_map, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert [*planned(tmp_path, map=str(light_map))] == [
        "keyframe",
        "music",
        "descriptor_hog",
        "visualizer",
    ]


def test_rviz_opens_on_the_map(street, tmp_path):
    drive = street.drive(STEP * np.arange(PLACES))
    frames = [replace(f, pose=Pose.planar(5000, -300, 0) @ f.pose) for f in drive.frames]
    map = build_map(replace(drive, frames=frames, frame_id="site"), tmp_path / "m", recipe("light"))
    flag, file, *_ = planned(tmp_path, map=str(map.path), rviz="true")["rviz2"]["arguments"]
    config = yaml.safe_load(Path(file).read_text())
    view, length = config["Visualization Manager"]["Views"]["Current"], STEP * (PLACES - 1)
    assert flag == "-d" and (view["X"], view["Y"]) == pytest.approx((5000 + length / 2, -300))
    assert 0.5 < view["Scale"] * length / config["Window Geometry"]["Width"] < 0.8
    assert config["Visualization Manager"]["Global Options"]["Fixed Frame"] == "site"
