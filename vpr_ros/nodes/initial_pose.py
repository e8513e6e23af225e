"""Publish `initialpose`, and listen to what the robot's localiser believes."""

import time
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped

from vpr_ros.common.geometry import SECOND, Pose, is_odometry_frame
from vpr_ros.localizer.positioning import Estimate
from vpr_ros.localizer.seeding import Seeding, diagonal_bound
from vpr_ros.nodes.base import VprNode, qos_following
from vpr_ros.nodes.conversions import estimate_message
from vpr_ros.nodes.parameters import MusicParameters
from vpr_ros.nodes.tf_listener import TfListener
from vpr_ros.sources.messages import is_pose, pose_values
from vpr_ros.sources.transforms import HISTORY, Transforms

POLL_PERIOD = 0.2  # seconds between looks at who listens
TF_LIFE = 2 * SECOND  # a localiser whose last transform is older has stopped
# A parked robot's matches may cease to be accepted. Its last accepted pose holds while the
# odometry says that it stands, and the best guess says that it was not carried away.
STANDING_TRAVEL = 0.05  # metres plus radians, well within the pose's covariance
SAME_PLACE = 1  # places by which noise moves the best guess


class InitialPose:
    def __init__(self, node: VprNode[MusicParameters]) -> None:
        self.node, self.seeding = node, Seeding()
        self.global_frame = node.params.global_frame.lstrip("/")
        self.ours: Estimate | None = None  # of the last accepted match, while it holds
        self.place = -1  # of that match
        self.travel = 0.0  # since that match
        self.stamp = 0  # of the last keyframe
        self.publisher = node.create_publisher(PoseWithCovarianceStamped, "initialpose", 10)

        self.transforms = Transforms(keep=HISTORY)
        self.tf = TfListener(node, self.transforms)
        self.amcl_pose: Pose | None = None
        self.amcl_publishers: set[bytes] = set()
        self.amcl_subscription: Any = None
        self.timer = node.every(POLL_PERIOD, self._poll)

    def on_match(self, place: int, estimate: Estimate | None, stamp: int, travel: float) -> None:
        """`estimate` is None unless the match was accepted. `travel` is as in Keyframe.msg."""
        self.stamp = stamp
        self.travel += travel
        if estimate and self._is_usable(estimate.frame_id):
            self.ours, self.place, self.travel = estimate, place, 0.0
            self.seeding.compare(estimate, self._reports())
            self._poll()
            return
        stands = self.travel <= STANDING_TRAVEL  # false for NaN, which is no odometry
        same_view = place >= 0 and abs(place - self.place) <= SAME_PLACE
        if estimate or not (stands and same_view):
            self.withdraw()

    def withdraw(self) -> None:
        self.ours = None

    def on_time_jump(self) -> None:
        self.transforms.moving.clear()

    def close(self) -> None:
        self.node.destroy_timer(self.timer)
        self.node.destroy_publisher(self.publisher)
        self.tf.close()
        self._forget_amcl()

    def _is_usable(self, frame_id: str) -> bool:
        if is_odometry_frame(frame_id):
            self.node.warn(f"no initialpose: the origin of '{frame_id}' moves at each boot")
            return False
        if frame_id != self.global_frame:
            self.node.warn(f"no initialpose: the place is in '{frame_id}', not in global_frame")
            return False
        return True

    def _poll(self) -> None:
        now = time.monotonic()
        listeners = self.node.get_subscriptions_info_by_topic(self.publisher.topic_name)
        self.seeding.set_listeners(_identities(listeners), now)
        self._follow_amcl()
        if not self.ours:
            return
        has_pose, can_report = bool(self._reports()), bool(self.amcl_publishers)
        if self.seeding.is_due(now, has_pose=has_pose, can_report=can_report):
            self._send(self.ours, now)

    def _send(self, estimate: Estimate, now: float) -> None:
        bounded = estimate._replace(covariance=diagonal_bound(estimate.covariance))
        self.publisher.publish(estimate_message(bounded, self.stamp))
        self.seeding.sent(estimate.pose, now)
        x, y, _ = estimate.pose.position
        self.node.get_logger().info(f"sent initialpose: x {x:.2f} m, y {y:.2f} m")
        if self.seeding.corrections > 1:
            self.node.warn("the localiser does not keep our pose; one of the two maps may be wrong")

    def _reports(self) -> list[Pose]:
        """Where the localiser has the robot: on TF, and on `amcl_pose`."""
        base_frame = self.node.params.base_frame.lstrip("/")
        on_tf = self.transforms.lookup(self.global_frame, base_frame, self.stamp, overhang=TF_LIFE)
        return [pose for pose in (on_tf, self.amcl_pose) if pose]

    def _follow_amcl(self) -> None:
        """AMCL is silent while the robot stands, so its last pose holds as long as AMCL lives."""
        topic = self.node.resolve_topic_name("amcl_pose")
        publishers = self.node.get_publishers_info_by_topic(topic)
        if _identities(publishers) == self.amcl_publishers:
            return
        self._forget_amcl()
        self.amcl_publishers = _identities(publishers)
        if publishers:  # a new subscription gets the pose that a live publisher has latched
            qos = qos_following(publishers, depth=1)
            self.amcl_subscription = self.node.create_subscription(
                PoseWithCovarianceStamped, "amcl_pose", self._on_amcl_pose, qos
            )

    def _forget_amcl(self) -> None:
        if self.amcl_subscription:
            self.node.destroy_subscription(self.amcl_subscription)
        self.amcl_subscription = self.amcl_pose = None

    def _on_amcl_pose(self, message: PoseWithCovarianceStamped) -> None:
        values = pose_values(message)
        if is_pose(values) and message.header.frame_id.lstrip("/") == self.global_frame:
            self.amcl_pose = Pose.of(values)


def _identities(endpoints: list[Any]) -> set[bytes]:
    """They change when a node is started or configured again, which its name does not."""
    return {bytes(endpoint.endpoint_gid) for endpoint in endpoints}
