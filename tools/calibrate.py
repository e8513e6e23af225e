"""Fit the adaptive matcher's confidence to the episodes from episodes.py, and report on it.

.venv/bin/python tools/calibrate.py episodes.pickle
"""

import json
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from episodes import Episode
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.calibration import calibration_curve
from tabulate import tabulate

from vpr_ros.common.arrays import Array
from vpr_ros.common.consensus import Consensus
from vpr_ros.localizer.localizer import Scored
from vpr_ros.localizer.pipeline import Pipeline
from vpr_ros.matching.adaptive import calibration
from vpr_ros.matching.adaptive.calibration import Mode, Regression, Regressions
from vpr_ros.matching.adaptive.constants import RIGHT_RADIUS, SAFE_RADIUS
from vpr_ros.matching.adaptive.matcher import Adaptive
from vpr_ros.matching.base import MatchSettings
from vpr_ros.sources.keyframes import Motion

SETUPS: dict[str, tuple[list[str], Mode]] = {  # techniques, and which regressions they use
    "default": (["sce", "hog"], "reranked"),
    "sce": (["sce"], "reranked"),
    "no rerank": (["sce", "hog"], "plain"),
    "sce, no rerank": (["sce"], "plain"),
    "light": (["hog"], "plain"),
}
WEIGHT_DECAY = 3e-5
BOOT_WEIGHT = 0.3  # a robot drives more often than it boots
TWIN_WEIGHT = 0.5  # Corridor's two halves are so alike that they would decide all else
COLUMNS = ("site", "kind", "features", "error", "on_map", "confidence", "accepted")

Run = dict[str, Array]  # COLUMNS, with a row for each frame that is not blank


def replay(episodes: list[Episode], setup: str, regressions: Regressions) -> Run:
    """Through the real pipeline."""
    (techniques, mode), rows = SETUPS[setup], []
    settings = MatchSettings(rerank=mode == "reranked")
    for episode, drive in ((e, drive) for e in episodes for drive in e.drives.values()):
        pipeline = Pipeline(None, episode.route, techniques, settings)
        matcher = pipeline.matcher
        assert isinstance(matcher, Adaptive)
        matcher.regressions = {mode: regressions}
        is_boot = len(set(drive)) == 1
        kind = f"{episode.kind}, boots" if is_boot and episode.kind != "dock" else episode.kind
        for number, image in enumerate(drive):
            scored = scored_image(episode, image, techniques)
            match = pipeline.locate_now(scored, Motion())
            # A boot is judged by its last frame.
            if scored.scores and (not is_boot or number == len(drive) - 1):
                truth = episode.error[image, match.place], episode.error[image].min() <= 1
                answer = match.confidence, match.accepted
                rows.append((episode.site, kind, matcher.assessment.features, *truth, *answer))
    run = dict(zip(COLUMNS, zip(*rows, strict=True), strict=True))
    features = np.fromiter(run.pop("features"), object)
    return {name: np.array(column) for name, column in run.items()} | {"features": features}


def scored_image(episode: Episode, image: int, techniques: list[str]) -> Scored:
    scores = {name: each for name, each in episode.scores[image].items() if name in techniques}
    return Scored(scores, lambda places: Consensus(*episode.consensus[image][:, places]))


def where(run: Run, chosen: Array) -> Run:
    return {name: column[chosen] for name, column in run.items()}


