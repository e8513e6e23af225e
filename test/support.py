"""What tests share, other than fixtures."""

import csv
import sys
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from vpr_ros.cli.main import vpr as command

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
VPR = [sys.executable, str(ROOT / "scripts" / "vpr")]
PLACES, STEP = 40, 1.5  # of the synthetic street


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
