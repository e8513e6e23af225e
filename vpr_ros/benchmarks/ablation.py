"""Tables IV and V of the SCE/NCGM paper, on any two traverses that pair by index."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vpr_ros.benchmarks import baselines
from vpr_ros.common import images
from vpr_ros.common.arrays import Array, evenly, top, zscore
from vpr_ros.evaluation.metrics import recall_at
from vpr_ros.matching.base import combine
from vpr_ros.networks import consensus
from vpr_ros.settings import Compute, Sections
from vpr_ros.sources.frames import Source
from vpr_ros.techniques.sce import Sce, SceSettings

Rerank = Callable[[Tensor, Tensor], Array]
Table = list[dict[str, object]]
TRAINED = {"SCE": ("sce.",), "MAL": ("mal.mixer.", "mal.attention.")}


def ncgm(query: Tensor, candidates: Tensor) -> Array:
    return consensus.strength(consensus.correspond(query, candidates)).mean(1).cpu().numpy()


RERANKERS: dict[str, Rerank | None] = {
    "none": None,
    "mutual matches": baselines.mutual_count,
    "RANSAC": baselines.ransac_inliers,
    "NCGM": ncgm,
}


class Ablation:
    def __init__(
        self, reference: Source, query: Source, tolerance: int, sections: Sections, compute: Compute
    ) -> None:
        self.sce = sce = Sce(SceSettings.parse(sections.get("sce", {}), "sce."), compute)
        self.tokens = [
            [sce.extract(images.shrink(frame.load(), sce.size)) for frame in source.frames]
            for source in (reference, query)
        ]
        self.state = sce.fit([self.tokens[0][i] for i in evenly(len(self.tokens[0]), sce.samples)])
        self.truth = [
            np.arange(i - tolerance, i + tolerance + 1) for i in range(len(self.tokens[1]))
        ]

    def modules(self) -> Table:
        """A module that is off is the identity, as it was before training."""
        table: Table = []
        for on in product((False, True), repeat=2):
            off = sum((p for p, kept in zip(TRAINED.values(), on, strict=True) if not kept), ())
            described = self._describe(off)
            for rerank in (None, ncgm):
                marks = {
                    n: "on" if kept else "off"
                    for n, kept in zip([*TRAINED, "NCGM"], [*on, rerank], strict=True)
                }
                table.append(marks | self._measure(*described, rerank))
        return table

    def rerankers(self) -> Table:
        measure = partial(self._measure, *self._describe(()))
        return [{"re-ranking": name} | measure(rerank) for name, rerank in RERANKERS.items()]

    def _describe(self, off: tuple[str, ...]) -> tuple[Array, Tensor, Tensor]:
        self.sce.load(
            {k: v for k, v in self.state.items() if not k.removeprefix("head.").startswith(off)}
        )
        (places, local), (queries, query_local) = (
            map(torch.stack, self._columns(t)) for t in self.tokens
        )
        scores = F.normalize(queries - places.mean(0)) @ F.normalize(places - places.mean(0)).T
        return scores.cpu().numpy(), local, query_local

    def _columns(self, tokens: list[Tensor]) -> Iterator[tuple[Tensor, ...]]:
        return zip(*map(self.sce.describe, tokens), strict=True)

    def _measure(
        self, scores: Array, local: Tensor, queries: Tensor, rerank: Rerank | None
    ) -> dict[str, object]:
        ranked, start = [], time.perf_counter()
        for row, query in zip(scores, queries, strict=True):
            places = top(row, 100)
            if rerank:
                places = places[
                    top(combine(zscore(row)[places], rerank(query, local[places])), 100)
                ]
            ranked.append(places)
        milliseconds = 1000 * (time.perf_counter() - start) / len(scores)
        return {
            **{f"R@{n}": recall_at(n, ranked, self.truth) for n in (1, 5, 10)},
            "ms": milliseconds,
        }
