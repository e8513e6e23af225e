"""Notice poses of two robots, or from two publishers, that are mixed as if they were one."""

import numpy as np

from vpr_ros.common.arrays import Array

# Such a pose jumps back and forth, further and faster than noise does.
JUMP_METRES, JUMP_SPEED = 0.3, 2.0
MIN_REVERSALS, MIN_REVERSAL_SHARE = 5, 0.05


def jumps_back_and_forth(positions: Array, seconds: Array) -> bool:
    """`positions` (N, 3) are in the order of their times, `seconds` (N,)."""
    steps = np.diff(positions, axis=0)
    least = np.maximum(JUMP_METRES, JUMP_SPEED * np.diff(seconds))
    jumps = steps[np.linalg.norm(steps, axis=1) > least]
    reversals = ((jumps[:-1] * jumps[1:]).sum(axis=1) < 0).sum()
    return bool(reversals >= max(MIN_REVERSALS, MIN_REVERSAL_SHARE * len(positions)))
