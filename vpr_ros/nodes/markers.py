"""A map and its matches as RViz markers."""

from functools import cached_property

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from vpr_ros.common import drawing
from vpr_ros.common.arrays import evenly
from vpr_ros.mapping.layout import layout
from vpr_ros.maps.map import Map
from vpr_ros.msg import PlaceMatch
from vpr_ros.nodes.conversions import cloud_message, point
from vpr_ros.verification.landmarks import MapLandmarks

MAX_POINTS = 5000
MAX_CANDIDATES = 30
MAX_CLOUD_PLACES = 250  # whose points are shown. They make a message of 1.2 MB


class Markers:
    def __init__(self, map: Map) -> None:
        self.map, self.places = map, map.places()
        self.frame_id, self.points = layout(self.places)
        self.size = max(float(np.ptp(self.points, axis=0).max()) / 60, 0.02)

    def route(self) -> MarkerArray:
        shown = evenly(len(self.points), MAX_POINTS)
        dots = self._marker("places", Marker.SPHERE_LIST, 0.4, (200, 200, 200))
        dots.points = [point(self.points[index]) for index in shown]
        lines = self._marker("route", Marker.LINE_LIST, 0.15, (150, 150, 150))
        for i in range(len(shown) - 1):
            if self.places[shown[i]].recording == self.places[shown[i + 1]].recording:
                lines.points += dots.points[i : i + 2]
        labels = [self._text("labels", p.id, p.label, -2, p.id) for p in self.places if p.label]
        return MarkerArray(markers=[dots, *([lines] if lines.points else []), *labels[:MAX_POINTS]])

    @cached_property
    def cloud(self) -> PointCloud2:
        """The points of the places that are in the frame of the markers."""
        places = [p for p in self.map.points.places if self.places[p].frame_id == self.frame_id]
        shown = [places[index] for index in evenly(len(places), MAX_CLOUD_PLACES)]
        found = MapLandmarks(self.map.database, self.map.points).of(shown)
        points = np.vstack([np.zeros((0, 3)), *(landmarks.points for landmarks in found)])
        return cloud_message(points, Header(frame_id=self.frame_id))

    def match(self, match: PlaceMatch) -> MarkerArray:
        if match.place < 0:
            return MarkerArray(markers=[Marker(action=Marker.DELETEALL)])
        state, colour = drawing.state(match.accepted, match.tracking)
        here = self._marker("match", Marker.SPHERE, 2.0, colour)
        here.pose.position = point(self.points[match.place])
        others = self._marker("candidates", Marker.SPHERE_LIST, 1.0, (255, 160, 40))
        others.points = [point(self.points[place]) for place in match.candidates[:MAX_CANDIDATES]]
        scores = np.array(match.candidate_scores[:MAX_CANDIDATES])
        shares = np.sqrt((scores - scores.min()) / max(np.ptp(scores), 1e-12))
        others.colors = [
            ColorRGBA(r=0.15, g=0.3 + 0.6 * s, b=1.0, a=0.25 + 0.75 * s) for s in shares.tolist()
        ]
        if match.frame_id:
            state += ",metric" if match.metric else ",coarse"
        caption = f"{state}\n{match.technique}:{match.confidence:.2f}"
        return MarkerArray(markers=[here, others, self._text("technique", match.place, caption, 3)])

    def _text(self, name: str, place: int, text: str, above: float, id: int = 0) -> Marker:
        marker = self._marker(name, Marker.TEXT_VIEW_FACING, 1.5, (255, 255, 255))
        marker.pose.position = point(self.points[place] + np.array([0, above, 1]) * self.size)
        marker.id, marker.text = id, text
        marker.scale.x = marker.scale.y = 0.0
        return marker

    def _marker(self, name: str, kind: int, size: float, bgr: tuple[int, int, int]) -> Marker:
        blue, green, red = (value / 255 for value in bgr)
        marker = Marker(ns=name, type=kind, color=ColorRGBA(r=red, g=green, b=blue, a=1.0))
        marker.header.frame_id, marker.scale.x = self.frame_id, size * self.size
        if kind != Marker.LINE_LIST:
            marker.scale.y = marker.scale.z = marker.scale.x
        return marker
