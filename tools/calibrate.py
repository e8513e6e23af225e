"""Fit the adaptive matcher's confidence to the episodes from episodes.py, and report on it.

.venv/bin/python tools/calibrate.py episodes.pickle
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
from episodes import Episode
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.calibration import calibration_curve
from tabulate import tabulate

from vpr_ros.arrays import Array
from vpr_ros.matching import calibration
from vpr_ros.matching.adaptive import Adaptive
from vpr_ros.matching.base import MatchSettings

SETUPS = {  # techniques, and which weights they use
    "default": (["sce", "hog"], "reranked"),
    "sce": (["sce"], "reranked"),
    "no rerank": (["sce", "hog"], "plain"),
    "sce, no rerank": (["sce"], "plain"),
    "light": (["hog"], "plain"),
}
# Their queries are all but copies of the map, which no camera delivers.
COPIES = ["corridor/ref > ref", "gardens_point/night_right > night_right"]
Run = dict[str, Array]  # columns, with a row for each frame that is not blank


def replay(episodes: list[Episode], setup: str) -> Run:
    (techniques, mode), rows = SETUPS[setup], []
    for e in episodes:
        matcher = Adaptive(e.route, techniques, MatchSettings())
        for scores, consensus, error in zip(e.scores, e.consensus, e.error, strict=True):
            own = {name: scores[name] for name in techniques if scores}
            place = matcher.step(own, None, consensus.take if mode == "reranked" else None).place
            if scores:
                rows.append((e.set, e.kind, *matcher.testimony, error[place], error.min() <= 1))
    names = ("set", "kind", "signs", "confirmed", "error", "on_map")
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def where(run: Run, chosen: Array) -> Run:
    return {name: column[chosen] for name, column in run.items()}


def regress(signs: Array, outcome: Array, weight: Array) -> list[float]:
    """Logistic regression with no negative slope, which scikit-learn does not offer."""
    x, weight = np.column_stack([signs, np.ones(len(signs))]), weight / weight.sum()

    def loss(slopes: Array) -> tuple[float, Array]:
        z, decay = x @ slopes, 1e-4 * np.append(slopes[:-1], 0)
        value = weight @ np.logaddexp(0, np.where(outcome, -z, z)) + decay @ slopes
        return value, x.T @ (weight * (expit(z) - outcome)) + 2 * decay

    bounds = [(0, None)] * signs.shape[1] + [(None, None)]
    return minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x.round(2).tolist()


def fit(runs: list[Run]) -> calibration.Heads:
    run = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    _, group, sizes = np.unique(run["kind"], return_inverse=True, return_counts=True)
    weight = sizes[group] ** -0.5  # so that the longest route does not decide alone
    weight[np.isin(run["kind"], COPIES)] *= 0.3
    limits = {"right": 2, "safe": 5}
    return {k: regress(run["signs"], run["error"] <= limit, weight) for k, limit in limits.items()}


def judged(run: Run, mode: str, heads: calibration.Heads) -> Run:
    pairs = zip(run["signs"], run["confirmed"], strict=True)
    right, _, accepted = np.array(
        [calibration.judge(calibration.Signs(*s), c, mode, heads) for s, c in pairs]
    ).T
    return run | {"confidence": expit(right), "accepted": accepted > 0}


def rates(run: Run) -> list[float]:
    """Recall, found and misled, as drives.py counts them."""
    right, accepted = run["on_map"] & (run["error"] <= 2), run["accepted"]
    on_map = max(run["on_map"].sum(), 1)
    misled = (accepted & (run["error"] > 5)).sum() / max(accepted.sum(), 1)
    return [right.sum() / on_map, (right & accepted).sum() / on_map, misled]


def main(episodes: list[Episode]) -> None:
    axes = Figure(figsize=(4.5, 4.2), layout="tight").subplots()
    weights, table = {}, []
    for mode in calibration.MIN_SAFE:
        runs = {setup: replay(episodes, setup) for setup in SETUPS if SETUPS[setup][1] == mode}
        weights[mode] = fit(list(runs.values()))
        for left_out in sorted({episode.set for episode in episodes}):
            others = fit([where(run, run["set"] != left_out) for run in runs.values()])
            for setup, run in runs.items():
                own = where(run, run["set"] == left_out)
                fitted, held = judged(own, mode, weights[mode]), judged(own, mode, others)
                for kind in dict.fromkeys(own["kind"]):
                    inside, outside = (where(r, own["kind"] == kind) for r in (fitted, held))
                    table.append([setup, left_out, kind, *rates(inside), *rates(outside)[1:]])
                if setup == "default":
                    curve = calibration_curve(held["error"] <= 2, held["confidence"], n_bins=10)
                    axes.plot(*curve[::-1], "o-", label=left_out)
    calibration.FILE.write_text(json.dumps(weights).replace("], ", "],\n ") + "\n")
    headers = ["setup", "set", "route", "recall", "found", "misled", "found, left out"]
    print(tabulate(sorted(table), [*headers, "misled, left out"], "plain", ".3f"))
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.set(xlabel="confidence", ylabel="share within 2 places")
    axes.legend(title="left out of the fit")
    axes.figure.savefig(Path(__file__).parents[1] / "docs" / "reliability.png", dpi=90)


if __name__ == "__main__":
    main([Episode(**fields) for fields in pickle.loads(Path(sys.argv[1]).read_bytes())])
