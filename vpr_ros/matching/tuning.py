"""The constants of the adaptive matcher. docs/adaptive.md says how they were chosen."""

from typing import NamedTuple


class Tuning(NamedTuple):
    # Motion, per frame
    jump: float = 0.03  # the chance of leaving the route or of being carried
    rejoin: float = 0.4  # the chance that a lost robot is on the map again
    accelerate: float = 0.05  # the chance of changing to the next speed, either way
    lurch: float = 0.04  # the chance of changing to any speed
    slip: float = 0.45  # the deviation from the speed, in spots
    settle: float = 0.1  # the odds of holding a speed steadily from now on
    relax: float = 0.02  # and of ceasing to
    # Evidence
    blur: float = 0.55  # how well a spot's view may be matched by the next one's
    gain: float = 1.3  # log-likelihood per standard deviation
    neutral: float = 1.6  # the evidence that speaks neither for a spot nor against it
    knee: float = 3.5  # beyond which more evidence counts less and less
    habit: float = 1.0  # how much of a spot's usual score is taken off
    trust: float = 1.8  # the power of a technique's record that is its weight
    consensus: float = 1.0  # the weight of NCGM beside all techniques together
    absolute: float = 1.5  # log-likelihood per log of NCGM's raw score
    plausible: float = 0.05  # the raw score that speaks neither for a spot nor against it
