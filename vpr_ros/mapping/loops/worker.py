"""Find the loops of a driving robot on a thread of their own, so that no frame waits for them."""

import logging
import queue
import threading
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from vpr_ros.common.errors import VprError, one_line
from vpr_ros.maps.database import Place
from vpr_ros.sources.frames import Frame

if TYPE_CHECKING:
    from vpr_ros.mapping.loops.finder import Loop, LoopFinder

MAX_WAITING = 100  # keyframes, or 90 MB. Beyond that, some are left out

log = logging.getLogger(__name__)


class LoopWorker:
    def __init__(
        self, create: "Callable[[], LoopFinder]", when_idle: Callable[[], None] = lambda: None
    ) -> None:
        """Both are called on the thread. `create` may take seconds, as it loads the networks."""
        # The thread must not be the first to import torch. SciPy, which the caller uses meanwhile,
        # looks for tensors as soon as that import has begun, and fails until it has ended.
        import_module("torch")
        import_module("scipy.spatial")  # both threads need it
        self.create, self.when_idle = create, when_idle
        self.waiting: queue.Queue[tuple[Place, Frame] | None] = queue.Queue()
        self.found: queue.SimpleQueue[Loop] = queue.SimpleQueue()
        self.fault = ""  # why no more loops are found
        self.left_out = 0
        self.is_cancelled = False
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    def add(self, place: Place, frame: Frame) -> None:
        if self.fault or self.waiting.qsize() >= MAX_WAITING:
            self.left_out += 1
        else:
            self.waiting.put((place, frame))

    def loops(self) -> "list[Loop]":
        """Those that were found since the last call."""
        return [self.found.get() for _ in range(self.found.qsize())]

    def stop(self, seconds: float) -> None:
        """Frames that still wait after so long are left out."""
        self.waiting.put(None)
        self.thread.join(seconds)
        self.is_cancelled = True

    def join(self) -> None:
        """After `stop`. It takes long if the networks are still being loaded."""
        self.thread.join()

    def _work(self) -> None:
        try:
            finder = self.create()
            while not self.is_cancelled and (job := self.waiting.get()):
                if loop := finder.add(*job):
                    self.found.put(loop)
                self.when_idle()
        except (VprError, OSError) as error:
            self.fault = one_line(error)
        except Exception as error:  # a bug here must not end the recording
            self.fault = repr(error)
            log.exception("finding loops has failed")
