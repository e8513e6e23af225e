"""Time a graph of separate processes from outside, as a robot's other nodes would see it."""

import time
from collections.abc import Callable
from itertools import cycle, islice

import numpy as np
from std_msgs.msg import Header

from vpr_ros.arrays import Array
from vpr_ros.maps.map import Map
from vpr_ros.nodes.client import private_graph
from vpr_ros.nodes.conversions import image_message


def measure(
    map: Map, frames: list[Array], count: int, memory_of: Callable[[int], float]
) -> tuple[float, Array, float]:
    """Seconds to the first match, milliseconds from each image to its match, and summed memory."""
    messages, latencies = [image_message(frame, Header()) for frame in frames], []
    start = time.perf_counter()
    with private_graph({"map": str(map.path), "every_frame": True}) as client:
        client.wait(client.camera.get_subscription_count)
        client.camera.publish(messages[0])
        client.next_match()
        first = time.perf_counter() - start
        for message in islice(cycle(messages), count):
            start = time.perf_counter()
            client.camera.publish(message)
            client.next_match()
            latencies.append(1000 * (time.perf_counter() - start))
        return first, np.array(latencies), sum(memory_of(p.pid) for p in client.processes.values())
