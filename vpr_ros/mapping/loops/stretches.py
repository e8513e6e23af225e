"""The stretches of a drive that its map did not know, as sources to add to it."""

from functools import partial
from itertools import groupby

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.geometry import Pose
from vpr_ros.common.progress import progress
from vpr_ros.mapping.loops.finder import LoopFinder
from vpr_ros.sources.frames import Frame, Source


class NewStretches:
    def __init__(self, finder: LoopFinder, name: str) -> None:
        self.finder, self.name = finder, name
        finder.relative_poses = None  # nobody asks for them
        self.taken = len(finder.growth.route)  # waypoints that the map has

    def __len__(self) -> int:
        """The number of places."""
        return len(self.finder.growth.route) - self.taken

    def sources(self) -> list[Source]:
        """Each is driven without a break, and has its poses in one frame."""
        route, memory = self.finder.growth.route, self.finder.memory
        rows = route.middle_place[self.taken :].tolist()
        stretch = np.cumsum(np.append(0, ~route.leads_on[self.taken : -1]))
        keys = {row: (stretch[i], memory.place(row).recording) for i, row in enumerate(rows)}
        groups = [list(group) for _, group in groupby(rows, keys.__getitem__)]
        return [
            Source(self.name, map(self._frame, group), len(group), memory.place(group[0]).frame_id)
            for group in groups
        ]

    def mark_as_taken(self) -> None:
        self.taken += len(self)

    def _frame(self, row: int) -> Frame:
        memory = self.finder.memory
        place, load = memory.place(row), partial(images.decode, memory.image(row))
        pose = Pose.of(place.pose) if place.pose else None
        return Frame(place.name, load, place.stamp, pose, fix=place.fix, camera=memory.camera(row))


def unknown_stretches(finder: LoopFinder, source: Source) -> list[Source]:
    """Of a whole drive."""
    stretches = NewStretches(finder, source.name)
    for _ in progress(finder.run(source), "localising", source.count):
        pass
    finder.growth.end_drive()
    return stretches.sources()
