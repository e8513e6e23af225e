"""What the pipeline is given of each camera's frame."""

from typing import NamedTuple, Protocol

from vpr_ros.common.arrays import Array
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.scores import Scores
from vpr_ros.localizer.geometry_stage import Sight


class Stages(Protocol):
    """The stages that look at one frame. They may answer at once, late or never."""

    async def retrieve(self) -> Scores:
        """For each technique that describes the frame in time, its scores."""

    async def rerank(self, candidates: Array) -> Consensus | None:
        """NCGM's consensus (K,) for the places `candidates` (K,), if it is to be had."""


class CameraView(NamedTuple):
    stages: Stages
    sight: Sight
