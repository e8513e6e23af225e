"""The recorder's loops: as messages for a SLAM back end, and as markers for RViz."""

from typing import TYPE_CHECKING, Any

import numpy as np
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from vpr_ros.common.arrays import evenly
from vpr_ros.maps.database import Place
from vpr_ros.msg import Loop as LoopMessage
from vpr_ros.nodes.base import LATEST, MATCHES, VprNode
from vpr_ros.nodes.conversions import estimate_message, point, time_message
from vpr_ros.nodes.markers import LOOP_COLOUR, MAX_POINTS, ROUTE_COLOUR, marker

if TYPE_CHECKING:
    from vpr_ros.mapping.loops.finder import Loop

LINE_METRES = 0.05
DRAWING_PERIOD = 1.0  # seconds


class LoopOutputs:
    def __init__(self, node: VprNode[Any]) -> None:
        self.base_frame = node.params.base_frame
        self.loop = node.create_publisher(LoopMessage, "vpr/loop", MATCHES)
        self.markers = node.create_publisher(MarkerArray, "vpr/loop_markers", LATEST)
        self.frame_id = ""
        self.path: list[list[float]] = []  # positions of the keyframes
        self.ends: list[list[float]] = []  # two for each loop
        self.drawn = (0, 0)  # the lengths of those two
        node.every(DRAWING_PERIOD, self._draw)

    def on_place(self, place: Place) -> None:
        if place.pose and place.frame_id != self.frame_id:
            self.frame_id, self.path, self.ends = place.frame_id, [], []
        if place.pose:
            self.path.append(place.pose[:3])

    def publish(self, loop: "Loop") -> None:
        frame, earlier, confidence, relative = loop
        message = LoopMessage(
            header=Header(stamp=time_message(frame.stamp or 0), frame_id=self.base_frame),
            earlier_stamp=time_message(earlier.stamp or 0),
            place=frame.id,
            earlier_place=earlier.id,
            earlier_recording=earlier.recording,
            confidence=confidence,
        )
        if relative:
            message.has_pose, message.pose = True, estimate_message(relative, 0).pose
        self.loop.publish(message)
        if frame.pose and earlier.pose and frame.shares_frame_with(earlier):
            self.ends += [frame.pose[:3], earlier.pose[:3]]

    def _draw(self) -> None:
        lengths = len(self.path), len(self.ends)
        if len(self.path) < 2 or lengths == self.drawn or not self.markers.get_subscription_count():
            return
        self.drawn = lengths
        path = marker(self.frame_id, "path", Marker.LINE_STRIP, LINE_METRES, ROUTE_COLOUR)
        path.points = [point(np.array(self.path[i])) for i in evenly(len(self.path), MAX_POINTS)]
        loops = marker(self.frame_id, "loops", Marker.LINE_LIST, LINE_METRES, LOOP_COLOUR)
        loops.points = [point(np.array(end)) for end in self.ends[-2 * MAX_POINTS :]]
        self.markers.publish(MarkerArray(markers=[path, loops] if loops.points else [path]))
