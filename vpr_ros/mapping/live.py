"""Choose the keyframes of a driving robot, and hand each on as soon as its pose is known."""

import math
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND
from vpr_ros.mapping.keepers import Keeper
from vpr_ros.mapping.labelling import check_label
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.keyframes import KeyframeRule, jumped_back
from vpr_ros.sources.options import Spacing
from vpr_ros.sources.tracks import Tracks
from vpr_ros.sources.trajectory import MAX_GAP

START_WAIT = 2.0  # seconds in which the poses are discovered, and begin
MAX_WAITING = 100  # frames, or 90 MB
LABEL_LAG = 0.5  # seconds of waiting frames, beyond which the last place is no longer "here"


@dataclass
class Waiting:
    frame: Frame
    received: float
    # Adds the camera, and the other cameras' frames. By the time of storing, more is known of them.
    complete: Callable[[Frame], Frame]
    # The text and the radius, for the place that is the last once this frame has had its turn.
    label: tuple[str, float] | None = None


class LiveRecorder:
    """`now` is the monotonic clock, in seconds."""

    def __init__(self, keeper: Keeper, tracks: Tracks, spacing: Spacing, delay: float = 0) -> None:
        """Each frame waits for at least `delay` seconds, as for those of other cameras."""
        self.keeper, self.tracks, self.rule = keeper, tracks, KeyframeRule(spacing)
        self.delay = delay
        self.waiting: deque[Waiting] = deque()
        self.begins_recording = True  # whether the next place does
        self.frame_id = ""
        self.pose_warning = ""  # what is wrong with the pose of the last place
        self.started = math.inf  # when the first frame came, or the first in `frame_id`
        self.last_stamp = 0
        self.has_begun = False  # whether a place was stored since time last started
        self.counts: Counter[str] = Counter()  # of places, by the frame of their poses

    @property
    def count(self) -> int:
        return self.counts.total()

    def summary(self) -> str:
        parts = [
            f"{count} with poses in '{frame_id}'" if frame_id else f"{count} without a pose"
            for frame_id, count in self.counts.items()
        ]
        return f"{self.count} keyframes recorded: {', '.join(parts)}"

    def add(self, frame: Frame, now: float, complete: Callable[[Frame], Frame]) -> None:
        if jumped_back(self.last_stamp, frame.stamp):
            self.store_all()
            self.tracks.forget()
            self.started, self.has_begun = now, False
        self.last_stamp = frame.stamp or 0
        if len(self.waiting) >= MAX_WAITING:
            self._thin_out()
        self.waiting.append(Waiting(frame, now, complete))
        self.started = min(self.started, now)

    def is_starting(self, now: float) -> bool:
        return not self.has_begun and now - self.started < START_WAIT

    def store_ready(self, now: float) -> list[float]:
        """Returns when the frames were received that have become places."""
        stored = []
        while self.waiting and not self._awaits_pose(self.waiting[0], now):
            waiting = self.waiting.popleft()
            if self._store(waiting):
                stored.append(waiting.received)
        return stored

    def store_all(self) -> None:
        self.store_ready(now=math.inf)

    def label(self, text: str, radius: float, now: float) -> str:
        """Label the place where the robot is, and say which that is."""
        check_label(text, radius)
        if self.waiting and now - self.waiting[0].received > LABEL_LAG:
            self.waiting[-1].label = text, radius
            return "the place that is waiting for its pose"
        if not self.count:
            raise VprError("no place has been recorded yet")
        return f"place {self.keeper.label(text, radius)}"

    def _thin_out(self) -> None:
        """Drop the waiting frame whose neighbours are closest in time, so the rest stay even."""
        times = [waiting.received for waiting in self.waiting]
        droppable = [i for i in range(1, len(times) - 1) if self.waiting[i].label is None]
        if droppable:
            del self.waiting[min(droppable, key=lambda i: times[i + 1] - times[i - 1])]

    def _awaits_pose(self, waiting: Waiting, now: float) -> bool:
        stamp, waited = waiting.frame.stamp or 0, (now - waiting.received) * SECOND
        if waited < self.delay * SECOND or (self.tracks.fixes.is_due(stamp) and waited < MAX_GAP):
            return True
        if not self.tracks.frame_id or self.tracks.reaches(stamp):
            return False
        return waited < self.tracks.max_gap

    def _store(self, waiting: Waiting) -> bool:
        if self.tracks.frame_id != self.frame_id:  # a recording has one frame
            self.frame_id, self.started = self.tracks.frame_id, waiting.received
            self.rule, self.begins_recording = KeyframeRule(self.rule.settings), True
        frame = self.tracks.annotate(waiting.frame)
        stamp = frame.stamp or 0
        # AMCL dates its transforms ahead, so they begin only after the first frames.
        before_poses = not frame.pose and self.tracks.reaches(stamp)
        too_early = before_poses and waiting.received - self.started < START_WAIT
        is_place = not too_early and self.rule.admit(frame.load(), stamp, frame.pose)
        if is_place:
            self._add_place(self.tracks.annotate(waiting.complete(frame)))
        if waiting.label is not None and self.count:
            text, radius = waiting.label
            try:
                self.keeper.label(text, radius)
            except VprError:  # the place has got no pose, which a radius needs
                self.keeper.label(text, 0)
        return is_place

    def _add_place(self, frame: Frame) -> None:
        self.keeper.add(frame, self.frame_id, self.begins_recording)
        self.begins_recording = False
        self.counts[self.frame_id if frame.pose else ""] += 1
        self.has_begun = True
        if self.frame_id and not frame.pose:
            self.pose_warning = f"places get no pose: '{self.frame_id}' has none at their stamps"
        else:
            self.pose_warning = self.tracks.fallback_warning()
