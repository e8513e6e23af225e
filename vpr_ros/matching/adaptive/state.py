"""Whether the robot is being tracked."""

from enum import Enum, auto

MAX_COASTING = 3  # frames without an accepted match. One more, and the robot is lost


class State(Enum):
    TRACKING = auto()  # the last match was accepted
    COASTING = auto()  # the last few were not, but nothing spoke against the track
    LOST = auto()


class TrackingState:
    def __init__(self) -> None:
        self.value = State.LOST
        self.coasted_frames = 0

    def accept(self) -> None:
        self.value, self.coasted_frames = State.TRACKING, 0

    def coast(self) -> None:
        self.coasted_frames += 1
        goes_on = self.value is not State.LOST and self.coasted_frames <= MAX_COASTING
        self.value = State.COASTING if goes_on else State.LOST

    def lose(self) -> None:
        self.value = State.LOST
