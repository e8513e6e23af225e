"""Time a graph of separate processes from outside, as a robot's other nodes would see it."""

import os
import re
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from std_msgs.msg import Header

from vpr_ros.benchmarks.inputs import Inputs
from vpr_ros.benchmarks.scale import in_new_process
from vpr_ros.benchmarks.timing import Row
from vpr_ros.common.arrays import Array
from vpr_ros.maps.map import Map
from vpr_ros.nodes.client import private_graph
from vpr_ros.nodes.conversions import image_message

CAMERA_RATE, NOISE = 30, 2.0  # frames a second, and grey levels
SETTLING_SECONDS, PARKED_SECONDS = 5, 10


class Timings(NamedTuple):
    first_match: float  # seconds from the start
    latencies: Array  # milliseconds from each image to its match
    megabytes: float  # of all nodes, with each page that they share counted once (PSS)


def rows(inputs: Inputs, places: int) -> Iterator[Row]:
    call, map = in_new_process(inputs, places).milliseconds, inputs.map(places)
    timings = measure(map, inputs.frames)
    median, slow = np.quantile(timings.latencies, [0.5, 0.99]).tolist()
    yield Row(f"topics, {places:,} places", median, "ms", "the library call", call)
    yield Row("  99th percentile", slow, "ms", "the median", median)
    yield Row("  memory of all nodes", timings.megabytes, "MB")
    yield Row("  first match after start", timings.first_match, "s")
    yield Row("  CPU while parked", 100 * parked_cores(map, inputs.frames[0]), "% of a core")


def measure(map: Map, frames: list[Array]) -> Timings:
    messages, latencies = [image_message(frame, Header()) for frame in frames], []
    start = time.perf_counter()
    with private_graph({"map": str(map.path), "every_frame": True}) as client:
        client.wait(client.camera.get_subscription_count)
        client.camera.publish(messages[-1])
        client.next_match()
        first = time.perf_counter() - start
        for message in messages:
            start = time.perf_counter()
            client.camera.publish(message)
            client.next_match()
            latencies.append(1000 * (time.perf_counter() - start))
        memory = sum(_megabytes(process.pid) for process in client.processes.values())
        return Timings(first, np.array(latencies), memory)


def parked_cores(map: Map, frame: Array) -> float:
    """The CPU time of all nodes for each second, while the camera shows one view with noise."""
    noise = np.random.default_rng(0).normal(0, NOISE, (8, *frame.shape))
    noisy = (frame + noise).clip(0, 255).astype(np.uint8)
    messages = cycle([image_message(image, Header()) for image in noisy])
    with private_graph({"map": str(map.path)}) as client:

        def show(seconds: float) -> float:
            """Returns the nodes' CPU seconds so far."""
            end = time.monotonic() + seconds
            client.wait(lambda: time.monotonic() > end)
            return sum(_cpu_seconds(process.pid) for process in client.processes.values())

        client.create_timer(1 / CAMERA_RATE, lambda: client.camera.publish(next(messages)))
        client.next_match()
        before = show(SETTLING_SECONDS)
        return (show(PARKED_SECONDS) - before) / PARKED_SECONDS


def _megabytes(process: int) -> float:
    text = Path(f"/proc/{process}/smaps_rollup").read_text()
    return int(re.findall(r"^Pss:\s*(\d+)", text, re.M)[0]) * 1024 / 1e6


def _cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
