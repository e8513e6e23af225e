"""Share the describing of a map's images between the processes of `torchrun`.

The first process alone reads and writes the map. It sends images to the others, its helpers, so
those may run on machines that do not have the files.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Arrays
from vpr_ros.common.errors import VprError
from vpr_ros.common.masking import Mask
from vpr_ros.common.parallel import ordered_map
from vpr_ros.mapping.describer import Describer, Rows
from vpr_ros.settings import Compute, Sections

BATCH = 32  # images for each process at a time. A stored image has at most 48 kB
PATIENCE = timedelta(days=7)  # of a helper, while the first process reads or surveys a large map

_helpers = 0  # of this process. Like torch's process group, they belong to it as a whole


class Job(NamedTuple):
    recipe: Sections
    weights: list[str]
    states: dict[str, Arrays]
    mask: Mask | None


def run_shared(work: Callable[[], None], compute: Compute) -> None:
    """Do the `work`. Under `torchrun` the first process does, and the others help it."""
    global _helpers
    processes = int(os.environ.get("WORLD_SIZE", 1))
    if processes == 1:
        work()
        return
    from vpr_ros.common import cluster  # this loads torch

    with cluster.joined(PATIENCE):
        if cluster.rank():
            _help(compute)
            return
        _helpers = processes - 1
        try:
            work()
        except (VprError, OSError):  # the helpers end quietly, so that the message stands out
            cluster.scatter([None] * processes)
            raise
        finally:
            _helpers = 0
        cluster.scatter([None] * processes)


def has_helpers() -> bool:
    return _helpers > 0


def describe_together(describer: Describer, stored: Iterable[bytes]) -> Iterator[Rows]:
    """The rows of each of the `stored` images, in order."""
    from vpr_ros.common import cluster

    states = {
        name: {key: np.array(array) for key, array in state.items()}
        for name, state in describer.states.items()
    }
    job = Job(describer.recipe, describer.weights, states, describer.mask)
    cluster.scatter([job] * (1 + _helpers))
    stored = iter(stored)
    while any(batches := [list(islice(stored, BATCH)) for _ in range(1 + _helpers)]):
        batch, own = cluster.scatter(batches), []
        try:
            own = _describe(describer, batch)
        finally:  # the helpers wait for this
            of_each = cluster.gather(own)
        for rows in of_each:
            yield from rows


def _help(compute: Compute) -> None:
    from vpr_ros.common import cluster

    while (message := cluster.scatter()) is not None:
        if isinstance(message, Job):
            describer = Describer(message.recipe, compute)
            if describer.weights != message.weights:
                raise VprError("this machine has other weights than that of the first process")
            describer.mask = message.mask
            describer.load(message.states)
        else:
            cluster.gather(_describe(describer, message))


def _describe(describer: Describer, stored: list[bytes]) -> list[Rows]:
    return list(ordered_map(describer.rows, stored, describer.compute.workers))