def regress(run: Run, groups: list[str], outcome: Array) -> Regressions:
    """A product of logistic regressions with no negative slope, which no library offers."""
    features = [[getattr(each, group) for each in run["features"]] for group in groups]
    inputs = [np.column_stack([rows, np.ones(len(rows))]) for rows in features]
    ends = np.cumsum([x.shape[1] for x in inputs])
    is_slope = ~np.isin(np.arange(1, ends[-1] + 1), ends)
    weight = frame_weights(run)

    def loss(parameters: Array) -> tuple[float, Array]:
        logits = [x @ own for x, own in zip(inputs, np.split(parameters, ends[:-1]), strict=True)]
        log_yes = np.sum(log_expit(logits), axis=0).clip(max=-1e-12)
        log_no = np.log(-np.expm1(log_yes))
        by_log_yes = weight * np.where(outcome, -1, np.exp(log_yes - log_no))
        gradient = [x.T @ (by_log_yes * expit(-z)) for x, z in zip(inputs, logits, strict=True)]
        decay = WEIGHT_DECAY * parameters * is_slope
        value = decay @ parameters - weight @ np.where(outcome, log_yes, log_no)
        return value, np.concatenate(gradient) + 2 * decay

    bounds = [(0 if slope else None, None) for slope in is_slope]
    is_used = np.concatenate([x.any(axis=0) for x in inputs])  # some need re-ranking
    best = minimize(loss, 0.3 * (is_slope & is_used), jac=True, bounds=bounds).x.round(2)

    def labelled(rows: list, parameters: Array) -> Regression:
        return dict(zip([*rows[0]._fields, "intercept"], parameters.tolist(), strict=True))

    return dict(zip(groups, map(labelled, features, np.split(best, ends[:-1])), strict=True))


def frame_weights(run: Run) -> Array:
    """They sum to one. The longest route must not decide alone."""
    labels = np.char.add(run["site"], run["kind"])
    _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    weight = sizes[group] ** -0.5
    weight[np.char.endswith(run["kind"], "boots")] *= BOOT_WEIGHT
    weight[(run["site"] == "corridor") & np.isinf(run["error"])] *= TWIN_WEIGHT
    return weight / weight.sum()


def fit(runs: list[Run]) -> Regressions:
    run = {name: np.concatenate([run[name] for run in runs]) for name in COLUMNS}
    is_safe = run["error"] <= SAFE_RADIUS
    safe = where(run, is_safe)
    peak = regress(safe, ["peak"], safe["error"] <= RIGHT_RADIUS)
    return regress(run, ["track", "frame"], is_safe) | peak


def outcomes(run: Run) -> tuple[float, str]:
    """Found, and the accepted matches that are far off, as drives.py counts them."""
    right, accepted = run["on_map"] & (run["error"] <= RIGHT_RADIUS), run["accepted"]
    misleading = accepted & (run["error"] > SAFE_RADIUS)
    found = (right & accepted).sum() / max(run["on_map"].sum(), 1)
    return found, f"{misleading.sum()} of {len(accepted)}"


def by_kind(run: Run) -> Iterator[tuple[str, Run]]:
    for kind in np.unique(run["kind"]):
        yield kind, where(run, run["kind"] == kind)


def main(episodes: list[Episode]) -> None:
    axes = Figure(figsize=(4.5, 4.2), layout="tight").subplots()
    regressions, table = {}, []
    for mode, before in calibration.REGRESSIONS.items():
        setups = [setup for setup in SETUPS if SETUPS[setup][1] == mode]
        runs = [replay(episodes, setup, before) for setup in setups]
        regressions[mode] = fit(runs)
        for site in sorted({episode.site for episode in episodes}):
            own = [episode for episode in episodes if episode.site == site]
            without_site = fit([where(run, run["site"] != site) for run in runs])
            for setup in setups:
                left_out = dict(by_kind(replay(own, setup, without_site)))
                for kind, fitted in by_kind(replay(own, setup, regressions[mode])):
                    table.append([setup, kind, site, *outcomes(fitted), *outcomes(left_out[kind])])
                if setup == "default" and (held := left_out.get("two passes")):
                    is_right = held["error"] <= RIGHT_RADIUS
                    curve = calibration_curve(is_right, held["confidence"], n_bins=10)
                    axes.plot(*curve[::-1], "o-", label=site)
    calibration.FILE.write_text(json.dumps(regressions, indent=2) + "\n")
    headers = ["setup", "kind", "site", "found", "far off", "found, left out", "far off, left out"]
    print(tabulate(sorted(table), headers, "plain", ".3f"))
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.set(xlabel="confidence", ylabel="share within 2 places")
    axes.legend(title="left out of the fit")
    axes.figure.savefig(Path(__file__).parents[1] / "docs" / "reliability.png", dpi=90)


if __name__ == "__main__":
    main([Episode(**fields) for fields in pickle.loads(Path(sys.argv[1]).read_bytes())])
