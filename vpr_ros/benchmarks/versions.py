"""The library call of this version, beside that of another checkout."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vpr_ros.benchmarks import library_call
from vpr_ros.benchmarks.inputs import Inputs
from vpr_ros.benchmarks.timing import Row

ROUNDS, FRAMES = 3, 100  # the versions take turns, so a busy machine slows them alike


def call(inputs: Inputs) -> Iterator[Row]:
    np.save(frames := inputs.scratch / "frames.npy", inputs.frames[:FRAMES])
    maps: dict[Path | None, Path] = {None: inputs.real.path}
    if other := inputs.against:
        maps[other] = inputs.scratch / "their-map"
        _python(
            other, other / "scripts" / "vpr", "map", "build", inputs.reference, "--out", maps[other]
        )

    def measure(checkout: Path | None) -> list[float]:
        arguments = maps[checkout], frames, inputs.compute.model_dump_json()
        return list(map(float, _python(checkout, library_call.__file__, *arguments).split()))

    ours, *theirs = np.median([[measure(each) for each in maps] for _ in range(ROUNDS)], axis=0)
    for index, work in enumerate(("library call", "  its CPU time")):
        beside = (other.name, theirs[0][index]) if other else ()
        yield Row(work, ours[index], "ms", *beside)


def _python(checkout: Path | None, *arguments: object) -> str:
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=environment, text=True)
