"""A GPU that torch sees but cannot use. Where there is no GPU, saying that there is one does it."""

import subprocess
import sys

import pytest
import torch

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU works")

VPR_WITH_A_BROKEN_GPU = """
import torch
torch.cuda.is_available = lambda: True
from vpr_ros.cli.main import vpr
vpr()
"""


def localize(*arguments):
    command = [sys.executable, "-c", VPR_WITH_A_BROKEN_GPU, "localize", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_it_runs_on_the_cpu_and_says_so_once(street_map, day, tmp_path):
    done = localize(street_map, day, "--out", tmp_path / "r.csv")
    assert done.returncode == 0 and "40 frames" in done.stderr
    assert done.stderr.count("running on the CPU, as torch cannot use the GPU (") == 1


def test_asking_for_cuda_is_an_error_with_the_cause(street_map, day, tmp_path):
    done = localize(street_map, day, "--out", tmp_path / "r.csv", "--device", "cuda")
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert "torch cannot use the GPU (" in done.stderr
