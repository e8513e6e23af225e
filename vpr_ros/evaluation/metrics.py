"""The metrics of the two papers, as VPR-Bench computes them."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import auc, precision_recall_curve

from vpr_ros.common.arrays import Array
from vpr_ros.common.geometry import Pose

POSE_THRESHOLDS = ((0.25, 2), (0.5, 5), (5, 10))  # metres, degrees


def recall_at(n: int, ranked: Sequence[Array], truth: Sequence[Array]) -> float:
    """Among the queries that have a true match."""
    hits = [
        np.isin(best[:n], right).any()
        for best, right in zip(ranked, truth, strict=True)
        if len(right)
    ]
    return float(np.mean(hits)) if hits else 0.0


def curve(right: Array, scores: Array) -> tuple[Array, Array]:
    """Precision and recall from the highest threshold down, with one sample for each query."""
    if not right.any():
        return np.zeros(2), np.array([0.0, 1.0])
    precision, recall, _ = precision_recall_curve(right, scores)
    return precision[::-1], recall[::-1]


def summary(precision: Array, recall: Array) -> dict[str, float]:
    # scikit-learn starts each curve at precision 1, which is no threshold's.
    perfect = float(recall[1:][precision[1:] == 1].max(initial=0))
    area, extended = float(auc(recall, precision)), float(precision[1] + perfect) / 2
    return {"auc": area, "ep": extended, "recall@100p": perfect}


def pose_recalls(pairs: Sequence[tuple[Pose | None, Pose]]) -> dict[str, float]:
    """The thresholds of RobotCar and CMU Seasons, for pairs of estimate and truth."""
    errors = np.array(
        [true.separation(found) if found else (np.inf, np.inf) for found, true in pairs]
    )
    return {
        f"{metres}m/{degrees}deg": float((errors <= (metres, np.radians(degrees))).all(1).mean())
        for metres, degrees in POSE_THRESHOLDS
    }
