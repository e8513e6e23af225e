"""What tests share, other than fixtures."""

import csv
import sys
from pathlib import Path

import cv2
import numpy as np
import yaml
from click.testing import CliRunner

from vpr_ros.cli.main import vpr as command
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.geometry import Pose
from vpr_ros.sources.camera_info import info_fields
from vpr_ros.sources.street import CAMERA

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
VPR = [sys.executable, str(ROOT / "scripts" / "vpr")]
PLACES, STEP = 40, 1.5  # of the synthetic street
MOUNTING = "0 0 1.6 0 0 0.52161"  # of its camera


def pose_of(position, rotation):
    """From a rotation of SciPy's."""
    return Pose.of([*position, *rotation.as_quat()])


def vpr(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def refusal(*arguments):
    """The one line with which a command fails."""
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 2, result.output
    assert result.output.count("\n") == 1, result.output
    return result.output


def localize(map, source, out, *arguments):
    """The CSV of `vpr localize`, by columns."""
    vpr("localize", map, source, "--out", out, *arguments)
    with out.open(newline="", encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream))
    kinds = {"place": int, "accepted": int, "confidence": float, "speed": float}
    return {name: np.array([kinds.get(name, str)(row[name]) for row in rows]) for name in rows[0]}


def linked(files, folder):
    """A folder of these images, in this order."""
    folder.mkdir()
    for index, file in enumerate(files):
        (folder / f"{index}{file.suffix}").symlink_to(file)
    return folder


def step(matcher, scores, travel=None):
    """One frame through a matcher alone, with no re-ranking."""
    if not scores:
        return matcher.skip(travel)
    matcher.propose(scores, travel)
    return matcher.decide()


def agreeing(score):
    """A consensus in which the distinctive patches have their usual share."""
    return Consensus(score, score / 3)


def assert_metric(match, x, y=0.0):
    """That a match has the pose of a robot on the street."""
    assert match.accepted and match.metric
    metres, radians = match.estimate.pose.separation(Pose.planar(x, y, 0))
    assert metres < 0.03 and np.degrees(radians) < 0.2


def through(calibration, image, turn=None):
    """A picture of the street, as another lens would take it. `turn` is in optical axes."""
    width, height = calibration.size
    rays = calibration.rays(np.indices((height, width))[::-1].reshape(2, -1).T.astype(float))
    pixels = CAMERA.calibration.pixels(turn.apply(rays) if turn else rays)
    grid = pixels.reshape(height, width, 2).astype(np.float32)
    return cv2.remap(image, grid, None, cv2.INTER_LINEAR)


def calibration_file(file, calibration):
    fields = info_fields(calibration)
    matrices = {"camera_matrix": "k", "distortion_coefficients": "d", "projection_matrix": "p"}
    content = {key: {"data": np.array(fields[name]).tolist()} for key, name in matrices.items()}
    content |= {"image_width": fields["width"], "image_height": fields["height"]}
    file.write_text(yaml.safe_dump(content | {"distortion_model": fields["distortion_model"]}))
    return file
