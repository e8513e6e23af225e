"""The music node: runs the pipeline, with other nodes as its stages. It never blocks."""

import math
import time
from functools import partial
from itertools import product

import numpy as np
from std_srvs.srv import Trigger

from vpr_ros.common.errors import VprError, one_line
from vpr_ros.common.geometry import SECOND
from vpr_ros.localizer.deadlines import Deadlines
from vpr_ros.localizer.remote import RERANK
from vpr_ros.localizer.session import Session
from vpr_ros.mapping.labelling import label_place
from vpr_ros.maps.selection import MapSelection
from vpr_ros.msg import Keyframe, PlaceMatch, Scores, Status
from vpr_ros.nodes import topics
from vpr_ros.nodes.answers import Answers
from vpr_ros.nodes.base import LATEST, VprNode, most_seconds_to_next
from vpr_ros.nodes.camera_messages import sight_of
from vpr_ros.nodes.outputs import Outputs
from vpr_ros.nodes.parameters import MusicParameters
from vpr_ros.nodes.rerank_client import RerankClient
from vpr_ros.sources.keyframes import Motion
from vpr_ros.sources.messages import from_time
from vpr_ros.srv import Label, SwitchMap, WhereAmI

MAX_TICK = 0.1  # seconds between looks at the deadlines
IDLE_TICK = 1.0


