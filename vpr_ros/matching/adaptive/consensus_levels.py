"""What NCGM's score, the consensus, says about a pair of views. The levels ascend."""

CONSENSUS_FLOOR = 0.002  # added to a consensus, to keep its logarithm finite
MIN_CONSENSUS = 0.01  # below this, the views have nothing in common
# About what a wrong place scores, and the distinctive consensus of the best wrong one.
# It stands in for the rivals that a small map lacks.
RIVAL_CONSENSUS = 0.02
CROWDED_CONSENSUS = 0.04  # where the median waypoint scores more, there are many look-alikes
LOOK_ALIKE_CONSENSUS = 0.09  # few wrong places score more
HIGH_CONSENSUS = 0.15  # a view from nearby, in the light of the map
# No look-alike scores this much. Over this range, a crowd of them ceases to count.
IDENTICAL_CONSENSUS = (0.32, 0.42)
