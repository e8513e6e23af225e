"""What the music node tells the robot."""

from geometry_msgs.msg import PoseWithCovarianceStamped

from vpr_ros.maps.map import Map
from vpr_ros.matching.base import Decision
from vpr_ros.msg import Keyframe, PlaceMatch
from vpr_ros.nodes.base import MATCHES, VprNode
from vpr_ros.nodes.conversions import packed, pose_message
from vpr_ros.nodes.parameters import MusicParameters
from vpr_ros.positioning import estimate

COPIED = ("place", "technique", "score", "confidence", "accepted", "tracking", "speed")


class Outputs:
    def __init__(self, node: VprNode[MusicParameters]) -> None:
        self.node, self.lost = node, True
        self.match = node.create_publisher(PlaceMatch, "vpr/match", MATCHES)
        self.pose = node.create_publisher(PoseWithCovarianceStamped, "vpr/pose", 10)
        if node.params.initialpose:
            self.initial = node.create_publisher(PoseWithCovarianceStamped, "initialpose", 10)

    def publish(
        self,
        map: Map,
        keyframe: Keyframe,
        decision: Decision,
        techniques: list[str],
        reranked: bool,
    ) -> None:
        match = PlaceMatch(
            header=keyframe.camera,
            keyframe=keyframe.id,
            map_id=map.id,
            techniques=techniques,
            reranked=reranked,
            candidates=packed(decision.candidates, "i"),
            candidate_scores=packed(decision.candidate_scores, "f"),
            **{name: getattr(decision, name) for name in COPIED},
        )
        if decision.place >= 0:
            place = map.place(decision.place)
            match.label, match.recording = place.label, place.recording
        self.match.publish(match)

        self.lost |= not decision.tracking
        if found := estimate(map, decision):
            message = PoseWithCovarianceStamped()
            message.header.stamp, message.header.frame_id = keyframe.camera.stamp, found.frame_id
            message.pose.pose = pose_message(found.pose)
            message.pose.covariance = found.covariance.ravel()
            self.pose.publish(message)
            if self.lost and self.node.params.initialpose:
                self._initialise(message)
        self.lost &= not decision.accepted

    def _initialise(self, message: PoseWithCovarianceStamped) -> None:
        frame_id = message.header.frame_id
        if "odom" in frame_id:
            self.node.warn(f"no initialpose: the origin of '{frame_id}' moves at each boot")
        elif frame_id != self.node.params.global_frame:
            self.node.warn(f"no initialpose: the place is in '{frame_id}', not in global_frame")
        else:
            self.initial.publish(message)
