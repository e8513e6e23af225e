"""The stretches of a drive that its map did not know, and how they are added to it."""

from functools import partial
from itertools import groupby

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.geometry import Pose
from vpr_ros.mapping.importing import import_source
from vpr_ros.mapping.loops.finder import LoopFinder
from vpr_ros.mapping.revisits import are_far_apart
from vpr_ros.maps import schema
from vpr_ros.maps.database import Database
from vpr_ros.maps.writing import add_edge
from vpr_ros.matching.route import NONE
from vpr_ros.sources.frames import Frame, Source


class NewStretches:
    def __init__(self, finder: LoopFinder, name: str) -> None:
        self.finder, self.name = finder, name
        self.stored = len(finder.growth.route)  # waypoints that the map has
        self.places: dict[int, int] = {}  # of each row of the drive that has been stored

    def __len__(self) -> int:
        """The number of places that are still to be stored."""
        return len(self.finder.growth.route) - self.stored

    def store(self, database: Database) -> None:
        """Each as a recording, linked to where it has left and joined the known route."""
        memory, first_waypoint = self.finder.memory, self.stored
        for rows in self._stretches():
            first_place, frame_id = len(database), memory.place(rows[0]).frame_id
            source = Source(self.name, map(self._frame, rows), len(rows), frame_id)
            import_source(database, source, memory.compute.workers)
            self.places.update(zip(rows, range(first_place, len(database)), strict=False))
            self.stored += len(rows)
        with database.transaction():
            self._link(database, first_waypoint)

    def _stretches(self) -> list[list[int]]:
        """The rows of each. It is driven without a break, and has its poses in one frame."""
        route, memory = self.finder.growth.route, self.finder.memory
        rows = route.middle_place[self.stored :].tolist()
        stretch = np.cumsum(np.append(0, ~route.leads_on[self.stored : -1]))
        keys = {row: (stretch[i], memory.place(row).recording) for i, row in enumerate(rows)}
        return [list(group) for _, group in groupby(rows, keys.__getitem__)]

    def _link(self, database: Database, first_waypoint: int) -> None:
        route, mapped = self.finder.growth.route, self.finder.memory.mapped
        revisits = route.revisits[first_waypoint:]
        for index, rank in np.argwhere(revisits != NONE):
            rows = route.middle_place[[first_waypoint + index, revisits[index, rank]]].tolist()
            numbers = [row if row < mapped else self.places.get(row) for row in rows]
            new, known = (None if each is None else database.place(each) for each in numbers)
            if new and known and not known.removed and not are_far_apart(new, known, route.spacing):
                add_edge(database, new.id, known.id, schema.LOOP)

    def _frame(self, row: int) -> Frame:
        memory = self.finder.memory
        place, load = memory.place(row), partial(images.decode, memory.image(row))
        pose = Pose.of(place.pose) if place.pose else None
        return Frame(place.name, load, place.stamp, pose, fix=place.fix, camera=memory.camera(row))
