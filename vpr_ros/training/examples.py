"""Training images, which of them show the same place, and which are held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError

# Every position is scaled so that the same place is within SAME and another is beyond OTHER.
SAME, OTHER = 1.0, 2.5
REACH = 4.0  # of a neighbourhood
MAX_TURN = np.radians(40)
HELD_OUT = (5 / 12, 7 / 12)  # the middle sixth of each group. The ends of a route are less typical


@dataclass(frozen=True)
class Example:
    load: Callable[[], Array]
    position: tuple[float, float]
    heading: float = 0.0
    pass_number: int | None = None  # its pass along a route. Pictures of one are not compared
    augmented: bool = False  # no real picture shows this place on another day


Group = list[Example]  # with coordinates of their own


class Examples:
    """An anchor is an example that has a positive, which is another picture of its place."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.items = [example for group in groups for example in group]
        self.group = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        positions = [example.position for example in self.items]
        self.points = np.column_stack([positions, 10 * OTHER * self.group])
        self.tree = KDTree(self.points)
        self.headings = np.array([example.heading for example in self.items])
        self.augmented = np.array([example.augmented for example in self.items])
        self.pass_number = np.array(
            [-1 - i if e.pass_number is None else e.pass_number for i, e in enumerate(self.items)]
        )

        everything = np.arange(len(self.items))
        anchors = everything[[len(self.positives(index)) > 0 for index in everything.tolist()]]
        self.held_out = self._middle_of_each_group(anchors)
        is_far = KDTree(self.points[self.held_out]).query(self.points)[0] > OTHER
        self.seen = everything[is_far]  # all that training may look at
        self.training = np.intersect1d(anchors, self.seen)
        if not (len(self.training) and len(self.held_out)):
            raise VprError(
                "too little to train on: it takes a route of over 8 frames, or several places "
                "with two pictures each. Sub-folders count as places; name passes one by one"
            )

    def positives(self, anchor: int) -> Array:
        near = np.array(self.tree.query_ball_point(self.points[anchor], SAME, return_sorted=True))
        facing = np.cos(self.headings[near] - self.headings[anchor]) >= np.cos(MAX_TURN)
        return np.asarray(near[facing & self.comparable(np.array([anchor]), near)[0]])

    def comparable(self, anchors: Array, others: Array) -> Array:
        """(anchors, others). A robot never has to find a picture among those of its own pass.

        An augmented picture is sought there alone, as other passes may be repeats that were missed.
        """
        same_group = self.group[anchors, None] == self.group[others]
        same_pass = self.pass_number[anchors, None] == self.pass_number[others]
        return np.asarray(~same_group | (same_pass == self.augmented[anchors, None]))

    def negatives(self, anchors: Array, others: Array) -> Array:
        """(anchors, others)"""
        is_elsewhere = self.distances(anchors, others) > OTHER
        return np.asarray(is_elsewhere & self.comparable(anchors, others))

    def around(self, centre: int, count: int, rng: np.random.Generator) -> Array:
        """An anchor, one of its positives, and a random few of the others near it."""
        near = self.tree.query_ball_point(self.points[centre], REACH, return_sorted=True)
        pair = [centre, rng.choice(self.positives(centre))]
        return np.append(rng.permutation(near)[:count], pair)

    def distances(self, anchors: Array, others: Array) -> Array:
        return np.linalg.norm(self.points[anchors, None] - self.points[others], axis=2)

    def _middle_of_each_group(self, anchors: Array) -> Array:
        """A stretch of each route, or a strip across each area."""
        middle = [np.zeros(0, int)]
        for group in np.unique(self.group[anchors]):
            members = anchors[self.group[anchors] == group]
            longest_axis = np.ptp(self.points[members], axis=0).argmax()
            along = self.points[members, longest_axis]
            low, high = np.quantile(along, HELD_OUT, method="nearest")
            middle.append(members[(along >= low) & (along <= high)])
        return np.concatenate(middle)
