"""Publish the calibration and the mounting of a source's camera, as its driver would."""

from typing import Any

from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from vpr_ros.common.camera import Camera
from vpr_ros.nodes import topics
from vpr_ros.nodes.base import LATEST, VprNode
from vpr_ros.nodes.camera_messages import info_message
from vpr_ros.nodes.conversions import transform_message
from vpr_ros.nodes.parameters import PlayerParameters
from vpr_ros.sources.cameras import info_topics, optical_frame, published_mounting
from vpr_ros.sources.transforms import STATIC_SUFFIX


class CameraPublisher:
    """A topic is advertised only once there is something to say on it."""

    def __init__(self, node: VprNode[PlayerParameters], index: int) -> None:
        self.node, self.last, self.frame_id = node, Camera(), optical_frame(index)
        image_topics = topics.image_topics(node.params)
        given = node.params.per_camera(len(image_topics))[index].info_topic
        self.info_topic = given or info_topics(node.resolve_topic_name(image_topics[index]))[0]
        self.tf_topic = (node.params.tf_topic or "/tf") + STATIC_SUFFIX
        self.publishers: dict[str, Any] = {}

    def publish(self, camera: Camera) -> str:
        """If the camera has changed. Returns the frame of its images."""
        if camera != self.last:
            self.last = camera
            if camera.calibration or camera.uncalibrated:
                self._publish(self.info_topic, info_message(camera.calibration))
            if mounting := published_mounting(camera):
                link = transform_message(mounting, self.node.params.base_frame, self.frame_id, 0)
                self._publish(self.tf_topic, TFMessage(transforms=[link]))
        return self.frame_id if camera.mounting else "camera"

    def _publish(self, topic: str, message: CameraInfo | TFMessage) -> None:
        if topic not in self.publishers:
            self.publishers[topic] = self.node.create_publisher(type(message), topic, LATEST)
        self.publishers[topic].publish(message)
