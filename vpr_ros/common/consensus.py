"""What the re-ranking stage says of each candidate."""

from typing import NamedTuple

from vpr_ros.common.arrays import Array


class Consensus(NamedTuple):
    """Both run from 0 to 1."""

    score: Array  # (K,) NCGM's
    distinctive: Array  # (K,) the same, from the patches that match few of the other candidates
