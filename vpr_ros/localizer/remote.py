"""Stages that run in other processes, and so answer late or never."""

import math
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from types import coroutine
from typing import Any, NamedTuple, Protocol

from vpr_ros.common.arrays import Array
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.scores import PlaceScores, Scores, Shortlist
from vpr_ros.localizer.deadlines import Deadlines

RERANK = "the rerank service"  # its name among the techniques that are left out
REMEMBERED_KEYFRAMES = 1000  # to tell how late an answer is


class Answer(NamedTuple):
    """What one technique makes of one keyframe."""

    keyframe: int
    history: Sequence[int]  # of the revision of the map that it was scored against
    scores: PlaceScores  # an array has one for each place of that revision
    local_features: Any  # to be passed on to the rerank service
    technique: str = ""


class RerankService(Protocol):
    def is_ready(self) -> bool: ...

    def request(
        self, answer: Answer, candidates: Array, on_reply: Callable[[Consensus | None], None]
    ) -> Callable[[], None]:
        """`on_reply` gets the consensus, or None for a refusal. Returns a way to cancel."""


@dataclass
class Request:
    asked_at: float
    cancel: Callable[[], None] = lambda: None
    is_done: bool = False
    consensus: Consensus | None = None


@coroutine
def until(condition: Callable[[], bool]) -> Generator[None, None, None]:
    """Whoever runs the pipeline resumes it on each message, and on a timer."""
    while not condition():
        yield


class RemoteStages:
    """The `Stages` of the current keyframe."""

    def __init__(
        self, techniques: Sequence[str], service: RerankService, deadlines: Deadlines
    ) -> None:
        self.techniques, self.service, self.deadlines = techniques, service, deadlines
        self.places = 0  # of the map. Scores of a later revision have more
        self.local: str | None = None  # the technique that has local features
        self.answers: dict[str, Answer] = {}  # the latest of each technique
        self.keyframe, self.is_blank, self.started_at = -1, False, -math.inf
        self.start_times: deque[tuple[int, float]] = deque(maxlen=REMEMBERED_KEYFRAMES)
        self.request: Request | None = None

    def use_map(self, places: int, local: str | None) -> None:
        self.places, self.local, self.answers = places, local, {}

    def start(self, keyframe: int, is_blank: bool) -> None:
        self.keyframe, self.is_blank, self.started_at = keyframe, is_blank, self.deadlines.clock()
        self.start_times.appendleft((keyframe, self.started_at))

    def receive(self, technique: str, answer: Answer) -> None:
        """An answer may come before its keyframe does."""
        self.answers[technique] = answer
        if technique in self.deadlines.left_out:
            times = (time for keyframe, time in self.start_times if keyframe == answer.keyframe)
            self.deadlines.answered(technique, asked_at=next(times, -math.inf))

    def current_answers(self) -> dict[str, Answer]:
        """In the order of `techniques`, so that the result does not depend on who was first."""
        latest = ((name, self.answers.get(name)) for name in self.techniques)
        return {name: a for name, a in latest if a and a.keyframe == self.keyframe}

    async def retrieve(self) -> Scores:
        if self.is_blank:
            return {}
        await until(lambda: self._has_all_scores() or self.deadlines.has_passed(self.started_at))
        answers = self.current_answers()
        self.deadlines.leave_out({*self.techniques} - {*answers})
        return {name: self._for_our_places(answer.scores) for name, answer in answers.items()}

    async def rerank(self, candidates: Array) -> Consensus | None:
        answer = self.current_answers().get(self.local or "")
        if not answer or self._is_service_busy() or not self.service.is_ready():
            return None
        request = self._ask(answer, candidates)
        if RERANK in self.deadlines.left_out:  # the request only finds out whether it is back
            return None
        await until(lambda: not self._is_service_busy())
        return request.consensus

    def _for_our_places(self, scores: PlaceScores) -> PlaceScores:
        return scores if isinstance(scores, Shortlist) else scores[: self.places]

    def _has_all_scores(self) -> bool:
        answered = self.current_answers().keys()
        return bool(answered) and {*self.techniques} <= answered | self.deadlines.left_out

    def _ask(self, answer: Answer, candidates: Array) -> Request:
        self.request = request = Request(asked_at=self.deadlines.clock())

        def on_reply(consensus: Consensus | None) -> None:
            request.is_done, request.consensus = True, consensus
            if consensus is not None:
                self.deadlines.answered(RERANK, request.asked_at)

        request.cancel = self.service.request(answer, candidates, on_reply)
        return request

    def _is_service_busy(self) -> bool:
        """One request is open at a time. One that is overdue is given up here."""
        request = self.request
        if request and not request.is_done and self.deadlines.has_passed(request.asked_at):
            request.cancel()
            request.is_done = True
            self.deadlines.leave_out([RERANK])
        return bool(request and not request.is_done)
