"""Start a graph as separate processes, where there may be no `ros2 launch`."""

import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ament_index_python import get_package_prefix

from vpr_ros.nodes.graph import NodeSpec

Processes = dict[str, "subprocess.Popen[bytes]"]


def command(spec: NodeSpec) -> list[str]:
    script = Path(get_package_prefix("vpr_ros"), "lib", "vpr_ros", spec.executable)
    return [sys.executable, str(script), *spec.arguments()]


@contextmanager
def started(specs: Sequence[NodeSpec], *more_arguments: str) -> Iterator[Processes]:
    processes = {spec.name: subprocess.Popen([*command(spec), *more_arguments]) for spec in specs}
    try:
        yield processes
    finally:
        for process in processes.values():
            process.send_signal(signal.SIGINT)
        for process in processes.values():
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
