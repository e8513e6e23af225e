"""What the music node tells the robot."""

from geometry_msgs.msg import PoseWithCovarianceStamped

from vpr_ros.localizer.match import Match
from vpr_ros.maps.map import Map
from vpr_ros.msg import Keyframe, PlaceMatch
from vpr_ros.nodes.base import MATCHES, VprNode
from vpr_ros.nodes.conversions import estimate_message, packed
from vpr_ros.nodes.initial_pose import InitialPose
from vpr_ros.nodes.parameters import MusicParameters
from vpr_ros.sources.messages import from_time

COPIED = ("place", "technique", "score", "confidence", "accepted", "tracking", "speed", "reranked")


class Outputs:
    def __init__(self, node: VprNode[MusicParameters]) -> None:
        self.node = node
        self.match = node.create_publisher(PlaceMatch, "vpr/match", MATCHES)
        self.pose = node.create_publisher(PoseWithCovarianceStamped, "vpr/pose", 10)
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
        if self.initial_pose:
            self.initial_pose.withdraw()

    def on_time_jump(self) -> None:
        if self.initial_pose:
            self.initial_pose.on_time_jump()

    def publish(self, map: Map, keyframe: Keyframe, match: Match) -> None:
        message = PlaceMatch(
            header=keyframe.camera,
            keyframe=keyframe.id,
            map_id=map.id,
            techniques=list(match.techniques),
            candidates=packed(match.candidates, "i"),
            candidate_scores=packed(match.candidate_scores, "f"),
            **{name: getattr(match, name) for name in COPIED},
        )
        if match.place >= 0:
            place = map.place(match.place)
            message.label, message.recording = place.label, place.recording
        self.match.publish(message)

        stamp = from_time(keyframe.camera.stamp)
        if match.estimate:
            self.pose.publish(estimate_message(match.estimate, stamp))
        if self.initial_pose:
            self.initial_pose.on_match(match.place, match.estimate, stamp, keyframe.travel)
