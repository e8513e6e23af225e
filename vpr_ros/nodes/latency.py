"""Time a graph of separate processes from outside, as a robot's other nodes would see it."""

import time
from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from std_msgs.msg import Header

from vpr_ros.benchmarks.inputs import Inputs
from vpr_ros.benchmarks.scale import FRAMES, in_new_process, peak_megabytes
from vpr_ros.benchmarks.timing import Row
from vpr_ros.common.arrays import Array
from vpr_ros.maps.map import Map
from vpr_ros.nodes.client import private_graph
from vpr_ros.nodes.conversions import image_message


class Timings(NamedTuple):
    first_match: float  # seconds from the start
    latencies: Array  # milliseconds from each image to its match
    megabytes: float  # the sum of all nodes' peaks


def rows(inputs: Inputs, places: int) -> Iterator[Row]:
    call = in_new_process(inputs, places).milliseconds
    timings = measure(inputs.map(places), inputs.frames)
    median, slow = np.quantile(timings.latencies, [0.5, 0.99]).tolist()
    yield Row(f"topics, {places:,} places", median, "ms", "the library call", call)
    yield Row("  99th percentile", slow, "ms", "the median", median)
    yield Row("  peak memory of all nodes", timings.megabytes, "MB")
    yield Row("  first match after start", timings.first_match, "s")


def measure(map: Map, frames: list[Array]) -> Timings:
    messages, latencies = [image_message(frame, Header()) for frame in frames], []
    start = time.perf_counter()
    with private_graph({"map": str(map.path), "every_frame": True}) as client:
        client.wait(client.camera.get_subscription_count)
        client.camera.publish(messages[0])
        client.next_match()
        first = time.perf_counter() - start
        for message in islice(cycle(messages), FRAMES):
            start = time.perf_counter()
            client.camera.publish(message)
            client.next_match()
            latencies.append(1000 * (time.perf_counter() - start))
        memory = sum(peak_megabytes(process.pid) for process in client.processes.values())
        return Timings(first, np.array(latencies), memory)
