"""From sources to a checkpoint that is no worse than what there was before."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from vpr_ros.common.errors import VprError
from vpr_ros.settings import Compute
from vpr_ros.techniques.sce import Sce, SceSettings
from vpr_ros.training import cluster
from vpr_ros.training.checkpoint import save_checkpoint
from vpr_ros.training.datasets import read_groups
from vpr_ros.training.examples import Examples
from vpr_ros.training.inputs import Inputs
from vpr_ros.training.settings import TrainSettings
from vpr_ros.training.trainer import Outcome, Trainer


def train(
    sources: Sequence[Path],
    out: Path,
    settings: TrainSettings,
    model: SceSettings,
    compute: Compute,
    report: Callable[[str], None] = print,
) -> None:
    """Write the checkpoint `out`. Under `torchrun`, the first process does, and reports."""
    if out.suffix != ".safetensors":
        raise VprError(f"the name of a checkpoint ends in .safetensors, unlike {out}")
    backbone_file, resume_file = out.with_suffix(".backbone.safetensors"), Path(f"{out}.resume")
    for file in (out, backbone_file):
        if file.exists():
            raise VprError(f"{file} exists already; choose another name")
    report = cluster.on_leader(report)
    sce = Sce(model, compute.side_by_side())
    with TemporaryDirectory() as scratch:
        examples = Examples(read_groups(sources, Path(scratch), compute, report))
        tokens = Inputs(sce, examples, settings, compute)
        outcomes = Trainer(tokens, settings, compute, report).run(resume_file)
    if cluster.rank():
        return

    kind = "augmented pictures" if examples.augmented[examples.held_out].any() else "pictures"
    figures = ", ".join(f"{outcome.name} {outcome.recall:.3f}" for outcome in outcomes)
    report(f"Recall@1 on {len(examples.held_out)} held-out {kind}: {figures}")
    best = best_of(outcomes)
    save_checkpoint(best.model, sce.weights, out, backbone_file)
    resume_file.unlink(missing_ok=True)
    if best is outcomes[0]:
        report(f"training did not help, so {out} holds the model as it was: {best.name}")
        return
    options = f"--set sce.checkpoint={out}"
    if backbone_file.exists():
        options += f" --set sce.weights={backbone_file}"
    report(f"kept: {best.name}. Use it with: vpr map update MAP {options}")


def best_of(outcomes: Sequence[Outcome]) -> Outcome:
    """Of equals, the later one, whose held-out loss is lower."""
    return max(reversed(outcomes), key=lambda outcome: outcome.recall)