class MusicNode(VprNode[MusicParameters]):
    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.deadlines = Deadlines(
            self.params.deadline, time.monotonic, self.on_left_out, self.on_back
        )
        self.rerank = RerankClient(self, after_reply=self.advance)
        maps = MapSelection(self.params.map, self.params.maps_folder)
        cameras = len(topics.image_topics(self.params))
        self.session = Session(maps, self.params, self.rerank, self.deadlines, cameras)
        self.answers = Answers(self.session.map)
        self.outputs = Outputs(self)
        self.keyframe = Keyframe()
        self.restored = False  # whether the state from before a respawn is known
        self.refused, self.first_tick = 0, math.inf

        self.status = self.create_publisher(Status, "vpr/status", LATEST)
        self.create_subscription(Keyframe, "vpr/keyframe", self.on_keyframe, LATEST)
        self.create_subscription(Status, "vpr/keyframe/status", self.on_earlier_status, LATEST)
        for camera, name in product(range(cameras), self.session.techniques):
            on_scores = partial(self.on_scores, camera, name)
            self.create_subscription(Scores, topics.scores(camera, name), on_scores, LATEST)
        self.create_service(Trigger, "vpr/reset", self.on_command)
        self.create_service(Trigger, "vpr/pause", partial(self.on_command, paused=True))
        self.create_service(Trigger, "vpr/resume", partial(self.on_command, paused=False))
        self.create_service(SwitchMap, "vpr/switch_map", self.on_switch)
        self.create_service(WhereAmI, "vpr/where_am_i", self.on_where_am_i)
        self.create_service(Label, "vpr/label", self.on_label)
        self.ticker = self.every(MAX_TICK, self.on_tick)

    def on_keyframe(self, keyframe: Keyframe) -> None:
        if self.session.paused or not self.restored:
            return
        if len(keyframe.views) != len(self.session.stages):
            raise VprError("other_images differs from that of the keyframe node")
        if keyframe.restarted:
            self.outputs.on_time_jump()
        self.keyframe, self.rerank.map_id = keyframe, self.session.map.id
        motion = Motion(
            None if math.isnan(keyframe.travel) else keyframe.travel, keyframe.restarted
        )
        next_within = most_seconds_to_next(keyframe)
        sights = [None if view.blank else sight_of(view) for view in keyframe.views]
        self.session.start(from_time(keyframe.id), sights, motion, next_within)
        self.advance()

    def on_scores(self, camera: int, technique: str, message: Scores) -> None:
        if self.answers.map is not self.session.map:
            self.answers = Answers(self.session.map)
        answer, map_id = self.answers.of(message, technique), self.session.map.id
        if answer and self.session.can_use(answer):
            self.session.stages[camera].receive(technique, answer)
            self.advance()
        elif self.session.reopen_map():  # it was replaced, as by a backup
            self.log_map()
            self.start_afresh()
        else:
            self.refused += 1
            self.warn(
                f"refusing scores of {technique}: they are not of this map ({map_id}) as it is now"
            )

    def advance(self) -> None:
        if match := self.session.advance():
            self.outputs.publish(self.session.map, self.keyframe, match)
            self.worked_since(self.session.stages[0].started_at)
            if self.session.follow_revision():
                self.log_map()
        self.schedule_tick()

    def on_tick(self) -> None:
        if not self.session.ready:
            self.await_nodes()
        if self.session.keyframes_have_stopped():
            self.outputs.withdraw()
        self.advance()

    def await_nodes(self) -> None:
        self.first_tick = min(self.first_tick, time.monotonic())
        absent = [
            n for n in self.session.techniques if not self.count_publishers(topics.scores(0, n))
        ]
        if self.params.rerank and self.session.stages[0].local and not self.rerank.is_ready():
            absent.append(RERANK)
        is_overdue = time.monotonic() - self.first_tick >= self.params.startup
        if self.restored and (is_overdue or not absent):
            self.session.begin(absent)
            self.announce()
            self.log_map()

    def on_earlier_status(self, before: Status) -> None:
        """The keyframe node's copy of what the music node before this one said last, if any."""
        if not self.restored:
            self.restored = True
            try:
                self.session.restore(before.map_name, before.paused)
            except (VprError, OSError) as error:
                self.get_logger().error(f"paused, as the map in use is gone: {one_line(error)}")

    def on_command(
        self, _: Trigger.Request, response: Trigger.Response, paused: bool | None = None
    ) -> Trigger.Response:
        """Reset, and also pause or resume if `paused` is given."""
        self.session.reset(paused)
        if paused is None:
            self.outputs.forget_correction()
        self.start_afresh()
        response.success = True
        return response

    def on_switch(
        self, request: SwitchMap.Request, response: SwitchMap.Response
    ) -> SwitchMap.Response:
        try:
            self.session.switch(request.name)
            self.outputs.forget_correction()
            self.start_afresh()
            response.success = True
        except (VprError, OSError) as error:
            response.message = one_line(error)
        return response

    def on_where_am_i(self, _: WhereAmI.Request, response: WhereAmI.Response) -> WhereAmI.Response:
        latest = self.outputs.latest
        response.match = latest or PlaceMatch(place=-1)
        response.success = response.match.accepted
        if latest and not latest.accepted:
            response.message = "the latest frame was not recognised for sure"
        elif not latest:
            response.message = f"there is no current match; the state is {self.session.state.value}"
        return response

    def on_label(self, request: Label.Request, response: Label.Response) -> Label.Response:
        latest = self.outputs.latest
        try:
            if not (latest and latest.accepted):
                raise VprError("the robot is not sure where it is, so nothing was labelled")
            label_place(self.session.map.path, latest.place, request.label, request.radius)
            response.success, response.message = True, f"place {latest.place}"
        except (VprError, OSError) as error:
            response.message = one_line(error)
        return response

    def start_afresh(self) -> None:
        self.outputs.withdraw()
        self.restored = True  # this overrides the state from before a respawn
        self.announce()

    def on_parameters(self) -> None:
        self.session.adjust(self.params)
        self.outputs.follow_parameters()
        self.deadlines.seconds = self.params.deadline
        if not self.params.rerank:
            self.deadlines.left_out.discard(RERANK)
        self.schedule_tick()
        self.announce()

    def schedule_tick(self) -> None:
        """With no keyframe under way, nothing can happen until the next one is overdue."""
        period, session = min(MAX_TICK, self.params.deadline / 2), self.session
        if session.ready and not session.locating:
            period = float(np.clip(session.next_keyframe_due - time.monotonic(), period, IDLE_TICK))
        if round(period * SECOND) != self.ticker.timer_period_ns:
            self.ticker.timer_period_ns = round(period * SECOND)
            self.ticker.reset()

    def announce(self) -> None:
        if self.restored:
            session = self.session
            status = Status(ready=session.ready, paused=session.paused)
            status.deadline = self.params.deadline
            status.map_id, status.map_name = session.map.id, session.map_name
            self.status.publish(status)

    def log_map(self) -> None:
        map = self.session.map
        self.get_logger().info(f"localising on {map.path}, {len(map)} places")
        if map.pending:
            self.warn(f"{map.pending} more places await `vpr map update`")

    def on_left_out(self, name: str) -> None:
        self.get_logger().warning(f"{name} does not answer in time; carrying on without it")

    def on_back(self, name: str) -> None:
        self.get_logger().info(f"{name} is back")

    def health(self) -> tuple[str, dict[str, object]]:
        faults = []
        if not self.restored:
            faults.append("waiting for the keyframe node")
        if self.session.keyframes_have_stopped():
            faults.append("keyframes have stopped: the camera or the keyframe node is down")
        if self.deadlines.left_out:
            faults.append(f"left out: {', '.join(sorted(self.deadlines.left_out))}")
        return "; ".join(faults), {
            "state": self.session.state.value,
            "map": self.session.map.path,
            "revision": self.session.map.revision,
            "refused_scores": self.refused,
        }
