"""The constants of the adaptive matcher. docs/adaptive.md says how they were chosen."""

from typing import NamedTuple


class Tuning(NamedTuple):
    # Motion, per frame
    jump: float = 0.04  # the chance of leaving the route or of being carried
    rejoin: float = 0.2  # the chance that a lost robot is on the map again
    accelerate: float = 0.16  # the chance of changing to the next speed, either way
    lurch: float = 0.055  # the chance of changing to any speed
    slip: float = 0.55  # the deviation from the speed, in spots
    # Evidence
    gain: float = 1.0  # log-likelihood per standard deviation
    neutral: float = 1.6  # the evidence that speaks neither for a spot nor against it
    knee: float = 2.5  # beyond which more evidence counts less and less
    habit: float = 1.0  # how much of a spot's usual score is taken off
    trust: float = 1.8  # the power of a technique's record that is its weight
    consensus: float = 1.0  # the weight of NCGM beside all techniques together
    absolute: float = 1.0  # log-likelihood per log of NCGM's raw score
    plausible: float = 0.05  # the raw score that speaks neither for a spot nor against it
