"""Which of the other nodes are worth waiting for."""

import math
from collections.abc import Callable, Iterable

# Seconds. One node may know of another that does not know of it, until DDS announces it again.
DISCOVERY = 3.0


class Deadlines:
    """A node that misses the deadline is left out, until it answers in time again."""

    def __init__(
        self,
        seconds: float,
        clock: Callable[[], float],
        on_left_out: Callable[[str], None],
        on_back: Callable[[str], None],
    ) -> None:
        self.seconds, self.clock = seconds, clock
        self.on_left_out, self.on_back = on_left_out, on_back
        self.left_out: set[str] = set()
        self.discovered_at = -math.inf  # when all nodes know of each other, at the latest

    def begin_discovery(self) -> None:
        """Deadlines run from the end of it."""
        self.discovered_at = self.clock() + DISCOVERY

    def end_discovery(self) -> None:
        self.discovered_at = -math.inf

    def has_passed(self, asked_at: float) -> bool:
        return self.clock() - max(asked_at, self.discovered_at) > self.seconds

    def leave_out(self, names: Iterable[str]) -> None:
        for name in sorted({*names} - self.left_out):
            self.left_out.add(name)
            self.on_left_out(name)

    def answered(self, name: str, asked_at: float) -> None:
        if name in self.left_out and not self.has_passed(asked_at):
            self.left_out.remove(name)
            self.on_back(name)
