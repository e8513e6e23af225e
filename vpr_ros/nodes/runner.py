"""Run nodes until Ctrl-C, until one is done, or until one fails.

This module imports the standard library alone, so that it can say when something else is missing.
"""

import ctypes
import gc
import itertools
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from vpr_ros.common.errors import EXIT_CODE, VprError, one_line

SIGNALS = (signal.SIGINT, signal.SIGTERM)
CAMERA_SUBSCRIBERS = ("keyframe", "recorder")
VISUALIZER_NICENESS = 10  # the first match and each later one come before any picture of them
WAIT = 0.2  # seconds, after which the main thread looks for a signal
WAITS_BETWEEN_TRIMS = 10  # a trim costs the next frame some page faults
YOUNG_AND_MIDDLE = 1  # generations. The oldest may hold all of torch, if that was imported late


class Done(Exception):
    """Raised by a node that has nothing more to do."""


def main() -> None:
    """A process of one node, which is named by its executable."""
    executable = Path(sys.argv[0]).name
    # Read when NumPy is imported. A node's matrices are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # looking for them takes 30 ms
    if executable == "visualizer":
        os.nice(VISUALIZER_NICENESS)
    with one_line_errors(executable), suppress(KeyboardInterrupt):
        import_module("vpr_ros.settings")  # before torch
        run([(executable, sys.argv[1:])])


@contextmanager
def one_line_errors(program: str) -> Iterator[None]:
    """End with EXIT_CODE on what another start would not mend. Launch does not respawn then."""
    try:
        yield
    except ImportError as error:
        print(f"{program}: {one_line(not_installed(error))}", file=sys.stderr)
        sys.exit(EXIT_CODE)
    except (VprError, OSError) as error:
        print(f"{program}: {one_line(error)}", file=sys.stderr)
        sys.exit(EXIT_CODE)


def not_installed(error: ImportError) -> VprError:
    return VprError(
        f"{sys.executable} lacks ROS 2 or a dependency ({error}); "
        "run `make setup` in the folder of vpr_ros, then `. install/setup.bash`"
    )


def keep_on_this_host() -> None:
    """For graphs that no other machine should see."""
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


@contextmanager
def ros() -> Iterator[None]:
    try:
        import rclpy
        from rclpy.signals import SignalHandlerOptions

        import_module("vpr_ros.msg")
    except ImportError as error:
        raise not_installed(error) from None
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield
    finally:
        rclpy.try_shutdown()


def run(wanted: Sequence[tuple[str, list[str]]]) -> None:
    """Each of `wanted` is an executable and its arguments. Every node gets a thread."""
    for number in SIGNALS:
        signal.signal(number, _interrupt)
    nodes: list[Any] = []
    threads: list[threading.Thread] = []
    ended: queue.SimpleQueue[BaseException] = queue.SimpleQueue()
    try:
        with suppress(KeyboardInterrupt, Done), ros():
            if any(executable in CAMERA_SUBSCRIBERS for executable, _ in wanted):
                from vpr_ros.nodes.transport import receive_by_udp

                receive_by_udp()
            for executable, arguments in wanted:
                module = import_module(f"vpr_ros.nodes.{executable}")
                nodes.append(
                    getattr(module, f"{executable.capitalize()}Node")(executable, arguments)
                )
            gc.freeze()  # or each full collection walks all of torch, for tens of milliseconds
            for node in nodes:
                threads.append(threading.Thread(target=_spin, args=(node, ended), daemon=True))
                threads[-1].start()
            for waits in itertools.count(1):
                with suppress(queue.Empty):  # the signal may have gone to another thread
                    raise ended.get(timeout=WAIT)
                if waits % WAITS_BETWEEN_TRIMS == 0:
                    _return_free_memory()
    finally:
        for thread in threads:
            thread.join(3)
        for node in nodes:
            node.close()


def _return_free_memory() -> None:
    """torch's aligned buffers leave holes in glibc's heap, which would stay resident and add up.

    So would the cycles that rclpy makes for each message, as Python 3.14 seldom collects them.
    """
    gc.collect(YOUNG_AND_MIDDLE)
    ctypes.CDLL("libc.so.6").malloc_trim(0)


def _spin(node: Any, ended: "queue.SimpleQueue[BaseException]") -> None:
    from rclpy.executors import SingleThreadedExecutor

    try:
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        executor.spin()
    except BaseException as error:
        ended.put(error)


def _interrupt(*_: object) -> None:
    for number in SIGNALS:  # the terminal sends one, and launch another
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
