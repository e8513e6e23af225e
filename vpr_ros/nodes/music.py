"""The music node: gathers each keyframe's scores, asks the rerank service, and decides.

It never blocks. A node that misses the deadline is left out, until it answers in time again.
"""

import math
import time
from collections import deque
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from rclpy.task import Future
from std_srvs.srv import Trigger

from vpr_ros.arrays import Array
from vpr_ros.errors import VprError, one_line
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import Decision
from vpr_ros.matching.registry import create_matcher
from vpr_ros.msg import Keyframe, Scores, Status
from vpr_ros.nodes.base import LATEST, MapNode
from vpr_ros.nodes.conversions import packed
from vpr_ros.nodes.outputs import Outputs
from vpr_ros.nodes.parameters import MusicParameters
from vpr_ros.settings import names
from vpr_ros.srv import Rerank, SwitchMap

RERANK = "the rerank service"


@dataclass
class Job:
    keyframe: Keyframe
    started: float = field(default_factory=time.monotonic)
    techniques: list[str] = field(default_factory=list)
    candidates: Array | None = None  # once the matcher has proposed them


class MusicNode(MapNode[MusicParameters]):
    techniques: list[str] = []

    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.outputs = Outputs(self)
        self.job: Job | None = None
        self.recent: deque[Job] = deque(maxlen=1000)
        self.request: tuple[Future, float] | None = None
        self.left_out: set[str] = set()
        self.refused, self.first_tick = 0, math.inf

        self.status = Status(deadline=self.params.deadline, map_id=self.map.id)
        self.announcer = self.create_publisher(Status, "vpr/status", LATEST)
        self.create_subscription(Keyframe, "vpr/keyframe", self.on_keyframe, LATEST)
        for name in self.techniques:
            self.create_subscription(
                Scores, f"vpr/scores/{name}", partial(self.on_scores, name), LATEST
            )
        self.rerank = self.create_client(Rerank, "vpr/rerank")
        self.create_service(Trigger, "vpr/reset", partial(self.on_command, None))
        self.create_service(Trigger, "vpr/pause", partial(self.on_command, True))
        self.create_service(Trigger, "vpr/resume", partial(self.on_command, False))
        self.create_service(SwitchMap, "vpr/switch_map", self.on_switch)
        self.every(min(0.1, self.params.deadline / 2), self.on_tick)

    def load(self, map: Map) -> None:
        self.techniques = map.select(self.techniques or names(self.params.techniques))
        self.matcher = create_matcher(map.route, self.techniques, self.params)
        self.local = map.local_technique(self.techniques) if self.params.rerank else None
        self.scores: dict[str, Scores] = {}

    def on_keyframe(self, keyframe: Keyframe) -> None:
        if self.status.paused:
            return
        if keyframe.restarted:
            self.forget()
        self.job = Job(keyframe)
        self.recent.appendleft(self.job)
        self.propose(self.job)

    def on_scores(self, name: str, message: Scores) -> None:
        values = np.frombuffer(message.scores, np.float32)
        if (
            message.map_id != self.map.id
            or len(values) != len(self.map)
            or not math.isfinite(values.sum())
        ):
            self.refused += 1
            self.warn(f"refusing scores of {name}: they are not of this map ({self.map.id})")
            return
        self.scores[name] = message
        if name in self.left_out:
            asked = (job.started for job in self.recent if job.keyframe.id == message.header.stamp)
            self.heard(name, next(asked, -math.inf))
        if self.job and self.job.candidates is None:
            self.propose(self.job)

    def propose(self, job: Job, overdue: bool = False) -> None:
        keyframe = job.keyframe
        job.techniques = [
            name
            for name in self.techniques
            if name in self.scores and self.scores[name].header.stamp == keyframe.id
        ]
        missing = {*self.techniques} - {*job.techniques} - self.left_out
        if not (overdue or keyframe.blank) and (missing or not job.techniques):
            return
        for name in missing if overdue else ():
            self.leave_out(name)
        travel = None if math.isnan(keyframe.travel) else keyframe.travel
        if not job.techniques:
            self.finish(job, self.matcher.skip(travel))
            return
        scores = {n: np.frombuffer(self.scores[n].scores, np.float32) for n in job.techniques}
        job.candidates = self.matcher.propose(scores, travel)
        if not self.ask_rerank(job, job.candidates) or RERANK in self.left_out:
            self.finish(job, self.matcher.decide())

    def ask_rerank(self, job: Job, candidates: Array) -> bool:
        if self.local not in job.techniques or self.request or not self.rerank.service_is_ready():
            return False
        request = Rerank.Request(map_id=self.map.id, candidates=packed(candidates, "i"))
        request.local_features = self.scores[self.local].local_features
        self.request = (future := self.rerank.call_async(request)), (asked := time.monotonic())
        future.add_done_callback(partial(self.on_reranked, job, candidates, asked))
        return True

    def on_reranked(self, job: Job, candidates: Array, asked: float, future: Future) -> None:
        self.request, reply, consensus = None, future.result(), None
        if reply.success:
            self.heard(RERANK, asked)
            consensus = np.empty(len(candidates), np.float32)
            consensus[candidates.argsort()] = np.take(reply.consensus, np.argsort(reply.places))
        else:
            self.warn(f"{RERANK} refused: {reply.message}")
        if job is self.job:
            self.finish(job, self.matcher.decide(consensus), reply.success)

    def finish(self, job: Job, decision: Decision, reranked: bool = False) -> None:
        self.job = None
        self.outputs.publish(self.map, job.keyframe, decision, job.techniques, reranked)
        self.worked_since(job.started)

    def on_tick(self) -> None:
        now, job = time.monotonic(), self.job
        if not self.status.ready:
            self.await_nodes(now)
        if job and job.candidates is None and now - job.started > self.params.deadline:
            self.propose(job, overdue=True)
        elif (
            self.request
            and not self.request[0].done()
            and now - self.request[1] > self.params.deadline
        ):
            self.rerank.remove_pending_request(self.request[0])
            self.request = None
            self.leave_out(RERANK)
            if job and job.candidates is not None:
                self.finish(job, self.matcher.decide())

    def await_nodes(self, now: float) -> None:
        self.first_tick = min(self.first_tick, now)
        absent = [
            name for name in self.techniques if not self.count_publishers(f"vpr/scores/{name}")
        ]
        absent += [RERANK] if self.local and not self.rerank.service_is_ready() else []
        if not absent or now - self.first_tick >= self.params.startup:
            for name in absent:
                self.leave_out(name)
            self.status.ready = True
            self.announcer.publish(self.status)
            self.get_logger().info(f"localising on {self.map.path}, {len(self.map)} places")
            if self.map.pending:
                self.warn(f"{self.map.pending} more places await `vpr map update`")

    def leave_out(self, name: str) -> None:
        if name not in self.left_out:
            self.left_out.add(name)
            self.get_logger().warning(f"{name} does not answer in time; carrying on without it")

    def heard(self, name: str, asked: float) -> None:
        if name in self.left_out and time.monotonic() - asked < self.params.deadline:
            self.left_out.remove(name)
            self.get_logger().info(f"{name} is back")

    def forget(self) -> None:
        self.matcher.reset()
        self.job, self.outputs.lost = None, True

    def on_command(
        self, paused: bool | None, _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        """Each of reset, pause and resume starts afresh, as the robot may have been moved."""
        self.forget()
        self.status.paused = self.status.paused if paused is None else paused
        self.announcer.publish(self.status)
        response.success = True
        return response

    def on_switch(
        self, request: SwitchMap.Request, response: SwitchMap.Response
    ) -> SwitchMap.Response:
        try:
            self.switch(request.name or ".")
        except (VprError, OSError) as error:
            response.message = one_line(error)
            return response
        self.status.map_id, self.status.map_name = self.map.id, request.name
        return self.on_command(None, request, response)

    def health(self) -> tuple[str, dict[str, object]]:
        state = "lost" if self.outputs.lost else "tracking"
        state = "paused" if self.status.paused else state if self.status.ready else "starting"
        fault = f"left out: {', '.join(sorted(self.left_out))}" if self.left_out else ""
        return fault, {"state": state, "map": self.map.path, "refused_scores": self.refused}
