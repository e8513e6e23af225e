"""A map and its matches as RViz markers."""

from functools import cached_property

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from vpr_ros.common import drawing
from vpr_ros.common.arrays import Array, evenly
from vpr_ros.mapping.layout import driven_edges, layout, revisit_edges
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import Route
from vpr_ros.msg import PlaceMatch
from vpr_ros.nodes.conversions import cloud_message, point
from vpr_ros.verification.landmarks import MapLandmarks

ROUTE_COLOUR, LOOP_COLOUR = (150, 150, 150), (255, 0, 255)
MAX_POINTS = 5000
MAX_CANDIDATES = 30
MAX_CLOUD_PLACES = 250  # whose points are shown. They make a message of 1.2 MB


class Markers:
    def __init__(self, map: Map) -> None:
        self.map, self.layout = map, layout(map)
        self.frame_id, self.points = self.layout.frame_id, self.layout.points
        self.size = max(float(np.ptp(self.layout.kept_points(), axis=0).max()) / 60, 0.02)

    def route(self) -> MarkerArray:
        kept, route = self.layout.kept_points(), Route.of(self.map)
        dots = self._marker("places", Marker.SPHERE_LIST, 0.4, (200, 200, 200))
        dots.points = [point(position) for position in kept[evenly(len(kept), MAX_POINTS)]]
        lines = [
            self._lines("route", driven_edges(route, MAX_POINTS), ROUTE_COLOUR),
            self._lines("revisits", revisit_edges(route, MAX_POINTS), LOOP_COLOUR),
        ]
        labels = [
            self._text("labels", place, text, -2, place)
            for place, text, _ in self.map.database.labels()[:MAX_POINTS]
            if place < len(self.map)
        ]
        return MarkerArray(markers=[dots, *(each for each in lines if each.points), *labels])

    @cached_property
    def cloud(self) -> PointCloud2:
        """The points of the places that are in the frame of the markers."""
        in_frame = [place.id for place in self.layout.places if place.frame_id == self.frame_id]
        places = np.intersect1d(self.map.points.places, in_frame)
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

    def _lines(self, name: str, edges: Array, bgr: tuple[int, int, int]) -> Marker:
        marker = self._marker(name, Marker.LINE_LIST, 0.15, bgr)
        marker.points = [point(position) for position in self.points[edges.ravel()]]
        return marker

    def _text(self, name: str, place: int, text: str, above: float, id: int = 0) -> Marker:
        marker = self._marker(name, Marker.TEXT_VIEW_FACING, 1.5, (255, 255, 255))
        marker.pose.position = point(self.points[place] + np.array([0, above, 1]) * self.size)
        marker.id, marker.text = id, text
        marker.scale.x = marker.scale.y = 0.0
        return marker

    def _marker(self, name: str, kind: int, size: float, bgr: tuple[int, int, int]) -> Marker:
        return marker(self.frame_id, name, kind, size * self.size, bgr)


def marker(frame_id: str, name: str, kind: int, metres: float, bgr: tuple[int, int, int]) -> Marker:
    blue, green, red = (value / 255 for value in bgr)
    made = Marker(ns=name, type=kind, color=ColorRGBA(r=red, g=green, b=blue, a=1.0))
    made.header.frame_id, made.scale.x = frame_id, metres
    if kind not in (Marker.LINE_LIST, Marker.LINE_STRIP):
        made.scale.y = made.scale.z = metres
    return made
