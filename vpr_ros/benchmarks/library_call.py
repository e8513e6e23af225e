"""Time the library call of whichever version is on the path.

It uses only what release 0.1.0 has. It prints the mean milliseconds of wall and of CPU time.
"""

import sys
import time

import numpy as np

from vpr_ros.localizer import Localizer
from vpr_ros.maps.map import Map
from vpr_ros.settings import Compute


def main(map: str, frames_file: str, compute: str) -> None:
    localizer = Localizer(Map(map), compute=Compute.model_validate_json(compute))
    first, *frames = np.load(frames_file)
    localizer.localize(first)
    wall, cpu = time.perf_counter(), time.process_time()
    for frame in frames:
        localizer.localize(frame)
    seconds = np.array([time.perf_counter() - wall, time.process_time() - cpu])
    print(*(1000 * seconds / len(frames)))


if __name__ == "__main__":
    main(*sys.argv[1:])
