"""How many spots the robot has passed, going by its odometry."""

import math

MEMORY = 0.97  # per frame
MIN_SPOTS = 5.0  # of tracked driving, before the scale is believed


class Scale:
    """Starts from the map's poses if it has any, and learns while the robot is tracked."""

    def __init__(self, spacing: float) -> None:
        known = math.isfinite(spacing) and spacing > 0
        self.spots, self.metres = (2 * MIN_SPOTS, 2 * MIN_SPOTS * spacing) if known else (0.0, 0.0)
        self.travel: float | None = None
        self.position: float | None = None

    def add(self, travel: float | None) -> None:
        self.travel = None if travel is None else (self.travel or 0) + travel

    def distance(self) -> float | None:
        if self.travel is None or (self.travel and (self.spots < MIN_SPOTS or not self.metres)):
            return None
        return self.travel and self.travel * self.spots / self.metres

    def learn(self, position: float | None) -> None:
        """End the step at `position` along the route, if that is known."""
        passed = math.inf if position is None or self.position is None else position - self.position
        if self.travel and abs(passed) <= 4:
            self.spots = MEMORY * self.spots + abs(passed)
            self.metres = MEMORY * self.metres + self.travel
        self.travel, self.position = None, position
