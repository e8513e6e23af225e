"""What the music node tells the robot."""

from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import NavSatFix, PointCloud2

from vpr_ros.localizer.match import Match
from vpr_ros.maps.map import Map
from vpr_ros.msg import Keyframe, PlaceMatch
from vpr_ros.nodes.base import MATCHES, VprNode
from vpr_ros.nodes.conversions import cloud_message, estimate_message, fix_message, packed
from vpr_ros.nodes.initial_pose import InitialPose
from vpr_ros.nodes.odom_correction import OdomCorrection
from vpr_ros.nodes.parameters import MusicParameters
from vpr_ros.sources.messages import from_time

COPIED = (
    "place",
    "technique",
    "score",
    "confidence",
    "accepted",
    "tracking",
    "speed",
    "reranked",
    "camera",
)


class Outputs:
    def __init__(self, node: VprNode[MusicParameters]) -> None:
        self.node = node
        self.match = node.create_publisher(PlaceMatch, "vpr/match", MATCHES)
        self.pose = node.create_publisher(PoseWithCovarianceStamped, "vpr/pose", 10)
        self.fix = node.create_publisher(NavSatFix, "vpr/fix", 10)
        self.inliers = node.create_publisher(PointCloud2, "vpr/inliers", 1)
        self.latest: PlaceMatch | None = None  # while it holds
        self.correction = OdomCorrection(node) if node.params.publish_tf else None
        self.initial_pose: InitialPose | None = None
        self.follow_parameters()

    def follow_parameters(self) -> None:
        if self.node.params.initialpose and not self.initial_pose:
            self.initial_pose = InitialPose(self.node)
        elif self.initial_pose and not self.node.params.initialpose:
            self.initial_pose.close()
            self.initial_pose = None

    def withdraw(self) -> None:
        """The last match no longer says where the robot is."""
        self.latest = None
        if self.initial_pose:
            self.initial_pose.withdraw()

    def forget_correction(self) -> None:
        """The robot may have been carried. Else the odometry bridges any time without a match."""
        if self.correction:
            self.correction.forget()

    def on_time_jump(self) -> None:
        if self.correction:
            self.correction.on_time_jump()
        if self.initial_pose:
            self.initial_pose.on_time_jump()

    def publish(self, map: Map, keyframe: Keyframe, match: Match) -> None:
        message = PlaceMatch(
            header=keyframe.camera,
            keyframe=keyframe.id,
            map_id=map.id,
            metric=match.metric,
            inliers=len(match.inliers),
            techniques=list(match.techniques),
            candidates=packed(match.candidates, "i"),
            candidate_scores=packed(match.candidate_scores, "f"),
            **{name: getattr(match, name) for name in COPIED},
        )
        if match.place >= 0:
            place = map.place(match.place)
            message.label, message.recording = map.label(place.id), place.recording
        view = keyframe.views[match.camera]  # the pose is of the moment of its frame
        stamp = from_time(view.header.stamp) or from_time(keyframe.camera.stamp)
        if match.estimate:
            pose = estimate_message(match.estimate, stamp)
            message.frame_id, message.pose = pose.header.frame_id, pose.pose
        self.latest = message
        self.match.publish(message)

        if match.fix:
            self.fix.publish(fix_message(match.fix, stamp, self.node.params.base_frame))
        if match.estimate:
            self.pose.publish(pose)
            if self.inliers.get_subscription_count():
                self.inliers.publish(cloud_message(match.inliers, pose.header))
            if self.correction:
                self.correction.on_estimate(match.estimate, stamp)
        if self.initial_pose:
            self.initial_pose.on_match(match.place, match.estimate, stamp, keyframe.travel)
