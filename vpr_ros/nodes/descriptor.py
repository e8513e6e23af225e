"""A descriptor node: one technique scores each keyframe against the map."""

import time
from functools import partial

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.scores import Shortlist
from vpr_ros.maps.map import Map
from vpr_ros.msg import Scores
from vpr_ros.nodes import topics
from vpr_ros.nodes.base import LATEST, MapNode
from vpr_ros.nodes.camera import Camera
from vpr_ros.nodes.conversions import packed
from vpr_ros.nodes.parameters import DescriptorParameters
from vpr_ros.retrieval.retriever import Observation, Retriever, share_of_cores
from vpr_ros.settings import names, read_sections
from vpr_ros.sources.messages import Message


class DescriptorNode(MapNode[DescriptorParameters]):
    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.cameras, self.scores = [], []
        for index in range(len(topics.image_topics(self.params))):
            topic = topics.keyframe_image(index, self.params.compressed)
            self.cameras.append(Camera(self, topic, partial(self.on_frame, index)))
            topic = topics.scores(index, self.params.technique)
            self.scores.append(self.create_publisher(Scores, topic, LATEST))

    def load(self, map: Map) -> None:
        params = self.params
        (name,), running = map.select([params.technique]), map.select(names(params.techniques))
        threads = params.threads or share_of_cores(map, name, running)
        compute = params.model_copy(update={"threads": threads})
        self.retriever = Retriever(map, name, compute, read_sections(params.technique_config))
        self.last: dict[int, tuple[Array, Observation]] = {}  # of each camera
        self.retriever.observe(np.zeros((8, 8, 3), np.uint8))  # the first pass is the slowest

    def on_frame(self, camera: int, frame: Message) -> None:
        start = time.monotonic()
        if not (decoded := self.cameras[camera].read(frame)):
            return
        seen = self.observe(camera, decoded[1])
        message = Scores(header=decoded[0], technique=self.params.technique)
        message.map_id, message.history = self.map.id, self.map.history
        if isinstance(seen.scores, Shortlist):
            message.places, message.fit = packed(seen.scores.best, "i"), self.map.fit_id
            message.scores = packed(seen.scores[seen.scores.best], "f")
        else:
            message.scores = packed(seen.scores, "f")
        message.descriptor = packed(seen.vector, "f")
        if seen.local is not None:
            message.local_features = packed(seen.local, "b")
        self.scores[camera].publish(message)
        self.worked_since(start)

    def observe(self, camera: int, image: Array) -> Observation:
        """While the robot is parked, the keyframe node sends the same image again."""
        if camera not in self.last or not np.array_equal(image, self.last[camera][0]):
            self.last[camera] = image, self.retriever.observe(images.shrink(image, self.map.size))
        return self.last[camera][1]

    def health(self) -> tuple[str, dict[str, object]]:
        bad_frames = sum(camera.bad_frames for camera in self.cameras)
        return "", {"device": self.retriever.technique.device_name, "bad_frames": bad_frames}
