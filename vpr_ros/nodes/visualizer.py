"""The visualizer. While nobody watches, it is not even subscribed."""

from collections import defaultdict, deque
from functools import partial
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.task import Future
from sensor_msgs.msg import Image, PointCloud2
from visualization_msgs.msg import Marker, MarkerArray

from vpr_ros.common import drawing
from vpr_ros.common.arrays import Array
from vpr_ros.maps.database import Label
from vpr_ros.maps.map import Map
from vpr_ros.msg import Keyframe, PlaceMatch, Scores
from vpr_ros.nodes import topics
from vpr_ros.nodes.base import CAMERA_GRACE, LATEST, MapNode, most_seconds_to_next
from vpr_ros.nodes.conversions import image_message
from vpr_ros.nodes.markers import Markers
from vpr_ros.nodes.parameters import VisualizerParameters
from vpr_ros.sources.messages import Message, decode_image
from vpr_ros.srv import Rerank


class VisualizerNode(MapNode[VisualizerParameters]):
    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.route = self.create_publisher(MarkerArray, "vpr/route", LATEST)
        self.current = self.create_publisher(MarkerArray, "vpr/markers", 1)
        self.view = self.create_publisher(Image, "vpr/view", 1)
        self.cloud = self.create_publisher(PointCloud2, "vpr/points", LATEST)
        self.rerank: Any = None  # a client gets a copy of every reply to any other
        self.inputs: list[Any] = []
        self.recent: dict[int, deque[Message]] = defaultdict(lambda: deque(maxlen=16))
        self.request: Future | None = None
        self.lifetime = CAMERA_GRACE  # seconds for which RViz shows a match
        self.every(0.5, self.on_tick)

    def load(self, map: Map) -> None:
        self.markers: Markers | None = None
        self.watchers = 0
        self.labels: list[Label] = []  # that are shown

    def on_tick(self) -> None:
        outputs = self.route, self.current, self.view, self.cloud
        watchers = sum(publisher.get_subscription_count() for publisher in outputs)
        labels = self.map.database.labels() if watchers else self.labels
        if watchers > self.watchers or labels != self.labels:
            self.labels = labels
            self.markers = self.markers or Markers(self.map)
            route = self.markers.route()
            self.route.publish(
                MarkerArray(markers=[Marker(action=Marker.DELETEALL), *route.markers])
            )
            self.cloud.publish(self.markers.cloud)
        self.watchers = watchers
        if self.inputs and not watchers:
            self.destroy_client(self.rerank)
            self.request = None
            while self.inputs:
                self.destroy_subscription(self.inputs.pop())
        if watchers and not self.inputs:
            self.rerank = self.create_client(Rerank, "vpr/rerank")
            local = self.map.local_technique(list(self.map.techniques))
            for camera in range(len(topics.image_topics(self.params))):
                kinds = {topics.keyframe_image(camera): Image}
                kinds |= {topics.scores(camera, local): Scores} if local else {}
                for topic, kind in kinds.items():
                    on_input = partial(self.on_input, camera)
                    self.inputs.append(self.create_subscription(kind, topic, on_input, 4))
            self.inputs.append(
                self.create_subscription(Keyframe, "vpr/keyframe", self.on_keyframe, LATEST)
            )
            self.inputs.append(self.create_subscription(PlaceMatch, "vpr/match", self.on_match, 1))

    def on_input(self, camera: int, message: Message) -> None:
        self.recent[camera].append(message)

    def on_keyframe(self, keyframe: Keyframe) -> None:
        self.lifetime = most_seconds_to_next(keyframe)

    def on_match(self, match: PlaceMatch) -> None:
        if not self.markers or match.map_id != self.map.id:
            return
        if max(match.candidates, default=0) >= len(self.map):  # of a revision that is not open yet
            return
        markers = self.markers.match(match)
        for marker in markers.markers:  # RViz must not show "accepted" after the camera has died
            marker.lifetime = Duration(seconds=self.lifetime).to_msg()
        self.current.publish(markers)
        found = {type(m): m for m in self.recent[match.camera] if m.header.stamp == match.keyframe}
        if Image not in found or match.place < 0 or not self.view.get_subscription_count():
            return
        show = partial(self.show, match, decode_image(found[Image]), self.map.image(match.place))
        if self.request and not self.request.done():
            self.rerank.remove_pending_request(self.request)
        if not (match.reranked and Scores in found):
            show(None)
            return
        request = Rerank.Request(candidates=[match.place], map_id=match.map_id, explain=1)
        request.local_features = found[Scores].local_features
        request.technique = found[Scores].technique
        request.revision_id = found[Scores].history[-1]
        self.request = self.rerank.call_async(request)
        self.request.add_done_callback(show)

    def show(self, match: PlaceMatch, query: Array, place: Array, reply: Future | None) -> None:
        pairs = None
        for c in reply.result().correspondences if reply else ():
            pairs = np.column_stack([c.query_x, c.query_y, c.place_x, c.place_y, c.strength])
        state, colour = drawing.state(match.accepted, match.tracking)
        caption = f"{state}: place {match.place} by {match.technique}, {match.confidence:.2f}"
        picture = drawing.side_by_side(query, place, caption, colour, pairs)
        self.view.publish(image_message(picture, match.header))
