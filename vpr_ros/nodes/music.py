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
from vpr_ros.geometry import SECOND
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import Decision
from vpr_ros.matching.registry import create_matcher
from vpr_ros.msg import Keyframe, Scores, Status
from vpr_ros.nodes.base import LATEST, MapNode, most_seconds_to_next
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
        self.restored = False  # whether the state from before a respawn is known
        self.next_keyframe_due = math.inf

        self.status = Status(deadline=self.params.deadline, map_id=self.map.id)
        self.announcer = self.create_publisher(Status, "vpr/status", LATEST)
        self.create_subscription(Keyframe, "vpr/keyframe", self.on_keyframe, LATEST)
        self.create_subscription(Status, "vpr/keyframe/status", self.restore, LATEST)
        for name in self.techniques:
            self.create_subscription(
                Scores, f"vpr/scores/{name}", partial(self.on_scores, name), LATEST
            )
        self.rerank = self.create_client(Rerank, "vpr/rerank")
        self.create_service(Trigger, "vpr/reset", partial(self.on_command, None))
        self.create_service(Trigger, "vpr/pause", partial(self.on_command, True))
        self.create_service(Trigger, "vpr/resume", partial(self.on_command, False))
        self.create_service(SwitchMap, "vpr/switch_map", self.on_switch)
        self.ticker = self.every(self.tick_period(), self.on_tick)

    def load(self, map: Map) -> None:
        self.techniques = map.select(self.techniques or names(self.params.techniques))
        self.matcher = create_matcher(map.route, self.techniques, self.params)
        self.local = map.local_technique(self.techniques)
        self.scores: dict[str, Scores] = {}

    def tick_period(self) -> float:
        return min(0.1, self.params.deadline / 2)

    def on_parameters(self) -> None:
        self.matcher.settings = self.params
        self.outputs.follow_parameters()
        if not self.params.rerank:
            self.left_out.discard(RERANK)
        self.ticker.timer_period_ns = round(self.tick_period() * SECOND)
        self.status.deadline = self.params.deadline
        self.announce()

    def restore(self, before: Status) -> None:
        """Take up the map and the pause of the music node that ran before this one, if any."""
        if self.restored:
            return
        self.restored, self.status.paused = True, before.paused
        if before.map_name and (error := self.try_switch(before.map_name)):
            self.status.paused = True  # matches on the first map would mislead the robot
            self.get_logger().error(f"paused, as the map in use does not open again: {error}")

    def announce(self) -> None:
        if self.restored:
            self.announcer.publish(self.status)

    def on_keyframe(self, keyframe: Keyframe) -> None:
        if self.status.paused or not self.restored:
            return
        if keyframe.restarted:
            self.forget()
            self.outputs.on_time_jump()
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
        if not self.params.rerank or self.local not in job.techniques:
            return False
        if self.request or not self.rerank.service_is_ready():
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
        self.next_keyframe_due = time.monotonic() + most_seconds_to_next(job.keyframe)
        self.outputs.publish(self.map, job.keyframe, decision, job.techniques, reranked)
        self.worked_since(job.started)

    def on_tick(self) -> None:
        now, job = time.monotonic(), self.job
        if not self.status.ready:
            self.await_nodes(now)
        if self.keyframes_stopped():
            self.outputs.lose()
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
        if self.params.rerank and self.local and not self.rerank.service_is_ready():
            absent.append(RERANK)
        overdue = now - self.first_tick >= self.params.startup
        if self.restored and (overdue or not absent):
            for name in absent:
                self.leave_out(name)
            self.status.ready = True
            self.announce()
            self.get_logger().info(f"localising on {self.map.path}, {len(self.map)} places")
            if self.map.pending:
                self.warn(f"{self.map.pending} more places await `vpr map update`")

    def keyframes_stopped(self) -> bool:
        """Whether the camera or the keyframe node has died."""
        return not self.job and time.monotonic() > self.next_keyframe_due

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
        self.job, self.next_keyframe_due = None, math.inf
        self.outputs.lose()

    def on_command(
        self, paused: bool | None, _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        """Each of reset, pause and resume starts afresh, as the robot may have been moved."""
        self.forget()
        self.status.paused = self.status.paused if paused is None else paused
        self.restored = True  # a command overrides the state from before a respawn
        self.announce()
        response.success = True
        return response

    def on_switch(
        self, request: SwitchMap.Request, response: SwitchMap.Response
    ) -> SwitchMap.Response:
        response.message = self.try_switch(request.name)
        return response if response.message else self.on_command(None, request, response)

    def try_switch(self, name: str) -> str:
        """Go over to the map `name`, or return why not."""
        try:
            self.switch(name or ".")
        except (VprError, OSError) as error:
            return one_line(error)
        self.status.map_id, self.status.map_name = self.map.id, name
        return ""

    def health(self) -> tuple[str, dict[str, object]]:
        state = "lost" if self.outputs.lost else "tracking"
        state = "paused" if self.status.paused else state if self.status.ready else "starting"
        faults = []
        if not self.restored:
            faults.append("waiting for the keyframe node")
        if self.keyframes_stopped():
            faults.append("keyframes have stopped: the camera or the keyframe node is down")
        if self.left_out:
            faults.append(f"left out: {', '.join(sorted(self.left_out))}")
        values = {"state": state, "map": self.map.path, "refused_scores": self.refused}
        return "; ".join(faults), values
