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

from vpr_ros.common.arrays import Array
from vpr_ros.localizer.localizer import Scored
from vpr_ros.localizer.pipeline import Pipeline
from vpr_ros.matching.adaptive import calibration
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS, SAFE_RADIUS
from vpr_ros.matching.adaptive.matcher import Adaptive
from vpr_ros.matching.base import MatchSettings
from vpr_ros.sources.keyframes import Motion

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
        pipeline = Pipeline(None, e.route, techniques, MatchSettings(rerank=mode == "reranked"))
        assert isinstance(pipeline.matcher, Adaptive)
        for scores, consensus, error in zip(e.scores, e.consensus, e.error, strict=True):
            own = {name: scores[name] for name in techniques if scores}
            place = pipeline.locate_now(Scored(own, consensus.take), Motion()).place
            if scores:
                assessed = pipeline.matcher.assessment
                truth = error[place], error.min() <= 1
                rows.append((e.set, e.kind, assessed.features, assessed.confirmed, *truth))
    names = ("set", "kind", "features", "confirmed", "error", "on_map")
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def where(run: Run, chosen: Array) -> Run:
    return {name: column[chosen] for name, column in run.items()}


def regress(features: Array, outcome: Array, weight: Array) -> calibration.Regression:
    """Logistic regression with no negative slope, which scikit-learn does not offer."""
    x, weight = np.column_stack([features, np.ones(len(features))]), weight / weight.sum()

    def loss(slopes: Array) -> tuple[float, Array]:
        z, decay = x @ slopes, 1e-4 * np.append(slopes[:-1], 0)
        value = weight @ np.logaddexp(0, np.where(outcome, -z, z)) + decay @ slopes
        return value, x.T @ (weight * (expit(z) - outcome)) + 2 * decay

    bounds = [(0, None)] * features.shape[1] + [(None, None)]
    slopes = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x.round(2).tolist()
    return dict(zip([*calibration.Features._fields, "intercept"], slopes, strict=True))


def fit(runs: list[Run]) -> calibration.Regressions:
    run = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    _, group, sizes = np.unique(run["kind"], return_inverse=True, return_counts=True)
    weight = sizes[group] ** -0.5  # so that the longest route does not decide alone
    weight[np.isin(run["kind"], COPIES)] *= 0.3
    limits = {"right": RIGHT_RADIUS, "safe": SAFE_RADIUS}
    return {
        k: regress(run["features"], run["error"] <= limit, weight) for k, limit in limits.items()
    }


def judged(run: Run, mode: str, regressions: calibration.Regressions) -> Run:
    pairs = zip(run["features"], run["confirmed"], strict=True)
    right, _, accepted = np.array(
        [calibration.verdict(calibration.Features(*s), c, mode, regressions) for s, c in pairs]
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
    calibration.FILE.write_text(json.dumps(weights, indent=2) + "\n")
    headers = ["setup", "set", "route", "recall", "found", "misled", "found, left out"]
    print(tabulate(sorted(table), [*headers, "misled, left out"], "plain", ".3f"))
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.set(xlabel="confidence", ylabel="share within 2 places")
    axes.legend(title="left out of the fit")
    axes.figure.savefig(Path(__file__).parents[1] / "docs" / "reliability.png", dpi=90)


if __name__ == "__main__":
    main([Episode(**fields) for fields in pickle.loads(Path(sys.argv[1]).read_bytes())])
