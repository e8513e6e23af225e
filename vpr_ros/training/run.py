"""From sources to a checkpoint that is no worse than what there was before."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vpr_ros.common import cluster
from vpr_ros.common.errors import VprError
from vpr_ros.maps.map import Map
from vpr_ros.settings import Compute
from vpr_ros.techniques.sce import Sce, SceSettings
from vpr_ros.training.checkpoint import save_checkpoint
from vpr_ros.training.comparison import UNTRAINED, choose, earlier_models
from vpr_ros.training.datasets import read_groups
from vpr_ros.training.examples import Examples
from vpr_ros.training.inputs import Inputs
from vpr_ros.training.routes import has_sce
from vpr_ros.training.settings import TrainSettings
from vpr_ros.training.trainer import Trainer


def train(
    sources: Sequence[Path],
    out: Path,
    settings: TrainSettings,
    model: SceSettings,
    compute: Compute,
    report: Callable[[str], None] = print,
) -> None:
    """Write the checkpoint `out`. Under `torchrun`, the first process does, and reports."""
    backbone_file, resume_file = _files_beside(out)
    report, sources = cluster.on_leader(report), [path.expanduser() for path in sources]
    map = next((Map(path) for path in sources if has_sce(path)), None)
    given = model.model_dump(exclude_unset=True)
    sce = Sce(SceSettings.parse(_settings_of(map) | given, "sce."), compute.side_by_side())
    sce.heads.of_checkpoint()  # so that a file that does not fit is refused at once
    with TemporaryDirectory() as scratch:
        examples = Examples(read_groups(sources, Path(scratch), compute, report))
        tokens = Inputs(sce, examples, settings, compute)
        new = Trainer(tokens, settings, compute, report).run(resume_file)
        if cluster.rank():
            return
        best = choose(earlier_models(tokens, map), new, report)
    save_checkpoint(None if best.name == UNTRAINED else best.model, sce.weights, out, backbone_file)
    resume_file.unlink(missing_ok=True)

    if best not in new:
        report(f"training did not help, so {out} holds the model as it was: {best.name}")
        return
    command = f"vpr map update {map.path}" if map else "vpr map build SOURCE --out MAP"
    weights = f" --set sce.weights={backbone_file}" if backbone_file.exists() else ""
    report(f"kept: {best.name}. Use it with: {command} --set sce.checkpoint={out}{weights}")


def _files_beside(out: Path) -> tuple[Path, Path]:
    """For a trained backbone, and for resuming. This refuses an `out` that cannot be written."""
    if out.suffix != ".safetensors":
        raise VprError(f"the name of a checkpoint ends in .safetensors, unlike {out}")
    backbone_file = out.with_suffix(".backbone.safetensors")
    for file in (out, backbone_file):
        if file.exists():
            raise VprError(f"{file} exists already; choose another name")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=out.parent).cleanup()
    except OSError as error:
        raise VprError(f"cannot write {out}: {error.strerror}") from None
    return backbone_file, Path(f"{out}.resume")


def _settings_of(map: Map | None) -> dict[str, Any]:
    """A checkpoint only fits the backbone that it was trained on, so that is the map's."""
    stored = map.techniques["sce"]["settings"] if map else {}
    return {key: value for key, value in stored.items() if key != "checkpoint"}
