"""A node that talks as Nav2's AMCL does. It has no scans, so it follows its odometry."""

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import qos_profile_system_default
from robot import header, transform
from tf2_msgs.msg import TFMessage

from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.nodes.base import LATEST
from vpr_ros.nodes.conversions import pose_message
from vpr_ros.sources.messages import pose_values, stamp_of
from vpr_ros.sources.trajectory import Trajectory

TRANSFORM_TOLERANCE = 1.0  # seconds by which it dates its transforms ahead


def is_valid(message):
    """What the strictest release of Nav2 asks of an initial pose."""
    covariance, turn = np.array(message.pose.covariance), pose_values(message)[3:]
    return (
        message.header.frame_id == "map"
        and ((covariance >= 0) & (covariance < 1e9)).all()
        and abs(np.dot(turn, turn) - 1) < 1e-4
    )


class Amcl:
    """`reports` are among "tf" and "amcl_pose"."""

    def __init__(self, node, pose=None, reports=("tf", "amcl_pose"), tf_topic="/tf"):
        self.node, self.seeds, self.odometry = node, [], Pose.planar(0, 0, 0)
        self.map_to_odom, self.is_new = pose, True
        self.history = Trajectory()
        self.listener = node.create_subscription(
            PoseWithCovarianceStamped, "initialpose", self.on_seed, qos_profile_system_default
        )
        kinds = {"tf": (TFMessage, tf_topic, 100)}
        kinds["amcl_pose"] = PoseWithCovarianceStamped, "amcl_pose", LATEST
        self.publishers = {name: node.create_publisher(*kinds[name]) for name in reports}

    def on_seed(self, message):
        assert is_valid(message)
        self.seeds.append(Pose.of(pose_values(message)))
        then = self.history.at(stamp_of(message)) or self.odometry  # it adds the motion since
        self.map_to_odom, self.is_new = self.seeds[-1] @ then.inverse(), True

    def scan(self, seconds, odometry):
        """It publishes `amcl_pose` only after a seed or a movement."""
        moved, self.odometry = self.odometry.travel(odometry) > 0, odometry
        self.history.add(round(seconds * SECOND), odometry.values())
        transforms = [transform(seconds, "odom", "base_link", odometry)]
        if self.map_to_odom:
            ahead = seconds + TRANSFORM_TOLERANCE
            transforms.append(transform(ahead, "map", "odom", self.map_to_odom))
        if "tf" in self.publishers:
            self.publishers["tf"].publish(TFMessage(transforms=transforms))
        if "amcl_pose" in self.publishers and self.map_to_odom and (moved or self.is_new):
            message = PoseWithCovarianceStamped(header=header(seconds, "map"))
            message.pose.pose = pose_message(self.map_to_odom @ odometry)
            self.publishers["amcl_pose"].publish(message)
            self.is_new = False

    def stop(self):
        self.node.destroy_subscription(self.listener)
        for publisher in self.publishers.values():
            self.node.destroy_publisher(publisher)
