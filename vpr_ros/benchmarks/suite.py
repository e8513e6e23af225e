"""Which benchmarks there are, and Figure 4 of the MuSIC paper."""

from pathlib import Path

from matplotlib.figure import Figure

from vpr_ros.benchmarks import commands, growth, loops, pose, recall, scale, stages, versions
from vpr_ros.common.files import atomically

BENCHMARKS = {
    "call": versions.call,
    "pipeline": stages.pipeline,
    "ncgm": stages.ncgm,
    "pose": pose.stage,
    "storage": stages.storage,
    "cohog": stages.cohog,
    "matchers": stages.matchers,
    "folders": stages.folders,
    "loops": loops.frames,
    "commands": commands.on_images,
    "edits": commands.on_maps,
    "scale": scale.library,
    "recall": recall.rows,
    "building": growth.building,
    "extension": growth.extension,
}


def draw_matching_times(file: Path) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name in stages.CURVES:
        values = [stages.matching_time(name, places) for places in stages.MAP_SIZES]
        axes.loglog(stages.MAP_SIZES, values, "o-", label=name)
    axes.set(xlabel="places in the map", ylabel="matching time per frame (ms)")
    axes.legend()
    with atomically(file) as path:
        figure.savefig(path, format="png", dpi=90)
