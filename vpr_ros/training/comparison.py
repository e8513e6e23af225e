"""Choose between the new models and those that there were before, on the held-out places."""

from collections.abc import Callable, Sequence

from vpr_ros.common.arrays import evenly
from vpr_ros.mapping.density import is_sparse
from vpr_ros.maps.map import Map
from vpr_ros.networks.head import Head
from vpr_ros.techniques.sce import head_tensors
from vpr_ros.training.held_out import HeldOut
from vpr_ros.training.inputs import Inputs
from vpr_ros.training.model import Model
from vpr_ros.training.trainer import Candidate

UNTRAINED = "untrained"
MIN_HELD_OUT = 8  # pictures. Among fewer, a worse model easily comes out ahead


def earlier_models(tokens: Inputs, map: Map | None) -> list[Candidate]:
    """The untrained one, that of `sce.checkpoint`, and the one that the `map` holds."""
    sce = tokens.sce
    heads = {UNTRAINED: _untrained_head(tokens), "earlier checkpoint": sce.heads.of_checkpoint()}
    built = map.techniques["sce"] if map else None
    if map and built and built["weights"] == sce.weights and built["origin"].endswith(", trained"):
        heads["the map's model"] = sce.heads.restored(head_tensors(map.arrays("sce/state")))
    return [Candidate(name, Model(h).to(sce.device), tokens) for name, h in heads.items() if h]


def choose(
    earlier: Sequence[Candidate], new: Sequence[Candidate], report: Callable[[str], None]
) -> Candidate:
    """The best. Of equals, the earliest."""
    held_out = HeldOut(earlier[0].inputs)
    quality = {each.name: held_out.quality(each.model, each.inputs) for each in (*earlier, *new)}
    count = len(held_out.queries)
    kind = "augmented pictures" if any(view for _, view in held_out.queries) else "pictures"
    figures = ", ".join(f"{name} {each.recall:.3f}" for name, each in quality.items())
    report(f"Recall@1 on {count} held-out {kind}: {figures}")
    if count < MIN_HELD_OUT:
        report(f"it takes {MIN_HELD_OUT} held-out pictures to show that a new model is no worse")
        new = []
    return max((*earlier, *new), key=lambda each: quality[each.name])


def _untrained_head(tokens: Inputs) -> Head:
    """As a map of the examples fits it."""
    sce, items = tokens.sce, tokens.examples.items
    sparse = is_sparse(range(len(items)), lambda index: items[index].load())
    sample = tokens.as_references(evenly(len(items), sce.samples))
    return sce.heads.untrained(list(tokens.each(sample)), sparse)
