"""Feed a TF tree from the robot's own pair of TF topics."""

from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from vpr_ros.nodes.base import SENSOR, VprNode
from vpr_ros.sources.messages import topics_around
from vpr_ros.sources.transforms import STATIC_SUFFIX, Transforms

STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # as tf2's listener


class TfListener:
    """Nav2 moves a robot's TF into its namespace, and other robots leave it on /tf.

    So this listens in each namespace around the node and its camera, and keeps to the nearest one
    with moving transforms. Farther ones belong to other robots, with the same names for frames.
    """

    def __init__(self, node: VprNode[Any], transforms: Transforms) -> None:
        self.node, self.transforms = node, transforms
        if node.params.tf_topic:
            self.topics = [node.params.tf_topic]
        elif node.resolve_topic_name("/tf") != "/tf":  # remapped, as for any user of tf2
            self.topics = ["/tf"]
        else:
            name, camera = node.resolve_topic_name("~"), node.resolve_topic_name("image")
            self.topics = topics_around("tf", name, camera)
        self.chosen = len(self.topics) - 1  # the index of the topic in use
        self.static = [Transforms() for _ in self.topics]  # of each, in case it is chosen later
        self.static_messages = 0
        self.subscriptions = [self._subscribe(index) for index in range(len(self.topics))]

    def has_publishers(self) -> bool:
        return any(self.node.count_publishers(tf.topic_name) for tf, _ in self.subscriptions)

    def awaits_static(self) -> bool:
        """Whether some publisher of static transforms has not been heard yet."""
        publishers = sum(self.node.count_publishers(tf.topic_name) for _, tf in self.subscriptions)
        return self.static_messages < publishers

    @property
    def topic(self) -> str:
        return self.topics[self.chosen]

    def close(self, keep: int = 0) -> None:
        """Stop listening to all but the `keep` nearest topics."""
        while len(self.subscriptions) > keep:
            for subscription in self.subscriptions.pop():
                self.node.destroy_subscription(subscription)

    def _subscribe(self, index: int) -> tuple[Any, Any]:
        topic, subscribe = self.topics[index], self.node.create_subscription
        return (
            subscribe(TFMessage, topic, partial(self._on_moving, index), SENSOR),
            subscribe(TFMessage, topic + STATIC_SUFFIX, partial(self._on_static, index), STATIC),
        )

    def _on_moving(self, index: int, message: TFMessage) -> None:
        if index < self.chosen:
            self.chosen = index
            self.close(keep=index + 1)
            self.transforms.moving.clear()
            self.transforms.static = self.static[index].static
        if index == self.chosen:
            self.transforms.add(message, static=False)

    def _on_static(self, index: int, message: TFMessage) -> None:
        self.static_messages += 1
        tree = self.transforms if index == self.chosen else self.static[index]
        tree.add(message, static=True)
