"""Tables IV and V of the SCE/NCGM paper, on any two traverses that pair by index.

Each variant is trained afresh on the first half of both, and tested on most of the second.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from vpr_ros.benchmarks import baselines
from vpr_ros.common.arrays import Array, top, zscore
from vpr_ros.common.errors import VprError
from vpr_ros.evaluation.metrics import recall_at
from vpr_ros.matching.base import combine
from vpr_ros.networks import consensus
from vpr_ros.settings import Compute
from vpr_ros.sources.frames import Source
from vpr_ros.techniques.sce import Sce, SceSettings
from vpr_ros.training.checkpoint import Position, State
from vpr_ros.training.examples import Example, Examples
from vpr_ros.training.inputs import Inputs
from vpr_ros.training.model import Model, centred_cosines
from vpr_ros.training.routes import route_examples
from vpr_ros.training.settings import TrainSettings
from vpr_ros.training.trainer import Trainer

SEEDS = 3
TRAINING_ENDS, TEST_BEGINS = 0.5, 0.55  # shares of the route. No view is seen from both parts
CANDIDATES = 100

Rerank = Callable[[Array, Array], Array]
Figures = dict[str, float]
Table = list[dict[str, str]]


def ncgm(query: Array, candidates: Array) -> Array:
    return consensus.strength(consensus.correspond(query, candidates)).mean(1)


RERANKERS: dict[str, Rerank | None] = {
    "none": None,
    "mutual matches": baselines.mutual_count,
    "RANSAC": baselines.ransac_inliers,
    "NCGM": ncgm,
}


class Described(NamedTuple):
    """The test stretch, as one model sees it."""

    scores: Array  # (queries, places)
    places: Array  # their local features
    queries: Array


class Ablation:
    def __init__(
        self,
        traverses: tuple[Source, Source],
        tolerance: int,
        settings: TrainSettings,
        model: SceSettings,
        compute: Compute,
        scratch: Path,
    ) -> None:
        reference, query = frames = [list(source.frames) for source in traverses]
        if len(reference) != len(query):
            raise VprError(f"{len(reference)} and {len(query)} frames do not pair by index")
        end, begin = (round(share * len(query)) for share in (TRAINING_ENDS, TEST_BEGINS))
        halves = [
            replace(source, frames=iter(each[:end]), count=end)
            for source, each in zip(traverses, frames, strict=True)
        ]
        training = route_examples(None, halves, scratch, compute, lambda _: None)
        test = [
            Example(frame.load, (index, 0))
            for each in frames
            for index, frame in enumerate(each[begin:])
        ]
        sce = Sce(model, compute.side_by_side())
        self.settings, self.compute = settings, compute
        self.tokens = Inputs(sce, Examples([training]), settings, compute)
        self.test = Inputs(sce, Examples([test]), settings, compute, pixels=settings.blocks > 0)
        self.truth = [np.arange(i - tolerance, i + tolerance + 1) for i in range(len(test) // 2)]

    def tables(self) -> tuple[Table, Table]:
        """Of the modules, and of the ways to re-rank. Each figure is over several seeds."""
        modules: dict[tuple[str, ...], list[Figures]] = defaultdict(list)
        rerankers: dict[tuple[str, ...], list[Figures]] = defaultdict(list)
        for marks, model in self._variants():
            plain, encoded = (self._describe(model, use_layers) for use_layers in (False, True))
            modules[(*marks, "off")].append(self._measure(plain, None))
            modules[(*marks, "untrained")].append(self._measure(plain, ncgm))
            modules[(*marks, "trained")].append(self._measure(encoded, ncgm))
            if "off" not in marks:
                for name, rerank in RERANKERS.items():
                    rerankers[(name,)].append(self._measure(encoded, rerank))
        return _table(("SCE", "MAL", "NCGM"), modules), _table(("re-ranking",), rerankers)

    def _variants(self) -> Iterator[tuple[list[str], Model]]:
        """With SCE and the Mixer-Attention Layer each trained, or left as the identity."""
        for seed in range(self.settings.seed, self.settings.seed + SEEDS):
            start = self._trainer(seed, "").starting_head()
            for chosen in product(("", "sce"), ("", "mal")):
                trainer = self._trainer(seed, ",".join(filter(None, (*chosen, "ncgm"))))
                model, _ = trainer.train_modules(start, State(Position("")), lambda _: None)
                yield ["trained" if name else "off" for name in chosen], model

    def _trainer(self, seed: int, modules: str) -> Trainer:
        settings = self.settings.model_copy(update={"seed": seed, "modules": modules})
        return Trainer(self.tokens, settings, self.compute, lambda _: None)

    @torch.no_grad()
    def _describe(self, model: Model, use_layers: bool) -> Described:
        """Without NCGM's layers, the embedded tokens themselves are matched."""
        vectors, local = [], []
        for index in range(len(self.test.examples.items)):
            embedded = model.embed(self.test.batch([(index, 0)]))
            vectors.append(model.head.describe(embedded))
            encode = model.head.ncgm if use_layers else model.head.ncgm.pooled
            local.append(consensus.quantize(encode(embedded).cpu().numpy()))
        places, queries = torch.cat(vectors).chunk(2)
        scores = centred_cosines(queries, places).cpu().numpy()
        return Described(scores, *np.split(np.concatenate(local), 2))

    def _measure(self, described: Described, rerank: Rerank | None) -> Figures:
        ranked, start = [], time.perf_counter()
        for row, query in zip(described.scores, described.queries, strict=True):
            places = top(row, CANDIDATES)
            if rerank:
                combined = combine(zscore(row)[places], rerank(query, described.places[places]))
                places = places[top(combined, CANDIDATES)]
            ranked.append(places)
        milliseconds = 1000 * (time.perf_counter() - start) / len(ranked)
        recalls = {f"R@{n}": recall_at(n, ranked, self.truth) for n in (1, 5, 10)}
        return recalls | {"ms": milliseconds}


def _table(titles: tuple[str, ...], runs: dict[tuple[str, ...], list[Figures]]) -> Table:
    """Each figure as its mean and its standard deviation."""
    table = []
    for marks, each in runs.items():
        columns = {name: [run[name] for run in each] for name in each[0]}
        figures = {k: f"{np.mean(v):.3f} ± {np.std(v, ddof=1):.3f}" for k, v in columns.items()}
        table.append(dict(zip(titles, marks, strict=True)) | figures)
    return table
