"""Score the loops of a drive against its ground truth."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vpr_ros.evaluation.truth import Truth
from vpr_ros.mapping.loops.finder import Loop


class LoopScore(NamedTuple):
    revisits: int  # frames that have a true loop
    found: int  # of those, that have got a right one
    false: int

    def __str__(self) -> str:
        return f"loops: found {self.found} of {self.revisits}, {self.false} false"


def score_loops(loops: Iterable[Loop | None], truth: Truth, slack: int) -> LoopScore:
    """A loop is right if a true pair lies within `slack` frames of it, at both ends."""
    found = false = 0
    for loop in filter(None, loops):
        frame = loop.frame.id
        around = np.concatenate(truth[max(frame - slack, 0) : frame + slack + 1])
        if np.abs(around - loop.earlier.id).min(initial=slack + 1) > slack:
            false += 1
        elif len(truth[frame]):
            found += 1
    return LoopScore(sum(len(places) > 0 for places in truth), found, false)
