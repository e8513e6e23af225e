"""A node that feeds a graph and listens to it, for the demo and the benchmark."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image

from vpr_ros.common.errors import VprError
from vpr_ros.msg import PlaceMatch
from vpr_ros.nodes.base import MATCHES
from vpr_ros.nodes.graph import localize
from vpr_ros.nodes.processes import Processes, started


class Client(Node):
    def __init__(self, namespace: str, processes: Processes) -> None:
        super().__init__("client", namespace=namespace)
        self.processes = processes
        self.matches: deque[PlaceMatch] = deque()
        self.create_subscription(PlaceMatch, "vpr/match", lambda m: self.matches.append(m), MATCHES)
        self.camera = self.create_publisher(Image, "image", 1)
        self.spinner = SingleThreadedExecutor()
        self.spinner.add_node(self)

    def wait(self, condition: Callable[[], object], seconds: float = 300) -> None:
        end = time.monotonic() + seconds
        while not condition():
            self.check_processes()
            if time.monotonic() > end:
                raise VprError(f"the nodes did not answer within {seconds:.0f} s")
            self.spinner.spin_once(0.02)

    def check_processes(self) -> None:
        for name, process in self.processes.items():
            if process.poll():
                raise VprError(f"the node {name} ended with {process.returncode}")

    def next_match(self) -> PlaceMatch:
        self.wait(lambda: self.matches)
        return self.matches.popleft()


@contextmanager
def private_graph(arguments: dict[str, object]) -> Iterator[Client]:
    """Separate processes in a namespace that no robot uses."""
    namespace = f"vpr_{os.getpid()}"
    with started(
        localize(arguments | {"namespace": namespace, "use_sim_time": False})
    ) as processes:
        client = Client(namespace, processes)
        try:
            yield client
        finally:
            client.destroy_node()
